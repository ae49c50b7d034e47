package image

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/zstd"
	"github.com/lima-vm/go-qcow2reader/image/qcow2"
)

const qcow2Magic = "QFI\xfb"

// The library's own decompressor allocates for each cluster and decodes half
// of it twice, and it has none for zstd.
func init() {
	qcow2.SetDecompressor(qcow2.CompressionTypeZlib, pooled(func() (clusterDecoder, error) {
		input := bufio.NewReader(nil)
		decoder := flate.NewReader(input)
		return clusterDecoder{Reader: decoder, reset: func(r io.Reader) error {
			input.Reset(r)
			return decoder.(flate.Resetter).Reset(input, nil)
		}}, nil
	}))
	qcow2.SetDecompressor(qcow2.CompressionTypeZstd, pooled(func() (clusterDecoder, error) {
		decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(8<<20))
		return clusterDecoder{Reader: decoder, reset: decoder.Reset}, err
	}))
}

type clusterDecoder struct {
	io.Reader
	reset func(io.Reader) error
	pool  *sync.Pool
}

func (d *clusterDecoder) Read(p []byte) (int, error) { return io.ReadFull(d.Reader, p) }

func (d *clusterDecoder) Close() error {
	d.pool.Put(d)
	return nil
}

func pooled(create func() (clusterDecoder, error)) qcow2.Decompressor {
	pool := new(sync.Pool)
	return func(r io.Reader) (io.ReadCloser, error) {
		decoder, ok := pool.Get().(*clusterDecoder)
		if !ok {
			created, err := create()
			if err != nil {
				return nil, err
			}
			decoder, created.pool = &created, pool
		}
		return decoder, decoder.reset(r)
	}
}

// startQcow2 reads file or, if that is nil, a copy of the stream: qcow2 needs random access.
func (r *reader) startQcow2(file *os.File) error {
	r.format = "qcow2"
	// Hiding the file's name keeps the library from looking beside it.
	var from io.ReaderAt = struct{ io.ReaderAt }{file}
	if file == nil {
		if r.options.scratchDir == "" {
			return errors.New("it is qcow2, which cannot be streamed: convert it with `ingot image pack`")
		}
		scratch, err := scratchFile(r.options.scratchDir)
		if err != nil {
			return err
		}
		r.closers = append(r.closers, scratch)
		from = &spool{stream: r.stream, file: scratch}
	} else {
		r.stream = io.MultiReader()
	}

	var header qcow2.HeaderFieldsV2
	if err := binary.Read(io.NewSectionReader(from, 0, 512), binary.BigEndian, &header); err != nil {
		return r.explain(err)
	}
	if header.BackingFileOffset != 0 {
		return errors.New("it is qcow2 with a backing file: merge them with `qemu-img convert -O qcow2`")
	}
	// These are QEMU's own limits; the library allocates what the header asks for.
	if header.ClusterBits > 21 || header.L1Size > 4<<20 || header.NbSnapshots > 1<<16 || header.Size > maxImageSize {
		return r.explain(errors.New("its header is out of bounds"))
	}
	image, err := qcow2.Open(from, nil)
	if err != nil {
		return r.explain(err)
	}
	if err := image.Readable(); err != nil {
		return fmt.Errorf("it is qcow2 of a kind that Ingot cannot read (%w): convert it with `qemu-img convert -O raw`", err)
	}
	if v3 := image.HeaderFieldsV3; v3 != nil && v3.IncompatibleFeatures&(1<<qcow2.IncompatibleFeaturesCorruptBit) != 0 {
		return r.explain(errors.New("QEMU has marked it as corrupt"))
	}
	r.size = image.Size()
	r.content = io.NewSectionReader(wholeReads{image}, 0, r.size)
	return nil
}

// wholeReads keeps the end of a truncated file from passing for the end of the disk.
type wholeReads struct{ io.ReaderAt }

func (w wholeReads) ReadAt(p []byte, offset int64) (int, error) {
	n, err := w.ReaderAt.ReadAt(p, offset)
	if n < len(p) && errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

// scratchError is a failure of our own disk, not of the image.
type scratchError struct{ error }

func (e scratchError) Unwrap() error { return e.error }

// scratchFile returns a file with no name, so that not even a kill leaves it behind.
func scratchFile(dir string) (*os.File, error) {
	file, err := os.CreateTemp(dir, ".ingot-*"+partialSuffix)
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil && !errors.Is(err, os.ErrNotExist) {
		file.Close()
		return nil, err
	}
	return file, nil
}

// spool gives random access to a stream, fetching no more of it than is read.
type spool struct {
	stream io.Reader
	file   *os.File
	size   int64
	buffer [readBufferSize]byte
}

func (s *spool) ReadAt(p []byte, offset int64) (int, error) {
	for s.size < offset+int64(len(p)) {
		n, err := fill(s.stream, s.buffer[:])
		if err != nil {
			return 0, err
		}
		if n == 0 {
			break
		}
		if _, err := s.file.Write(s.buffer[:n]); err != nil {
			return 0, scratchError{err}
		}
		s.size += int64(n)
	}
	return s.file.ReadAt(p, offset)
}
