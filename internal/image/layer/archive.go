package layer

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/klauspost/compress/zstd"
)

const (
	// ArchiveHeadSize is the size of an archive's first member, the manifest, with its header.
	ArchiveHeadSize = 4096

	// ImagesFolder has an archive of each container image, under the image's name. An install leaves it out.
	ImagesFolder = "var/lib/ingot-images/"

	manifestMember = "etc/ingot-layer.json"
	tarHeaderSize  = 512
	// maxWindow is what the zstd program accepts without being asked twice.
	maxWindow = 128 << 20
)

// ArchiveHead returns the first ArchiveHeadSize bytes of a layer's tar archive.
func ArchiveHead(manifest Manifest) ([]byte, error) {
	content, err := json.MarshalIndent(manifest, "", "  ")
	if err != nil {
		return nil, err
	}
	const size = ArchiveHeadSize - tarHeaderSize
	var head bytes.Buffer
	archive := tar.NewWriter(&head)
	if err := archive.WriteHeader(&tar.Header{Name: manifestMember, Mode: 0o644, Size: size, ModTime: time.Now()}); err != nil {
		return nil, err
	}
	_, err = fmt.Fprintf(archive, "%-*s\n", size-1, content)
	return head.Bytes(), err
}

// ReadArchive returns the manifest of the layer in the file at path.
func ReadArchive(path string) (Manifest, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return Manifest{}, fmt.Errorf("%s is not a regular file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return Manifest{}, err
	}
	defer file.Close()
	content, err := firstMember(file)
	if err != nil {
		return Manifest{}, fmt.Errorf("%s is not a Kubernetes layer: %w", path, err)
	}
	return parseManifest(content)
}

func firstMember(compressed io.Reader) ([]byte, error) {
	decoder, err := zstd.NewReader(compressed, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
	if err != nil {
		return nil, err
	}
	defer decoder.Close()
	archive := tar.NewReader(io.LimitReader(decoder, ArchiveHeadSize))
	if header, err := archive.Next(); err != nil {
		return nil, errors.New("it is not a tar archive compressed with zstd")
	} else if header.Name != manifestMember {
		return nil, errors.New("it does not start with " + manifestMember)
	}
	return io.ReadAll(archive)
}

// KubeadmPaths returns where in a root filesystem kubeadm may be. A system that
// has it needs no layer.
func KubeadmPaths() []string {
	return []string{"usr/bin/kubeadm", "usr/local/bin/kubeadm", "opt/bin/kubeadm"}
}

// Walk calls visit with each regular file of the layer at path.
func Walk(path string, visit func(member *tar.Header, content io.Reader) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	decoder, err := zstd.NewReader(file, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
	if err != nil {
		return err
	}
	defer decoder.Close()
	for archive := tar.NewReader(decoder); ; {
		member, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("reading the layer %s: %w", path, err)
		}
		if member.Typeflag != tar.TypeReg {
			continue
		}
		if err := visit(member, archive); err != nil {
			return err
		}
	}
}
