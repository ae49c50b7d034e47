// Package image reads disk images as they come, packs them into hashed chunks
// without their zeros, keeps and serves the packed form, and writes either form
// to a disk so that an unfinished disk never looks bootable.
package image

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/ingot/ingot/internal/base/redact"
)

// location is a URL, an absolute path, or an oci:// reference with its blob.
type location struct {
	url       *url.URL
	path      string
	reference string
	blob      Blob
}

func locate(source string) (location, error) {
	if strings.Contains(source, "://") {
		u, err := url.Parse(source)
		switch {
		case err != nil:
			// The parser's error would quote a part of the password.
			return location{}, errors.New("it is not a valid URL: percent-encode any special characters in it")
		case u.Scheme == "http" || u.Scheme == "https":
			return location{url: u}, nil
		case u.Scheme != "file" || u.Host != "":
			return location{}, errors.New("only a path or an http://, https://, oci:// or file:/// URL can be read")
		}
		source = u.Path
	}
	path, err := filepath.Abs(source)
	return location{path: path}, err
}

// revision tells one content of a location from another.
type revision struct {
	size int64  // -1 if unknown
	tag  string // empty if the source offers nothing to tell them by
}

// origin is the bytes of a source as served.
type origin struct {
	io.ReadCloser
	revision
	file *os.File // nil unless it is a regular file
	// sha256 is the digest that a registry promises, or empty.
	sha256 string
}

func (l location) open(ctx context.Context, patience patience) (*origin, error) {
	if l.reference != "" {
		return l.blob.open(ctx, patience)
	}
	if l.url != nil {
		d, err := startDownload(ctx, l.url, nil, patience)
		if err != nil {
			return nil, err
		}
		return &origin{ReadCloser: d, revision: d.revision}, nil
	}
	file, err := os.Open(l.path)
	if err != nil {
		return nil, withoutPath(err)
	}
	info, err := file.Stat()
	if err == nil && info.IsDir() {
		err = errors.New("it is a folder, not a disk image")
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	o := &origin{ReadCloser: file, revision: fileRevision(info)}
	if info.Mode().IsRegular() {
		o.file = file
	}
	return o, nil
}

// peek returns the present revision without fetching the content.
func (l location) peek(ctx context.Context, patience patience) (revision, error) {
	if l.reference != "" {
		return l.blob.revision(), nil
	}
	if l.url != nil {
		return peekURL(ctx, l.url, patience)
	}
	info, err := os.Stat(l.path)
	if err != nil {
		return revision{}, err
	}
	return fileRevision(info), nil
}

func fileRevision(info fs.FileInfo) revision {
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok || !info.Mode().IsRegular() {
		return revision{size: -1}
	}
	// The change time moves even when a copy keeps the modification time.
	return revision{info.Size(), fmt.Sprint(stat.Ino, stat.Mtim.Nano(), stat.Ctim.Nano())}
}

// withoutPath drops the path from an error whose wrapper names it already.
func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

// sourceError names the image that err is about.
func sourceError(source string, err error) error {
	return fmt.Errorf("image %s: %w", redact.URL(source), err)
}
