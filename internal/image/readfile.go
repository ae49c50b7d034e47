package image

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"sort"
	"strings"

	diskfile "github.com/diskfs/go-diskfs/backend/file"
	"github.com/diskfs/go-diskfs/filesystem/ext4"

	"github.com/ingot/ingot/internal/installer/disk"
)

const (
	maxFileSize = 1 << 20
	// maxReads ends a walk that a loop of links would make endless.
	maxReads   = 50_000
	keptChunks = 4
)

// ReadFile returns a file of up to 1 MiB from the image's ext4 root filesystem.
// The error is fs.ErrNotExist if there is no such file, or no such root.
func (c *Cache) ReadFile(packed Packed, name string) ([]byte, error) {
	return readFromRoot(packed, name, maxFileSize, false)
}

// ReadSparse is ReadFile for a file of up to limit bytes whose holes do not
// matter, such as a database's unused pages. They may read as anything, and a
// final one is left off.
func (c *Cache) ReadSparse(packed Packed, name string, limit int) ([]byte, error) {
	return readFromRoot(packed, name, limit, true)
}

// HasAny reports whether the image's ext4 root filesystem has one of these files.
// It fails if there is no such root.
func (c *Cache) HasAny(packed Packed, names ...string) (found bool, err error) {
	err = withRoot(packed, func(root *ext4.FileSystem) error {
		for _, name := range names {
			if err := lookUp(root, relative(name)); !errors.Is(err, fs.ErrNotExist) {
				found = err == nil
				return err
			}
		}
		return nil
	})
	return found, err
}

func relative(name string) string { return strings.TrimPrefix(path.Clean("/"+name), "/") }

func readFromRoot(packed Packed, name string, limit int, sparse bool) (content []byte, err error) {
	err = withRoot(packed, func(root *ext4.FileSystem) error {
		if err := lookUp(root, relative(name)); err != nil {
			return err
		}
		content, err = readWhole(root, relative(name), limit, sparse)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("read %s in the image: %w", name, err)
	}
	return content, nil
}

func readWhole(root *ext4.FileSystem, name string, limit int, sparse bool) ([]byte, error) {
	opened, err := root.Open(name)
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	buffer := make([]byte, limit+1)
	// One read, since the library fills what it can, and never ends at a hole.
	switch n, err := opened.Read(buffer); {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, err
	case n > limit:
		return nil, fmt.Errorf("it is larger than %d bytes", limit)
	case err == nil && !sparse:
		return nil, errors.New("it is sparse")
	default:
		return slices.Clone(buffer[:n]), nil
	}
}

func withRoot(packed Packed, use func(*ext4.FileSystem) error) error {
	return withImage(packed, func(image *packedDisk, table *disk.Table) error {
		root, _, err := findRoot(image, table)
		if err != nil {
			return err
		}
		return use(root)
	})
}

func withImage(packed Packed, use func(*packedDisk, *disk.Table) error) (err error) {
	defer func() {
		// The ext4 library trusts the filesystem, and ours comes from a user.
		if p := recover(); p != nil {
			err = fmt.Errorf("its filesystem is damaged: %v", p)
		}
	}()
	file, err := os.Open(packed.Path)
	if err != nil {
		// Not wrapped: fs.ErrNotExist would speak of the wrong file.
		return errors.New(err.Error())
	}
	defer file.Close()
	image, err := newPackedDisk(file)
	if err != nil {
		return err
	}
	head := make([]byte, min(image.size, disk.TableHeadSize))
	if _, err := image.ReadAt(head, 0); err != nil {
		return err
	}
	table, err := disk.ReadTable(head)
	if err != nil {
		return err
	}
	return use(image, table)
}

func findRoot(image *packedDisk, table *disk.Table) (*ext4.FileSystem, disk.Partition, error) {
	largestFirst := func(a, b disk.Partition) int { return cmp.Compare(b.Size, a.Size) }
	var failure error
	for _, p := range slices.SortedStableFunc(slices.Values(table.Partitions), largestFirst) {
		if disk.Filesystem(io.NewSectionReader(image, p.Start, p.Size)) != "ext4" {
			continue
		}
		filesystem, err := ext4.Read(diskfile.New(image, true), p.Size, p.Start, 0)
		if err != nil {
			failure = fmt.Errorf("partition %d: %w", p.Number, err)
			continue
		}
		for _, marker := range disk.RootMarkers() {
			if err := lookUp(filesystem, marker); err == nil {
				return filesystem, p, nil
			} else if !errors.Is(err, fs.ErrNotExist) {
				failure = fmt.Errorf("partition %d: %w", p.Number, err)
			}
		}
	}
	return nil, disk.Partition{}, cmp.Or(failure, fmt.Errorf("it has no ext4 root filesystem: %w", fs.ErrNotExist))
}

// lookUp tells a missing file from a damaged filesystem, which the library's errors do not.
func lookUp(filesystem *ext4.FileSystem, name string) error {
	dir := "."
	for part := range strings.SplitSeq(name, "/") {
		entries, err := filesystem.ReadDir(dir)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == part }) {
			return fs.ErrNotExist
		}
		dir = path.Join(dir, part)
	}
	return nil
}

// packedDisk reads a packed image at any offset. Of the fs.File that the ext4
// library asks for, it uses only ReadAt.
type packedDisk struct {
	fs.File
	*index
	file      io.ReaderAt
	positions []int64
	reads     int
	// kept has the last few chunks, since a walk goes back and forth between
	// the inode table and the folders.
	kept []keptChunk
	// stored is the room for a chunk as the file has it.
	stored []byte
}

type keptChunk struct {
	number int
	data   []byte
}

func newPackedDisk(file *os.File) (*packedDisk, error) {
	x, err := readIndex(bufio.NewReader(file))
	if err != nil {
		return nil, err
	}
	d := &packedDisk{File: file, index: x, file: file, stored: make([]byte, maxStoredSize)}
	position := x.length()
	for _, c := range x.chunks {
		d.positions = append(d.positions, position)
		position += int64(c.Stored)
	}
	return d, nil
}

func (d *packedDisk) ReadAt(p []byte, offset int64) (int, error) {
	if d.reads++; d.reads > maxReads {
		return 0, errors.New("too many links or folder entries")
	}
	end := offset + int64(len(p))
	if offset < 0 || end > d.size {
		return 0, io.ErrUnexpectedEOF
	}
	clear(p)
	first := sort.Search(len(d.chunks), func(i int) bool { return d.chunks[i].end() > offset })
	for i := first; i < len(d.chunks) && d.chunks[i].Offset < end; i++ {
		data, err := d.chunkData(i)
		if err != nil {
			return 0, err
		}
		start := d.chunks[i].Offset
		copy(p[max(start-offset, 0):], data[max(offset-start, 0):])
	}
	return len(p), nil
}

// chunkData uses its memory again, since a walk decodes chunks faster than their garbage would be collected.
func (d *packedDisk) chunkData(i int) ([]byte, error) {
	if at := slices.IndexFunc(d.kept, func(k keptChunk) bool { return k.number == i }); at >= 0 {
		return d.kept[at].data, nil
	}
	var room []byte
	if len(d.kept) == keptChunks {
		room, d.kept = d.kept[0].data[:maxChunkSize], d.kept[1:]
	} else {
		room = make([]byte, maxChunkSize)
	}
	c := d.chunks[i]
	stored := d.stored[:c.Stored]
	if _, err := d.file.ReadAt(stored, d.positions[i]); err != nil {
		return nil, err
	}
	data, err := d.decode(c, stored, room)
	if err == nil {
		d.kept = append(d.kept, keptChunk{i, data})
	}
	return data, err
}
