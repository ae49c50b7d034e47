// Package kmod knows kernel modules: what each says of itself, which of them a
// device needs, and in what order to load them.
package kmod

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
)

// Dir is where HookOS keeps its modules and their index. It has one kernel, so
// the path holds no version.
const Dir = "/lib/modules/hookos"

// ExtrasDir is in Dir. It has a second index, of the modules that only users' programs need.
const ExtrasDir = "extras"

// The index's files have the names and formats that depmod gives them.
const (
	depFile     = "modules.dep"
	aliasFile   = "modules.alias"
	softdepFile = "modules.softdep"
)

// Module is one loadable module.
type Module struct {
	// Path is relative to the modules' folder.
	Path string
	// Depends names the modules whose symbols this one uses.
	Depends []string
	// Pre and Post are names or aliases of modules that this one needs in some
	// other way, to be loaded before it and after it.
	Pre, Post []string
	// Aliases are shell patterns for the devices and services that it supports.
	Aliases []string
	// Firmware lists the files that it may ask for. The index does not store it.
	Firmware []string
}

// Name returns the name of the module at file, as the kernel spells it.
func Name(file string) string {
	name, _, _ := strings.Cut(path.Base(file), ".ko")
	return strings.ReplaceAll(name, "-", "_")
}

// Index finds modules by name and by alias. It is safe for concurrent use.
type Index struct {
	modules map[string]Module
	// aliases is keyed by bus, which spares most devices most comparisons.
	aliases map[string][]alias
}

type alias struct {
	// literal is the part of pattern before its first wildcard.
	literal, pattern, module string
}

// anyBus is the key of the aliases that do not start with a bus's name.
const anyBus = ""

// NewIndex returns the index of modules.
func NewIndex(modules []Module) *Index {
	index := &Index{modules: make(map[string]Module, len(modules)), aliases: map[string][]alias{}}
	for _, module := range modules {
		name := Name(module.Path)
		index.modules[name] = module
		for _, pattern := range module.Aliases {
			pattern = hideSlashes(pattern)
			literal := pattern
			if wildcard := strings.IndexAny(pattern, `*?[\`); wildcard >= 0 {
				literal = pattern[:wildcard]
			}
			index.aliases[bus(literal)] = append(index.aliases[bus(literal)], alias{literal, pattern, name})
		}
	}
	return index
}

func bus(modalias string) string {
	if name, _, found := strings.Cut(modalias, ":"); found {
		return name
	}
	return anyBus
}

// hideSlashes lets path.Match's star match a slash, as an alias's star does.
func hideSlashes(text string) string { return strings.ReplaceAll(text, "/", "\x00") }

// Match returns the names of the modules that request stands for: a module's
// own name, a device's modalias, or a service such as fs-ext4.
func (x *Index) Match(request string) []string {
	name := strings.ReplaceAll(request, "-", "_")
	if _, found := x.modules[name]; found {
		return []string{name}
	}
	request = hideSlashes(request)
	var names []string
	for _, key := range slices.Compact([]string{bus(request), anyBus}) {
		for _, alias := range x.aliases[key] {
			if !strings.HasPrefix(request, alias.literal) || slices.Contains(names, alias.module) {
				continue
			}
			// A malformed pattern matches nothing.
			if matched, _ := path.Match(alias.pattern, request); matched {
				names = append(names, alias.module)
			}
		}
	}
	return names
}

// Order returns the paths of the modules to load for request, each after those
// that it needs.
func (x *Index) Order(request string) []string {
	walk := ordering{index: x, placed: map[string]bool{}, asked: map[string]bool{}}
	walk.request(request)
	return walk.paths
}

// ordering is a depth-first walk. Soft dependencies may form a cycle, and then
// give way to the hard ones, which cannot.
type ordering struct {
	index         *Index
	placed, asked map[string]bool
	paths         []string
}

func (o *ordering) request(request string) {
	for _, name := range o.index.Match(request) {
		if o.asked[name] {
			continue
		}
		o.asked[name] = true
		module := o.index.modules[name]
		for _, before := range slices.Concat(module.Pre, module.Depends) {
			o.request(before)
		}
		o.place(name)
		for _, after := range module.Post {
			o.request(after)
		}
	}
}

func (o *ordering) place(name string) {
	module, found := o.index.modules[name]
	if !found || o.placed[name] {
		return
	}
	o.placed[name] = true
	for _, dependency := range module.Depends {
		o.place(dependency)
	}
	o.paths = append(o.paths, module.Path)
}

// IndexFiles returns the files that ReadIndex reads, by name.
func IndexFiles(modules []Module) map[string][]byte {
	paths := map[string]string{}
	for _, module := range modules {
		paths[Name(module.Path)] = module.Path
	}
	var deps, aliases, softdeps []byte
	for _, module := range modules {
		name := Name(module.Path)
		deps = fmt.Appendf(deps, "%s:", module.Path)
		for _, dependency := range module.Depends {
			deps = fmt.Appendf(deps, " %s", paths[dependency])
		}
		deps = append(deps, '\n')
		for _, pattern := range module.Aliases {
			aliases = fmt.Appendf(aliases, "alias %s %s\n", pattern, name)
		}
		if len(module.Pre)+len(module.Post) > 0 {
			words := slices.Concat([]string{"softdep", name, "pre:"}, module.Pre, []string{"post:"}, module.Post)
			softdeps = fmt.Appendln(softdeps, strings.Join(words, " "))
		}
	}
	return map[string][]byte{depFile: deps, aliasFile: aliases, softdepFile: softdeps}
}

// ReadIndex reads the index in a folder of modules. It passes over comments and
// lines about modules that the folder lacks.
func ReadIndex(dir fs.FS) (*Index, error) {
	texts := map[string]string{}
	for _, file := range []string{depFile, aliasFile, softdepFile} {
		text, err := fs.ReadFile(dir, file)
		if err != nil {
			return nil, fmt.Errorf("reading the index of kernel modules: %w", err)
		}
		texts[file] = string(text)
	}
	var modules []Module
	position := map[string]int{}
	for line := range strings.Lines(texts[depFile]) {
		file, dependencies, found := strings.Cut(line, ":")
		if !found {
			continue
		}
		module := Module{Path: file}
		for dependency := range strings.FieldsSeq(dependencies) {
			module.Depends = append(module.Depends, Name(dependency))
		}
		position[Name(file)] = len(modules)
		modules = append(modules, module)
	}
	for line := range strings.Lines(texts[aliasFile]) {
		rest, isAlias := strings.CutPrefix(strings.TrimSpace(line), "alias ")
		// A pattern may hold spaces; a name may not.
		space := strings.LastIndexByte(rest, ' ')
		if i, found := position[rest[space+1:]]; isAlias && space > 0 && found {
			modules[i].Aliases = append(modules[i].Aliases, rest[:space])
		}
	}
	for line := range strings.Lines(texts[softdepFile]) {
		rest, isSoftdep := strings.CutPrefix(line, "softdep ")
		name, list, _ := strings.Cut(rest, " ")
		if i, found := position[name]; isSoftdep && found {
			modules[i].addSoftdeps(list)
		}
	}
	return NewIndex(modules), nil
}
