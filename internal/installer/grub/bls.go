package grub

import (
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
)

var digits = regexp.MustCompile(`\d+`)

// addLoaderEntries adds those of the Boot Loader Specification, newest first, as
// the GRUB of Red Hat's family does.
func (in *interpreter) addLoaderEntries() {
	// The folder is beside GRUB's own, whether or not /boot is a filesystem.
	names, _ := fs.Glob(in.files, fileName(in.variables["config_directory"]+"/../loader/entries/*.conf"))
	byVersion := func(name string) string {
		return digits.ReplaceAllStringFunc(name, func(number string) string { return fmt.Sprintf("%020s", number) })
	}
	slices.SortFunc(names, func(a, b string) int { return strings.Compare(byVersion(b), byVersion(a)) })
	// The rescue entry's version is 0, but its name starts with a machine's id.
	slices.SortStableFunc(names, func(a, b string) int { return strings.Count(a, "-0-rescue") - strings.Count(b, "-0-rescue") })
	for _, name := range names {
		keys := map[string]string{}
		for line := range strings.Lines(in.text(name)) {
			key, value, _ := strings.Cut(strings.TrimSpace(strings.ReplaceAll(line, "\t", " ")), " ")
			keys[key] += " " + value
		}
		body, err := parse(fmt.Sprintf("linux %s %s\ninitrd %s\n", keys["linux"], keys["options"], keys["initrd"]))
		if err != nil {
			in.err = fmt.Errorf("%s: %w", name, err)
		}
		in.menu = append(in.menu, item{strings.TrimSpace(keys["title"]), strings.TrimSuffix(path.Base(name), ".conf"), body})
	}
}
