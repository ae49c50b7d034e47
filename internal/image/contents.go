package image

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/diskfs/go-diskfs/filesystem/ext4"

	"github.com/ingot/ingot/internal/installer/disk"
	"github.com/ingot/ingot/internal/installer/mirror"
)

const (
	// maxListedFileSize is ten times that of a full kernel's largest index.
	maxListedFileSize = 16 << 20
	maxLinks          = 40
)

// Contents is a packed image that is open for reading.
type Contents struct {
	image *packedDisk
	table *disk.Table
	// root is nil unless the root filesystem is ext4.
	root *rootFS
}

// Inspect lends look the contents of a packed image. After an error, what look has seen proves nothing.
func Inspect(packed Packed, look func(*Contents)) error {
	return withImage(packed, func(image *packedDisk, table *disk.Table) error {
		contents := &Contents{image: image, table: table}
		switch filesystem, partition, err := findRoot(image, table); {
		case errors.Is(err, fs.ErrNotExist):
			look(contents)
			return nil
		case err != nil:
			return err
		default:
			contents.root = &rootFS{filesystem: filesystem, partition: partition, listings: map[string][]fs.DirEntry{}}
			look(contents)
			return contents.root.fault
		}
	})
}

// Root returns the root filesystem, or nil if that is not ext4.
func (c *Contents) Root() fs.FS {
	if c.root == nil {
		return nil
	}
	return c.root
}

// MostRoom returns a bound on the free bytes of the root once it has grown to the end of a disk of that size, and
// whether it is the last partition. If the root is not known, the answer is for the roomiest of its candidates.
func (c *Contents) MostRoom(diskSize int64) (free int64, isLast bool) {
	free, isLast = -1, true
	for _, p := range c.table.Grow(c.table.Last().Number, diskSize).Partitions {
		room, isFilesystem := disk.MostRoom(io.NewSectionReader(c.image, p.Start, p.Size), p.Size)
		if isFilesystem && room > free && (c.root == nil || p.Number == c.root.partition.Number) {
			free, isLast = room, p.Number == c.table.Last().Number
		}
	}
	if free < 0 {
		return diskSize, true
	}
	return free, isLast
}

// EndsWithRoot tells whether Root is on the last partition.
func (c *Contents) EndsWithRoot() bool {
	return c.root != nil && c.root.partition.Number == c.table.Last().Number
}

// rootFS follows links as the image's own OS would. It keeps its first failure, since callers such as fs.Glob drop theirs.
type rootFS struct {
	filesystem *ext4.FileSystem
	partition  disk.Partition
	listings   map[string][]fs.DirEntry
	fault      error
}

func (r *rootFS) note(err error) error {
	r.fault = cmp.Or(r.fault, err)
	return err
}

func (r *rootFS) list(dir string) ([]fs.DirEntry, error) {
	if entries, seen := r.listings[dir]; seen {
		return entries, nil
	}
	entries, err := r.filesystem.ReadDir(dir)
	if err == nil {
		r.listings[dir] = entries
	}
	return entries, r.note(err)
}

// resolve returns a path without links, and its entry, which is nil for the top. With keepLast, a link at the end stays.
func (r *rootFS) resolve(name string, keepLast bool) (string, fs.DirEntry, error) {
	var entry fs.DirEntry
	dir, parts := ".", strings.Split(relative(name), "/")
	for links := 0; len(parts) > 0 && parts[0] != ""; {
		entries, err := r.list(dir)
		if err != nil {
			return "", nil, err
		}
		i := slices.IndexFunc(entries, func(e fs.DirEntry) bool { return e.Name() == parts[0] })
		if i < 0 {
			return "", nil, fs.ErrNotExist
		}
		entry, parts = entries[i], parts[1:]
		place := path.Join(dir, entry.Name())
		if entry.Type() != fs.ModeSymlink || keepLast && len(parts) == 0 {
			if dir = place; len(parts) > 0 && !entry.IsDir() {
				return "", nil, fs.ErrNotExist
			}
			continue
		}
		target, err := r.filesystem.ReadLink(place)
		if links++; err != nil || links > maxLinks {
			return "", nil, r.note(cmp.Or(err, errors.New("too many links")))
		}
		if !path.IsAbs(target) {
			target = path.Join(dir, target)
		}
		dir, entry, parts = ".", nil, strings.Split(relative(path.Join(target, path.Join(parts...))), "/")
	}
	return dir, entry, nil
}

func (r *rootFS) stat(name string, keepLast bool) (fs.FileInfo, error) {
	_, entry, err := r.resolve(name, keepLast)
	if err != nil || entry == nil {
		return nil, cmp.Or(err, fs.ErrInvalid)
	}
	return entry.Info()
}

func (r *rootFS) Stat(name string) (fs.FileInfo, error)  { return r.stat(name, false) }
func (r *rootFS) Lstat(name string) (fs.FileInfo, error) { return r.stat(name, true) }

func (r *rootFS) ReadLink(name string) (string, error) {
	place, _, err := r.resolve(name, true)
	if err != nil {
		return "", err
	}
	return r.filesystem.ReadLink(place)
}

func (r *rootFS) ReadDir(name string) ([]fs.DirEntry, error) {
	place, entry, err := r.resolve(name, false)
	if err != nil || entry != nil && !entry.IsDir() {
		return nil, cmp.Or(err, fs.ErrInvalid)
	}
	return r.list(place)
}

func (r *rootFS) Open(name string) (fs.File, error) {
	place, entry, err := r.resolve(name, false)
	if err != nil || entry == nil {
		return nil, cmp.Or(err, fs.ErrInvalid)
	}
	info, err := entry.Info()
	if err != nil {
		return nil, r.note(err)
	}
	content, err := readWhole(r.filesystem, place, int(min(info.Size(), maxListedFileSize)), false)
	if err != nil {
		return nil, r.note(err)
	}
	return readFile{bytes.NewReader(content), info}, nil
}

// readFile is a file that has been read into memory.
type readFile struct {
	io.Reader
	info fs.FileInfo
}

func (f readFile) Stat() (fs.FileInfo, error) { return f.info, nil }
func (readFile) Close() error                 { return nil }

// CheckMirror gives an image no benefit of the doubt, since a node that ran on one member alone would look well.
func CheckMirror(packed Packed) (fault error) {
	if err := Inspect(packed, func(c *Contents) { fault = mirror.CheckImage(c.Root(), c.EndsWithRoot()) }); err != nil {
		return fmt.Errorf("cannot tell whether the image boots from a mirror (%w): use an image from `ingot image build`, or name one disk", err)
	}
	return fault
}
