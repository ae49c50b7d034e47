package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var licenceFile = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice|patents)([-_][\w-]+)?(\.(txt|md|bsd|mit))?$`)

// linkedPackages prints, for each package of others, its module's name and folder, and its own folder.
const linkedPackages = `{{if .Standard}}Go	{{.Root}}	{{.Root}}
{{else if not .Module.Main}}{{.Module.Path}}@{{.Module.Version}}	{{.Module.Dir}}	{{.Dir}}
{{end}}`

// goLicences returns the licences and notices of what the programs are built from.
func goLicences(ctx context.Context) ([]byte, error) {
	list, err := output(ctx, "go", "list", "-deps", "-f", linkedPackages, "./cmd/...")
	if err != nil {
		return nil, err
	}
	// A package is under the licences in its folder and in those above, up to its module's.
	modules, folders := map[string]bool{}, map[string]string{}
	for line := range strings.Lines(string(list)) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		module, root := fields[0], fields[1]
		modules[module] = true
		for dir := fields[2]; strings.HasPrefix(dir, root); dir = filepath.Dir(dir) {
			folders[module+strings.TrimPrefix(dir, root)] = dir
		}
	}
	text := fmt.Appendf(nil, "ingot, ingot-agent and ingot-node hold code of these:\n\n%s\n", strings.Join(slices.Sorted(maps.Keys(modules)), "\n"))
	for _, name := range slices.Sorted(maps.Keys(folders)) {
		entries, err := os.ReadDir(folders[name])
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if entry.IsDir() || !licenceFile.MatchString(entry.Name()) {
				continue
			}
			licence, err := os.ReadFile(filepath.Join(folders[name], entry.Name()))
			if err != nil {
				return nil, err
			}
			text = fmt.Appendf(text, "\n======== %s ========\n\n%s", path.Join(name, entry.Name()), licence)
		}
	}
	return text, nil
}
