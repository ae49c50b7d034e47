// Package supply is a file that the admin machine has fetched for machines, and
// the way in which they read it: in the clear, which is fast, and checked
// against digests that came by a trusted way.
package supply

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"
)

// ChunkSize is how many bytes each of a File's digests covers.
const ChunkSize = 4 << 20

const (
	retryPause = time.Second
	// chunkPatience ends a connection whose other end has gone without a word.
	chunkPatience = time.Minute
)

// File tells where a file is served, and vouches for it.
type File struct {
	URL  string `json:"url"`
	Size int64  `json:"size"`
	// Chunks has the SHA-256 digest of each ChunkSize bytes.
	Chunks [][]byte `json:"chunks"`
	// Checksums are those of the whole, each as ALGORITHM:HEX.
	Checksums []string `json:"checksums"`
	// Process is what an action's image says of how to run it.
	Process Process `json:"process,omitzero"`
}

// Process is the part of a container image's configuration that starts a program.
type Process struct {
	Entrypoint []string `json:"entrypoint,omitempty"`
	Cmd        []string `json:"cmd,omitempty"`
	Env        []string `json:"env,omitempty"`
	WorkingDir string   `json:"workingDir,omitempty"`
	User       string   `json:"user,omitempty"`
}

// Reader gives out no byte of a File before it has been checked.
type Reader struct {
	ctx      context.Context
	file     File
	renew    func(context.Context) (File, error)
	progress func(done int64)
	next     int
	buffer   []byte
	unread   []byte
}

// NewReader reads file until ctx ends. When the download fails it calls renew,
// since a server that was started again has another URL for the file.
func NewReader(ctx context.Context, file File, renew func(context.Context) (File, error), progress func(done int64)) *Reader {
	return &Reader{ctx: ctx, file: file, renew: renew, progress: progress, buffer: make([]byte, min(file.Size, ChunkSize))}
}

func (r *Reader) Read(p []byte) (int, error) {
	if len(r.unread) == 0 {
		if r.next == len(r.file.Chunks) {
			return 0, io.EOF
		}
		if err := r.fill(); err != nil {
			return 0, err
		}
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

func (r *Reader) fill() error {
	offset := int64(r.next) * ChunkSize
	chunk := r.buffer[:min(r.file.Size-offset, ChunkSize)]
	for err := r.download(chunk, offset); err != nil; err = r.download(chunk, offset) {
		select {
		case <-r.ctx.Done():
			return fmt.Errorf("downloading from the admin machine: %w", err)
		case <-time.After(retryPause):
		}
		renewed, err := r.renew(r.ctx)
		if err != nil {
			return err
		}
		if !slices.Equal(renewed.Checksums, r.file.Checksums) {
			return errors.New("its source changed during the download: run the workflow again")
		}
		r.file = renewed
	}
	if digest := sha256.Sum256(chunk); !bytes.Equal(digest[:], r.file.Chunks[r.next]) {
		return fmt.Errorf("the bytes from offset %d are not those that were promised: something between the two machines changed them", offset)
	}
	r.unread = chunk
	r.next++
	r.progress(offset + int64(len(chunk)))
	return nil
}

func (r *Reader) download(chunk []byte, offset int64) error {
	ctx, cancel := context.WithTimeout(r.ctx, chunkPatience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, r.file.URL, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Range", fmt.Sprintf("bytes=%d-%d", offset, offset+int64(len(chunk))-1))
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusPartialContent {
		return fmt.Errorf("it answered %s", response.Status)
	}
	_, err = io.ReadFull(response.Body, chunk)
	return err
}
