package image

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"strings"

	"github.com/ingot/ingot/internal/installer/disk"
)

// readBufferSize is small beside a chunk, so that most of a chunk bypasses the buffer.
const readBufferSize = 64 << 10

// Head returns up to n first bytes of the disk image at source, decoded. It
// fails if source cannot be read or is not a disk image. Only an oci:// source needs an opener.
func Head(ctx context.Context, opener Opener, source string, n int) ([]byte, error) {
	r, err := openReader(ctx, source, readOptions{opener: opener, headSize: n, scratchDir: os.TempDir()})
	if err != nil {
		return nil, sourceError(source, err)
	}
	defer r.close()
	return r.head[:min(n, len(r.head))], nil
}

type readOptions struct {
	opener      Opener
	headSize    int
	sha256      string
	indexDigest string
	scratchDir  string
	patience    patience
}

// reader is a disk image in any format, whose start has been checked.
type reader struct {
	head  []byte
	table *disk.Table
	// size is that of the disk image, or -1 if only reading it all will tell.
	size int64

	options readOptions
	served  *servedReader
	// stream is what is left once the outer compression is off.
	stream io.Reader
	// content is the disk's bytes or, given an index, its chunks.
	content io.Reader
	index   *index
	format  string
	closers []io.Closer
}

func openReader(ctx context.Context, source string, options readOptions) (*reader, error) {
	where, err := options.opener.locate(ctx, source)
	if err != nil {
		return nil, err
	}
	from, err := where.open(ctx, options.patience)
	if err != nil {
		return nil, err
	}
	return newReader(ctx, from, options)
}

// newReader takes over the closing of from.
func newReader(ctx context.Context, from *origin, options readOptions) (*reader, error) {
	r := &reader{options: options, served: &servedReader{ctx: ctx, from: from}, closers: []io.Closer{from}, size: -1}
	if err := r.start(from); err != nil {
		r.close()
		return nil, err
	}
	return r, nil
}

func (r *reader) start(from *origin) error {
	if want := r.options.sha256; from.sha256 != "" {
		if want != "" && !strings.EqualFold(want, from.sha256) {
			return fmt.Errorf("wrong digest: the SHA-256 of its layer is %s, not %s", from.sha256, want)
		}
		r.options.sha256, r.served.promised = from.sha256, true
	}
	if r.options.sha256 != "" && from.file != nil {
		// A file can be read twice, so its digest is known before the disk changes.
		whole := &servedReader{ctx: r.served.ctx, from: io.NewSectionReader(from.file, 0, from.size), digest: sha256.New()}
		if err := whole.checkDigest(r.options.sha256); err != nil {
			return err
		}
	} else if r.options.sha256 != "" {
		r.served.digest = sha256.New()
	}

	decoded, compression, err := decompress(bufio.NewReaderSize(r.served, readBufferSize))
	if r.format = compression; err != nil {
		return r.explain(err)
	}
	r.closers = append(r.closers, decoded)
	length, file := from.size, from.file
	if compression != "" {
		length, file = -1, nil
	}
	magic := make([]byte, magicSize)
	n, err := fill(decoded, magic)
	if err != nil {
		return r.explain(err)
	}
	r.stream = io.MultiReader(bytes.NewReader(magic[:n]), decoded)
	r.content = r.stream

	switch {
	case string(magic) == packedMagic:
		err = r.startPacked(length)
	case r.options.indexDigest != "":
		// The checks below name an HTML page or an empty body, so they go first.
	case bytes.HasPrefix(magic, []byte(qcow2Magic)):
		err = r.startQcow2(file)
	default:
		r.size = length
	}
	if err != nil {
		return err
	}
	if err := r.readHead(max(r.options.headSize, disk.TableHeadSize)); err != nil {
		return err
	}
	if r.table, err = readTable(r.head); err != nil {
		return err
	}
	if r.options.indexDigest != "" && r.index == nil {
		return errors.New("it is not the packed image that was promised: something between the two machines changed it")
	}
	if r.size >= 0 {
		return r.checkComplete(r.size)
	}
	return nil
}

// readHead decodes the first n bytes and leaves content where it was.
func (r *reader) readHead(n int) error {
	if r.index != nil {
		return r.readPackedHead(n)
	}
	head := make([]byte, n)
	got, err := fill(r.content, head)
	if err != nil {
		return r.explain(err)
	}
	if got < n {
		r.size = int64(got)
	}
	r.head = head[:got]
	r.content = io.MultiReader(bytes.NewReader(r.head), r.content)
	return nil
}

func (r *reader) checkComplete(size int64) error {
	if size < r.table.DiskSize {
		return fmt.Errorf("it is truncated: it has %d bytes and its partition table describes %d; fetch or copy the image again", size, r.table.DiskSize)
	}
	return nil
}

// leastSize is the image's size, or as much of it as is known.
func (r *reader) leastSize() int64 { return max(r.size, r.table.DiskSize) }

// finish makes the checks that need the whole source.
func (r *reader) finish(size int64) error {
	// A decoder checks its checksum only when it is read to the end.
	if _, err := io.Copy(io.Discard, r.stream); err != nil {
		return r.explain(err)
	}
	if err := r.checkComplete(size); err != nil {
		return err
	}
	if r.served.digest != nil {
		return r.served.checkDigest(r.options.sha256)
	}
	return nil
}

// explain blames a failed read on the source, if that failed, or else on the data.
func (r *reader) explain(err error) error {
	if r.served.err != nil {
		return r.served.err
	}
	if errors.As(err, new(scratchError)) {
		return explainFull(r.options.scratchDir, err)
	}
	return decodingError(r.format, err)
}

func (r *reader) close() {
	for _, closer := range r.closers {
		closer.Close()
	}
}

// servedReader hashes a source's bytes, and remembers its failure, which
// decoders report as their own.
type servedReader struct {
	ctx    context.Context
	from   io.Reader
	digest hash.Hash // may be nil
	// promised is set if the digest to match is a registry's, not the user's.
	promised bool
	err      error
}

func (s *servedReader) Read(p []byte) (int, error) {
	if s.err == nil {
		s.err = context.Cause(s.ctx)
	}
	if s.err != nil {
		return 0, s.err
	}
	n, err := s.from.Read(p)
	if s.digest != nil {
		s.digest.Write(p[:n])
	}
	if err != io.EOF { // a wrapped EOF is a failure
		s.err = err
	}
	return n, err
}

func (s *servedReader) checkDigest(want string) error {
	if _, err := io.Copy(io.Discard, s); err != nil {
		return err
	}
	fix := "the digest must be that of the file as served, before it is decompressed"
	if s.promised {
		fix = "the registry's copy is damaged, so push the image again"
	}
	if got := hex.EncodeToString(s.digest.Sum(nil)); !strings.EqualFold(got, want) {
		return fmt.Errorf("wrong digest: its SHA-256 is %s, not %s; %s", got, want, fix)
	}
	return nil
}

// fill reads until p is full or r ends. Unlike io.ReadFull, it tells the end
// of r from a decoder's io.ErrUnexpectedEOF.
func fill(r io.Reader, p []byte) (int, error) {
	filled := 0
	for filled < len(p) {
		n, err := r.Read(p[filled:])
		filled += n
		if err == io.EOF { // a wrapped EOF is a failure
			break
		} else if err != nil {
			return filled, err
		}
	}
	return filled, nil
}
