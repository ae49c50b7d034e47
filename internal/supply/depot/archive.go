package depot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/ingot/ingot/internal/image"
	"github.com/ingot/ingot/internal/supply"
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
		return file, fmt.Errorf("archive %s: %w", image.Redact(source), err)
	}
	return file, nil
}

func (d *Depot) open(ctx context.Context, source string) (body io.ReadCloser, revision string, err error) {
	if path := strings.TrimPrefix(source, "file://"); !strings.Contains(path, "://") {
		return openFile(path)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, source, nil)
	if err != nil {
		// The parser's error would quote a part of the password.
		return nil, "", errors.New("it is not a valid URL: percent-encode any special characters in it")
	}
	// Checksums are those of the file, so nothing may decode it on the way.
	request.Header.Set("Accept-Encoding", "identity")
	response, err := (&http.Client{CheckRedirect: followRedirect}).Do(request) //nolint:bodyclose // the caller does it
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	if err != nil {
		return nil, "", err
	}
	if response.StatusCode != http.StatusOK {
		response.Body.Close()
		return nil, "", fmt.Errorf("the server answered %d %s: check the URL", response.StatusCode, http.StatusText(response.StatusCode))
	}
	tag := response.Header.Get("ETag") + response.Header.Get("Last-Modified")
	if tag == "" {
		tag = d.run
	}
	return response.Body, fmt.Sprintln(response.ContentLength, tag), nil
}

func followRedirect(next *http.Request, via []*http.Request) error {
	const maxRedirects = 10
	if len(via) >= maxRedirects {
		return fmt.Errorf("stopped after %d redirects", maxRedirects)
	}
	// It would show the first URL's query to the next server.
	next.Header.Del("Referer")
	return nil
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
