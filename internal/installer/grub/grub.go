// Package grub finds what GRUB would boot if nobody pressed a key. It follows as
// much of GRUB's script language as distributions' configurations depend on.
package grub

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Limits on the bytes of all files together, and on those of a command's expanded words.
const (
	maxText    = 1 << 20
	maxCommand = 16 << 10
)

// Entry is a Linux to boot. Its paths are within the filesystem that holds them.
type Entry struct {
	Kernel      string
	Initrds     []string
	CommandLine string
}

// item is a line of the menu.
type item struct {
	title, id string
	body      []command
}

type interpreter struct {
	files     fs.FS
	variables map[string]string
	menu      []item
	entry     Entry
	booted    bool
	read      int
	depth     int
	err       error
}

// Default returns the default entry of the configuration with that name in files.
func Default(files fs.FS, name string) (Entry, error) {
	dir := "/" + path.Dir(name)
	in := &interpreter{files: files, variables: map[string]string{
		"prefix": dir, "config_directory": dir, "feature_menuentry_id": "y", "feature_default_font_path": "y",
	}}
	in.source(name)
	choices := strings.Split(in.variables["default"], ">")
	for level := 0; len(in.menu) > 0 && !in.booted && in.err == nil && level < maxNesting; level++ {
		chosen := in.menu[0] // GRUB takes the first too, when the default is not there.
		for i, candidate := range in.menu {
			if level < len(choices) && choices[level] != "" && slices.Contains([]string{strconv.Itoa(i), candidate.id, candidate.title}, choices[level]) {
				chosen = candidate
				break
			}
		}
		in.menu = nil
		in.run(chosen.body)
	}
	if in.err == nil && in.entry.Kernel == "" {
		in.err = errors.New("its default entry loads no Linux kernel")
	}
	return in.entry, in.err
}

var device = regexp.MustCompile(`^\([^)]*\)`)

// fileName turns a path of GRUB's into one of an fs.FS.
func fileName(grubPath string) string {
	return cmp.Or(path.Join("/", device.ReplaceAllString(grubPath, ""))[1:], ".")
}

// text returns "" for a file that cannot be read, which GRUB passes over too.
func (in *interpreter) text(grubPath string) string {
	file, err := in.files.Open(fileName(grubPath))
	if err != nil {
		return ""
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, int64(maxText+1-in.read)))
	if in.read += len(text); in.read > maxText {
		in.err = fmt.Errorf("it is longer than %d bytes, with the files that it reads", maxText)
		return ""
	}
	return string(text)
}

func (in *interpreter) source(grubPath string) {
	commands, err := parse(in.text(grubPath))
	if in.depth++; in.depth > maxNesting {
		err = fmt.Errorf("its files read each other more than %d deep", maxNesting)
	}
	in.err = cmp.Or(in.err, err)
	in.run(commands)
	in.depth--
}

// run returns whether the last command succeeded.
func (in *interpreter) run(commands []command) bool {
	succeeded := true
	for _, c := range commands {
		if in.err != nil || in.booted {
			break
		}
		for _, b := range c.branches {
			if in.run(b.condition) {
				in.run(b.body)
				break
			}
		}
		if args := in.expand(c.words); len(args) > 0 {
			succeeded = in.execute(args[0], args[1:], c.body)
		}
	}
	return succeeded
}

func (in *interpreter) execute(name string, args []string, body []command) bool {
	last := ""
	if len(args) > 0 {
		last = args[len(args)-1]
	}
	switch name {
	case "[", "test":
		return in.test(slices.DeleteFunc(args, func(arg string) bool { return arg == "]" }))
	case "false", "keystatus":
		return false
	case "set":
		in.assign(last)
	case "unset":
		delete(in.variables, last)
	case "load_env":
		file := in.variables["prefix"] + "/grubenv"
		for line := range strings.Lines(in.text(cmp.Or(option(args, "-f"), option(args, "--file"), file))) {
			in.assign(strings.TrimSuffix(line, "\n"))
		}
	case "source", "configfile":
		in.source(last)
	case "menuentry", "submenu":
		if len(args) > 0 {
			in.menu = append(in.menu, item{args[0], option(args, "--id"), body})
		}
	case "blscfg":
		in.addLoaderEntries()
	case "linux", "linux16", "linuxefi":
		if len(args) > 0 {
			in.entry = Entry{Kernel: fileName(args[0]), CommandLine: commandLine(args[1:])}
		}
	case "initrd", "initrd16", "initrdefi":
		in.entry.Initrds = nil
		for _, arg := range args {
			in.entry.Initrds = append(in.entry.Initrds, fileName(arg))
		}
	case "boot":
		in.booted = in.entry.Kernel != ""
	default:
		in.assign(name)
	}
	return true
}

func (in *interpreter) assign(assignment string) {
	if name, value, found := strings.Cut(assignment, "="); found {
		in.variables[name] = value
	}
}

// option returns the value of an option, or "".
func option(args []string, name string) string {
	for i, arg := range args {
		if arg == name && i+1 < len(args) {
			return args[i+1]
		} else if value, found := strings.CutPrefix(arg, name+"="); found {
			return value
		}
	}
	return ""
}

func (in *interpreter) test(args []string) bool {
	if i := slices.Index(args, "-o"); i >= 0 {
		return in.test(args[:i]) || in.test(args[i+1:])
	}
	if i := slices.Index(args, "-a"); i >= 0 {
		return in.test(args[:i]) && in.test(args[i+1:])
	}
	switch {
	case len(args) == 1:
		return args[0] != ""
	case len(args) > 1 && args[0] == "!":
		return !in.test(args[1:])
	case len(args) == 2 && (args[0] == "-z" || args[0] == "-n"):
		return (args[1] == "") == (args[0] == "-z")
	case len(args) == 2:
		_, err := fs.Stat(in.files, fileName(args[1]))
		return err == nil
	case len(args) == 3 && slices.Contains([]string{"=", "==", "!="}, args[1]):
		return (args[0] == args[2]) == (args[1] != "!=")
	}
	return false
}

// expand puts in the values of variables, and splits those outside quotes at blanks.
func (in *interpreter) expand(words []word) (args []string) {
	length := 0
	for _, w := range words {
		open := false
		add := func(text string) {
			if !open {
				args, open = append(args, ""), true
			}
			args[len(args)-1] += text
		}
		for _, p := range w {
			text := p.text
			if p.variable {
				text = in.variables[p.text]
			}
			if length += len(text); length > maxCommand {
				in.err = fmt.Errorf("it has a command of more than %d bytes", maxCommand)
				return nil
			}
			if p.quoted || !p.variable {
				add(text)
				continue
			}
			for i, field := range strings.Split(text, " ") {
				if open = open && i == 0; field != "" {
					add(field)
				}
			}
		}
	}
	return args
}

func commandLine(args []string) string {
	for i, arg := range args {
		if strings.Contains(arg, " ") {
			args[i] = `"` + arg + `"`
		}
	}
	return strings.Join(args, " ")
}
