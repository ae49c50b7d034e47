package fat

import (
	"io/fs"
	"path"
	"slices"
	"strings"
	"testing/fstest"
	"unicode/utf16"
)

const longNameAttributes = 0x0f

// Files returns the filesystem's files under their long names.
func (f *Filesystem) Files() fs.FS {
	files := fstest.MapFS{}
	addFiles(files, ".", f.root)
	return files
}

func addFiles(files fstest.MapFS, dir string, entries []entry) {
	var long []uint16
	for _, e := range entries {
		// The parts of a long name come before their file, the last one first.
		if e.record[entryAttributes] == longNameAttributes {
			var part []uint16
			for pair := range slices.Chunk(slices.Concat(e.record[1:11], e.record[14:26], e.record[28:32]), 2) {
				part = append(part, le.Uint16(pair))
			}
			long = append(part, long...)
			continue
		}
		name, _, _ := strings.Cut(string(utf16.Decode(long)), "\x00")
		if long = nil; name == "" {
			name = strings.TrimSuffix(strings.TrimSpace(string(e.record[:8]))+"."+strings.TrimSpace(string(e.record[8:11])), ".")
		}
		if e.isFolder() {
			addFiles(files, path.Join(dir, name), e.children)
		} else if e.record[entryAttributes]&labelAttribute == 0 {
			files[path.Join(dir, name)] = &fstest.MapFile{Data: e.content}
		}
	}
}
