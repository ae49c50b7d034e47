package depot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/ingot/ingot/internal/base/redact"
	"github.com/ingot/ingot/internal/image"
	"github.com/ingot/ingot/internal/image/supply"
)

// Archive returns the file at a URL, or at a path on this machine, as it is.
func (d *Depot) Archive(ctx context.Context, source string) (supply.File, error) {
	file, err := d.get(ctx, "archive "+source, false, func(last *record, content io.Writer) error {
		body, revision, err := d.open(ctx, source)
		if err != nil {
			return err
		}
		defer body.Close()
		if revision != last.Revision {
			last.Revision = revision
			_, err = io.Copy(content, body)
		}
		return err
	})
	if err != nil {
		return file, fmt.Errorf("archive %s: %w", redact.URL(source), err)
	}
	return file, nil
}

func (d *Depot) open(ctx context.Context, source string) (body io.ReadCloser, revision string, err error) {
	if path := strings.TrimPrefix(source, "file://"); !strings.Contains(path, "://") {
		return openFile(path)
	}
	body, size, tag, err := image.Fetch(ctx, source)
	return body, fmt.Sprintln(size, cmp.Or(tag, d.run)), err
}

func openFile(path string) (body io.ReadCloser, revision string, err error) {
	if path, err = filepath.Abs(path); err != nil {
		return nil, "", err
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, "", err
	}
	if !info.Mode().IsRegular() {
		return nil, "", errors.New("it is not a file")
	}
	body, err = os.Open(path)
	return body, fmt.Sprintln(path, info.Size(), info.ModTime().UnixNano()), err
}
