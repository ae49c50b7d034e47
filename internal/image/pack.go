package image

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
)

// partialSuffix marks a file that is still being written.
const partialSuffix = ".partial"

// Packed is a packed image in a file.
type Packed struct {
	// Name is the file's name, and the path at which a Cache serves it.
	Name string
	Path string
	// IndexDigest vouches for every byte of the image.
	IndexDigest string
	// Size is that of the disk image, not of the file.
	Size int64
}

func (x *index) describe(path string) Packed {
	return Packed{Name: filepath.Base(path), Path: path, IndexDigest: x.digest, Size: x.size}
}

// Pack packs the image at source into the file output, which appears whole or
// not at all. progress may be nil, and only an oci:// source needs an opener.
func Pack(ctx context.Context, opener Opener, source, output string, progress func(done, total int64)) (Packed, error) {
	if info, err := os.Stat(output); err == nil && !info.Mode().IsRegular() {
		return Packed{}, fmt.Errorf("%s is not a regular file: name a file to pack into", output)
	}
	if sameFile(source, output) {
		return Packed{}, fmt.Errorf("%s is both the image and the output", output)
	}
	r, err := openReader(ctx, source, readOptions{opener: opener, scratchDir: filepath.Dir(output)})
	if err != nil {
		return Packed{}, sourceError(source, err)
	}
	defer r.close()
	packed, err := r.pack(ctx, output, progress)
	if err != nil {
		return Packed{}, sourceError(source, err)
	}
	return packed, nil
}

func (r *reader) pack(ctx context.Context, output string, progress func(done, total int64)) (_ Packed, err error) {
	dir := filepath.Dir(output)
	defer func() { err = explainFull(dir, err) }()
	// The index goes first in the file, so that a plain stream can be checked
	// as it arrives, and its length is known last.
	scratch, err := scratchFile(dir)
	if err != nil {
		return Packed{}, fmt.Errorf("cannot write in %s: %w", dir, withoutPath(err))
	}
	defer scratch.Close()
	p := &packer{scratch: scratch}
	size, err := r.scan(ctx, p, packerWorkspaces, progress)
	if err != nil {
		return Packed{}, err
	}
	slices.SortFunc(p.chunks, func(a, b scratchChunk) int { return cmp.Compare(a.Offset, b.Offset) })
	x := &index{size: size}
	for _, c := range p.chunks {
		x.chunks = append(x.chunks, c.chunk)
	}

	partial, err := os.CreateTemp(dir, "."+filepath.Base(output)+"-*"+partialSuffix)
	if err != nil {
		return Packed{}, err
	}
	defer os.Remove(partial.Name())
	defer partial.Close()
	if err := x.write(partial); err != nil {
		return Packed{}, err
	}
	if err := p.copyChunks(ctx, partial); err != nil {
		return Packed{}, err
	}
	if err := errors.Join(partial.Chmod(0o644), partial.Sync()); err != nil {
		return Packed{}, err
	}
	return x.describe(output), os.Rename(partial.Name(), output)
}

// explainFull says what to do if err is a write that found no room in dir.
func explainFull(dir string, err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok && (errors.Is(failed, syscall.ENOSPC) || errors.Is(failed, syscall.EDQUOT)) {
		return fmt.Errorf("it filled the disk of %s (%w): free about as much there as the image holds in data", dir, failed.Err)
	}
	return err
}

// packer is the sink that compresses chunks into a scratch file, as they come.
type packer struct {
	scratch *os.File

	mu     sync.Mutex
	length int64
	chunks []scratchChunk
}

type scratchChunk struct {
	chunk
	position int64
}

func (p *packer) data(offset int64, data, spare []byte) error {
	c, stored := encodeChunk(offset, data, spare)
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.chunks) == maxChunks {
		return fmt.Errorf("it needs more than the %d chunks that a packed image can have", maxChunks)
	}
	p.chunks = append(p.chunks, scratchChunk{c, p.length})
	p.length += int64(len(stored))
	_, err := p.scratch.Write(stored)
	return err
}

func (p *packer) zeros(_, _ int64) error { return nil }

func (p *packer) copyChunks(ctx context.Context, to *os.File) error {
	for _, c := range p.chunks {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if _, err := p.scratch.Seek(c.position, io.SeekStart); err != nil {
			return err
		}
		if _, err := io.CopyN(to, p.scratch, int64(c.Stored)); err != nil {
			return err
		}
	}
	return nil
}
