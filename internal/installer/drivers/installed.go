package drivers

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
)

// maxIndexSize is ten times that of a full kernel's modules.alias.
const maxIndexSize = 16 << 20

// Missing returns the needs that no kernel in root meets. A root without
// modules gives nothing to judge by, and lacks none.
func Missing(root fs.FS, needs []Need) ([]Need, error) {
	kernels := kernelsOf(root)
	if len(kernels) == 0 {
		return nil, nil
	}
	needs = slices.Clone(needs)
	for _, k := range kernels {
		var err error
		if needs, err = k.lacks(needs); err != nil {
			return nil, err
		}
	}
	return needs, nil
}

// KernelVersions returns those of the kernels whose modules are in root.
func KernelVersions(root fs.FS) (versions []string) {
	for _, k := range kernelsOf(root) {
		versions = append(versions, path.Base(k.dir))
	}
	return versions
}

func kernelsOf(root fs.FS) (kernels []kernel) {
	// The patterns are well formed, which leaves Glob no error.
	indexes, _ := fs.Glob(root, "usr/lib/modules/*/modules.dep")
	if len(indexes) == 0 {
		indexes, _ = fs.Glob(root, "lib/modules/*/modules.dep")
	}
	for _, index := range indexes {
		kernels = append(kernels, kernel{root: root, dir: path.Dir(index)})
	}
	return kernels
}

// kernel is a folder of modules that depmod has indexed.
type kernel struct {
	root fs.FS
	dir  string
	// trustsIndex counts a module whose file is gone, since the initramfs may have it.
	trustsIndex bool
}

// lacks goes by modalias, since drivers are renamed and learn new devices.
// Built-in drivers list few aliases or none, so there the name counts too.
func (k kernel) lacks(needs []Need) ([]Need, error) {
	meet := func(met func(Need) bool) { needs = slices.DeleteFunc(needs, met) }
	files := map[string]string{}
	err := errors.Join(
		k.eachRecord("modules.builtin", "\n", func(file string) {
			meet(func(n Need) bool { return n.Module == moduleName(file) })
		}),
		k.eachRecord("modules.builtin.modinfo", "\x00", func(record string) {
			if _, pattern, found := strings.Cut(record, ".alias="); found {
				meet(func(n Need) bool { return n.matches(pattern) })
			}
		}),
		k.eachRecord("modules.dep", "\n", func(line string) {
			file, _, _ := strings.Cut(line, ":")
			files[moduleName(file)] = file
		}),
		k.eachRecord("modules.alias", "\n", func(line string) {
			pattern, module, _ := strings.Cut(strings.TrimPrefix(line, "alias "), " ")
			meet(func(n Need) bool { return n.matches(pattern) && (k.trustsIndex || k.has(files[module])) })
		}),
	)
	return needs, err
}

func (n Need) matches(pattern string) bool {
	// A malformed pattern matches nothing.
	matched, _ := path.Match(pattern, n.Modalias)
	return matched
}

// has is false for a module that was deleted to make the image smaller, and is still in the index.
func (k kernel) has(file string) bool {
	_, err := fs.Lstat(k.root, path.Join(k.dir, file))
	return err == nil && strings.Contains(path.Base(file), ".ko")
}

func moduleName(file string) string {
	name, _, _ := strings.Cut(path.Base(file), ".ko")
	return strings.ReplaceAll(name, "-", "_")
}

// eachRecord takes a missing file for an empty one.
func (k kernel) eachRecord(name, end string, use func(string)) error {
	name = path.Join(k.dir, name)
	info, err := fs.Stat(k.root, name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !info.Mode().IsRegular() || info.Size() > maxIndexSize:
		return fmt.Errorf("/%s is not a file of up to %d MiB", name, maxIndexSize>>20)
	}
	file, err := k.root.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	for records := bufio.NewReader(file); ; {
		record, err := records.ReadString(end[0])
		use(strings.TrimSuffix(record, end))
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}
