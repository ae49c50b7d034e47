package kmod

import (
	"bytes"
	"debug/elf"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/ulikunitz/xz"
)

// ReadModule returns what the xz-compressed module at file says of itself.
// Debian's packages hold no index: depmod makes it when they are installed.
func ReadModule(dir fs.FS, file string) (Module, error) {
	info, err := readModinfo(dir, file)
	if err != nil {
		return Module{}, fmt.Errorf("kernel module %s: %w", file, err)
	}
	return parseModinfo(file, string(info)), nil
}

func readModinfo(dir fs.FS, file string) ([]byte, error) {
	packed, err := fs.ReadFile(dir, file)
	if err != nil {
		return nil, err
	}
	unpacker, err := xz.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	object, err := io.ReadAll(unpacker)
	if err != nil {
		return nil, err
	}
	parsed, err := elf.NewFile(bytes.NewReader(object))
	if err != nil {
		return nil, err
	}
	section := parsed.Section(".modinfo")
	if section == nil {
		return nil, fmt.Errorf("none of its %d sections is .modinfo", len(parsed.Sections))
	}
	return section.Data()
}

func parseModinfo(file, info string) Module {
	module := Module{Path: file}
	for entry := range strings.SplitSeq(info, "\x00") {
		switch key, value, _ := strings.Cut(entry, "="); key {
		case "alias":
			module.Aliases = append(module.Aliases, value)
		case "firmware":
			module.Firmware = append(module.Firmware, value)
		case "softdep":
			module.addSoftdeps(value)
		case "depends":
			for name := range strings.FieldsFuncSeq(value, func(r rune) bool { return r == ',' }) {
				module.Depends = append(module.Depends, Name(name))
			}
		}
	}
	return module
}

// addSoftdeps reads a list such as "pre: a b post: c".
func (m *Module) addSoftdeps(list string) {
	var group *[]string
	for word := range strings.FieldsSeq(list) {
		switch {
		case word == "pre:":
			group = &m.Pre
		case word == "post:":
			group = &m.Post
		case group != nil:
			*group = append(*group, word)
		}
	}
}
