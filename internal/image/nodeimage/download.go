package nodeimage

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"
)

// Bounds of a download that should be a version or a checksum. One comes first
// from every site, so a firewall that drops packets shows at once.
const (
	maxText      = 1024
	textPatience = 15 * time.Second
)

// unreachableError says that a site does not serve this host, rather than that it lacks a file.
type unreachableError struct{ error }

func (e unreachableError) Unwrap() error { return e.error }

// checksumError says that a download is not what its maker published.
type checksumError struct{ url, got, published string }

func (e checksumError) Error() string {
	return fmt.Sprintf("%s has the SHA-256 %s, not the published %.64q: try again, and check any proxy on the way",
		e.url, e.got, e.published)
}

func get(ctx context.Context, url string) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, unreachableError{err}
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	response.Body.Close()
	if response.StatusCode == http.StatusNotFound {
		return nil, fmt.Errorf("%s answers %s: check that this version has been released", url, response.Status)
	}
	return nil, unreachableError{fmt.Errorf("%s answers %s", url, response.Status)}
}

func getText(ctx context.Context, url string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, textPatience)
	defer cancel()
	body, err := get(ctx, url)
	if err != nil {
		return "", err
	}
	defer body.Close()
	text, err := io.ReadAll(io.LimitReader(body, maxText))
	return strings.TrimSpace(string(text)), err
}

// download saves url as a program at path, and checks it against the SHA-256 at checksumURL.
func download(ctx context.Context, url, checksumURL, path string) error {
	line, err := getText(ctx, checksumURL)
	if err != nil {
		return err
	}
	// Some makers follow the sum with the file's name, as sha256sum does.
	published, _, _ := strings.Cut(line, " ")
	body, err := get(ctx, url)
	if err != nil {
		return err
	}
	defer body.Close()
	hash := sha256.New()
	if err := writeProgram(path, io.TeeReader(body, hash)); err != nil {
		return fmt.Errorf("downloading %s: %w", url, err)
	}
	if got := hex.EncodeToString(hash.Sum(nil)); got != published {
		return checksumError{url: url, got: got, published: published}
	}
	return nil
}

func writeProgram(path string, content io.Reader) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o700)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}
