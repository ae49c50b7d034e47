package kmod

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

// PlacesFile is in Dir. It says where the bundle has each module that HookOS does not carry.
const PlacesFile = "modules.places"

const (
	// fetchLimit is for one try, and a module has a few hundred kilobytes.
	fetchLimit = 30 * time.Second
	fetchPause = time.Second
)

var (
	errNoBundle = errors.New("the boot script names no file of modules: boot HookOS through Ingot's own iPXE script")
	errRefused  = errors.New("the server refuses its file of modules, which must lie beside the kernel as `ingot hookos build` wrote it")
	errMismatch = errors.New("the file of modules is damaged, or of another build of HookOS than the one that runs: netboot the machine again")
)

// place is where one module lies in the bundle.
type place struct {
	offset, size int64
	digest       string
}

// Bundle is the file from which machines fetch single modules. It holds one after another.
type Bundle struct {
	Content []byte
	// Places is the text of PlacesFile.
	Places []byte
}

// Add appends the module whose path is file.
func (b *Bundle) Add(file string, module []byte) {
	b.Places = fmt.Appendf(b.Places, "%s %d %d %s\n", file, len(b.Content), len(module), digestOf(module))
	b.Content = append(b.Content, module...)
}

func digestOf(module []byte) string { return fmt.Sprintf("%x", sha256.Sum256(module)) }

// parsePlaces passes over a line that Bundle.Add would not write.
func parsePlaces(text string) map[string]place {
	places := map[string]place{}
	for line := range strings.Lines(text) {
		var file string
		var p place
		if _, err := fmt.Sscan(line, &file, &p.offset, &p.size, &p.digest); err == nil && p.offset >= 0 && p.size > 0 {
			places[file] = p
		}
	}
	return places
}

// fetch returns a module from the bundle at url. It waits for the network and for the server until ctx ends.
func fetch(ctx context.Context, url string, p place) ([]byte, error) {
	if url == "" {
		return nil, errNoBundle
	}
	for {
		module, err := fetchOnce(ctx, url, p)
		if err == nil || errors.Is(err, errRefused) || errors.Is(err, errMismatch) {
			return module, err
		}
		select {
		case <-ctx.Done():
			return nil, fmt.Errorf("%w; the last try: %w", ctx.Err(), err)
		case <-time.After(fetchPause):
		}
	}
}

func fetchOnce(ctx context.Context, url string, p place) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errRefused, err)
	}
	request.Header.Set("Range", fmt.Sprintf("bytes=%d-%d", p.offset, p.offset+p.size-1))
	// The digest takes the place of a certificate: HookOS knows no CA, and its clock may not be set yet.
	transport := &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
	response, err := (&http.Client{Transport: transport, Timeout: fetchLimit}).Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	switch status := response.StatusCode; {
	case status == http.StatusPartialContent:
	case status == http.StatusOK:
		// A simple web server knows no ranges. If its file ends early, the digest tells.
		if _, err := io.Copy(io.Discard, io.LimitReader(response.Body, p.offset)); err != nil {
			return nil, err
		}
	case status == http.StatusRequestedRangeNotSatisfiable:
		return nil, errMismatch
	case status >= http.StatusInternalServerError:
		return nil, fmt.Errorf("the server answers %s", response.Status)
	default:
		return nil, fmt.Errorf("%w: %s", errRefused, response.Status)
	}
	module, err := io.ReadAll(io.LimitReader(response.Body, p.size))
	if err != nil {
		return nil, err
	}
	if digestOf(module) != p.digest {
		return nil, errMismatch
	}
	return module, nil
}
