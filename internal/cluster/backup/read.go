package backup

import (
	"archive/tar"
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/netip"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/ingot/ingot/internal/node/localstorage"
)

// nodeEtcd is where kubeadm has etcd keep its data.
const nodeEtcd = "var/lib/etcd"

// read goes through all of a backup, so that its checksum is checked, and hands visit each member but the first.
func read(backup io.Reader, visit func(*tar.Header, io.Reader) error) (head Head, err error) {
	decoder, err := zstd.NewReader(backup, zstd.WithDecoderConcurrency(1))
	if err != nil {
		return head, err
	}
	defer decoder.Close()
	archive := tar.NewReader(decoder)
	if first, err := archive.Next(); err != nil || first.Name != headMember {
		return head, errors.New("it is not a backup of Ingot's, or its start is damaged")
	}
	err = decode(archive, &head)
	if errors.As(err, new(*FormatError)) {
		return head, err
	}
	for err == nil {
		var header *tar.Header
		if header, err = archive.Next(); err == nil {
			err = visit(header, archive)
		}
	}
	if errors.Is(err, io.EOF) {
		_, err = io.Copy(io.Discard, decoder)
	}
	return head, err
}

// Verify reads a whole backup, and fails if it is damaged or cut.
func Verify(backup io.Reader) (Head, error) {
	hasEtcd := false
	head, err := read(backup, func(member *tar.Header, content io.Reader) error {
		if member.Name != etcdMember {
			return nil
		}
		hasEtcd = true
		// A snapshot ends in the digest of the rest.
		digest := sha256.New()
		_, copyErr := io.CopyN(digest, content, member.Size-sha256.Size)
		stated, readErr := io.ReadAll(content)
		if err := cmp.Or(copyErr, readErr); err != nil || bytes.Equal(stated, digest.Sum(nil)) {
			return err
		}
		return errors.New("etcd's snapshot does not match its digest")
	})
	if err == nil && !hasEtcd {
		err = io.ErrUnexpectedEOF
	}
	if err != nil && head.FormatVersion != 0 {
		err = fmt.Errorf("it is damaged or cut: %w", err)
	}
	return head, err
}

// WriteNodeData makes of a backup the archive that an install unpacks into the root of the control
// plane node of that name: etcd's data, and the node's volumes. It works in tempDir.
// With keepsVolumeDisk it leaves out the volumes on that, which are still there.
func WriteNodeData(w io.Writer, backup io.Reader, node string, address netip.Addr, tempDir string, keepsVolumeDisk bool) error {
	compressor, err := zstd.NewWriter(w, zstd.WithEncoderLevel(zstd.SpeedFastest))
	if err != nil {
		return err
	}
	archive, own := tar.NewWriter(compressor), path.Join(volumesFolder, node)
	kept := map[string]bool{}
	_, err = read(backup, func(member *tar.Header, content io.Reader) error {
		inside, isOwn := strings.CutPrefix(member.Name+"/", own+"/")
		switch volume, _, _ := strings.Cut(inside, "/"); {
		case member.Name == etcdMember:
			return addEtcdData(archive, content, node, address, tempDir)
		case isOwn && volume == localstorage.OnVolumeDisk:
			kept[path.Base(member.Name)] = keepsVolumeDisk
		case isOwn && !kept[volume]:
			return copyMember(archive, member, content, own, nodeVolumes[1:])
		}
		return nil
	})
	return errors.Join(err, archive.Close(), compressor.Close())
}

func addEtcdData(archive *tar.Writer, snapshot io.Reader, node string, address netip.Addr, tempDir string) error {
	work, err := os.MkdirTemp(tempDir, "etcd")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	saved, err := os.Create(filepath.Join(work, etcdMember))
	if err != nil {
		return err
	}
	_, err = io.Copy(saved, snapshot)
	data := filepath.Join(work, "data")
	if err = errors.Join(err, saved.Close()); err == nil {
		err = restoreEtcd(saved.Name(), data, node, address)
	}
	if err != nil {
		return err
	}
	return fs.WalkDir(os.DirFS(data), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() {
			return archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: path.Join(nodeEtcd, name), Mode: 0o700})
		}
		info, infoErr := entry.Info()
		file, openErr := os.Open(filepath.Join(data, name))
		if err := errors.Join(infoErr, openErr); err != nil {
			return err
		}
		defer file.Close()
		return copyMember(archive, &tar.Header{Name: name, Mode: 0o600, Size: info.Size()}, file, "", nodeEtcd)
	})
}
