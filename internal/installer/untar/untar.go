// Package untar unpacks a tar archive into the root of another system, as that
// system's own tar would, and never outside it.
package untar

import (
	"archive/tar"
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/sys/unix"
)

// maxZstdWindow is what the zstd program accepts without being asked twice.
const maxZstdWindow = 128 << 20

// Unpack reads a tar, tar.gz or tar.zst archive into the folder dir of root.
// Symbolic links, absolute ones too, are followed as if root were "/".
// Entries whose names start with one of skipped are left out.
func Unpack(archive io.Reader, root, dir string, skipped ...string) error {
	plain, err := decompress(bufio.NewReaderSize(archive, 64<<10))
	if err != nil {
		return unreadable(err)
	}
	defer plain.Close()
	entries := tar.NewReader(plain)
	for {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return unreadable(err)
		}
		if slices.ContainsFunc(skipped, func(prefix string) bool { return strings.HasPrefix(header.Name, prefix) }) {
			continue
		}
		if err := (target{root, dir}).add(header, entries); err != nil {
			return fmt.Errorf("unpacking %q: %w", header.Name, err)
		}
	}
	// The compression's checksum comes after the last entry.
	if _, err := io.Copy(io.Discard, plain); err != nil {
		return unreadable(err)
	}
	return nil
}

func unreadable(err error) error {
	return fmt.Errorf("reading the archive, which must be a whole tar, tar.gz or tar.zst: %w", err)
}

func decompress(r *bufio.Reader) (io.ReadCloser, error) {
	magic, err := r.Peek(4)
	switch {
	case err != nil:
		return nil, err
	case bytes.HasPrefix(magic, []byte("\x1f\x8b")):
		return gzip.NewReader(r)
	case string(magic) == "\x28\xb5\x2f\xfd", string(magic) == "\x50\x2a\x4d\x18": // pzstd starts with a skippable frame
		decoder, err := zstd.NewReader(r, zstd.WithDecoderMaxWindow(maxZstdWindow))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	}
	return io.NopCloser(r), nil
}

type target struct{ root, dir string }

// inRoot returns an entry's path as the other system sees it.
func (t target) inRoot(name string) string { return path.Join("/", t.dir, path.Join("/", name)) }

// locate follows the links that lead to an entry, but not one in its own place.
func (t target) locate(name string) (string, error) {
	parent, base := path.Split(t.inRoot(name))
	parent, err := securejoin.SecureJoin(t.root, parent)
	return filepath.Join(parent, base), err
}

func (t target) add(header *tar.Header, content io.Reader) error {
	if header.Typeflag == tar.TypeXGlobalHeader {
		return nil
	}
	place, err := t.locate(header.Name)
	if err != nil {
		return err
	}
	if header.Typeflag == tar.TypeDir {
		return t.addFolder(header, place)
	}
	if t.inRoot(header.Name) == "/" {
		return errors.New("only a folder can take the place of the root")
	}
	if err := os.MkdirAll(filepath.Dir(place), 0o755); err != nil {
		return err
	}
	if header.Typeflag == tar.TypeLink {
		return t.addHardLink(header, place)
	}
	if err := vacate(place); err != nil {
		return err
	}
	device := int(unix.Mkdev(uint32(header.Devmajor), uint32(header.Devminor)))
	switch header.Typeflag {
	case tar.TypeReg, tar.TypeGNUSparse:
		err = writeFile(place, content)
	case tar.TypeSymlink:
		err = os.Symlink(header.Linkname, place)
	case tar.TypeChar:
		err = unix.Mknod(place, unix.S_IFCHR, device)
	case tar.TypeBlock:
		err = unix.Mknod(place, unix.S_IFBLK, device)
	case tar.TypeFifo:
		err = unix.Mkfifo(place, 0)
	default:
		err = fmt.Errorf("its type %q is not a file, folder, link or device", header.Typeflag)
	}
	if err != nil {
		return err
	}
	return setAttributes(place, header)
}

func (t target) addHardLink(header *tar.Header, place string) error {
	original, err := t.locate(header.Linkname)
	if err != nil {
		return err
	}
	// GNU tar stores a file that it is given twice, as by find, as a link to itself.
	if original == place {
		_, err := os.Lstat(place)
		return err
	}
	if err := vacate(place); err != nil {
		return err
	}
	return os.Link(original, place)
}

func vacate(place string) error {
	if err := os.Remove(place); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (t target) addFolder(header *tar.Header, place string) error {
	switch info, err := os.Lstat(place); {
	case err != nil || info.IsDir():
	case info.Mode()&fs.ModeSymlink != 0:
		// Such as /lib where /usr is merged, which a folder must not replace.
		linked, err := securejoin.SecureJoin(t.root, t.inRoot(header.Name))
		if err != nil {
			return err
		}
		return os.MkdirAll(linked, 0o755)
	default:
		if err := os.Remove(place); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(place, 0o755); err != nil {
		return err
	}
	return setAttributes(place, header)
}

func writeFile(place string, content io.Reader) error {
	file, err := os.OpenFile(place, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}

func setAttributes(place string, header *tar.Header) error {
	// A change of owner clears set-user-ID and capabilities, so it goes first.
	if err := os.Lchown(place, header.Uid, header.Gid); err != nil {
		return err
	}
	if header.Typeflag != tar.TypeSymlink {
		if err := os.Chmod(place, header.FileInfo().Mode()); err != nil {
			return err
		}
	}
	for key, value := range header.PAXRecords {
		name, isAttribute := strings.CutPrefix(key, "SCHILY.xattr.")
		if !isAttribute {
			continue
		}
		if err := unix.Lsetxattr(place, name, []byte(value), 0); err != nil && !errors.Is(err, unix.ENOTSUP) {
			return fmt.Errorf("setting %s: %w", name, err)
		}
	}
	modified := unix.Timespec{Sec: header.ModTime.Unix(), Nsec: int64(header.ModTime.Nanosecond())}
	return unix.UtimesNanoAt(unix.AT_FDCWD, place, []unix.Timespec{modified, modified}, unix.AT_SYMLINK_NOFOLLOW)
}
