package image

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"sync"
	"unsafe"

	"golang.org/x/sync/errgroup"
)

// maxZeroRun bounds one request for zeros, so that progress and cancellation
// work on a disk that has to write them.
const maxZeroRun = 128 << 20

// These say how many chunks are under way at once. In a write, several wait for the disk
// at any time, so that with as few as the packer has, even two cores would stand idle.
const writerWorkspaces, packerWorkspaces = 10, 2

// sink takes an image's parts, in no order and from several goroutines.
type sink interface {
	// data may change its argument up to its capacity, and use spare, which has
	// maxStoredSize bytes, until it returns.
	data(offset int64, data, spare []byte) error
	zeros(offset, length int64) error
}

// workspace is the memory for one chunk on its way.
type workspace struct{ data, stored []byte }

// alignedBuffer returns memory that direct I/O accepts.
func alignedBuffer(size int) []byte {
	const alignment = 4096
	buffer := make([]byte, size+alignment)
	skip := int(-uintptr(unsafe.Pointer(unsafe.SliceData(buffer))) % alignment)
	return buffer[skip : skip+size : skip+size]
}

// scanner reads an image in one goroutine and has others work on its parts.
type scanner struct {
	*reader
	ctx   context.Context
	group *errgroup.Group
	sink  sink
	free  chan workspace
	// covered is how much of the image has been handed out.
	covered int64

	mu       sync.Mutex
	done     int64
	progress func(done, total int64)
}

// scan hands the whole image to a sink and returns its size. Calls of progress,
// which may be nil, do not overlap.
func (r *reader) scan(ctx context.Context, to sink, workspaces int, progress func(done, total int64)) (int64, error) {
	s := &scanner{reader: r, sink: to, free: make(chan workspace, workspaces), progress: progress}
	for range workspaces {
		s.free <- workspace{} // take gives it memory, so that a small image needs little
	}
	s.group, s.ctx = errgroup.WithContext(ctx)
	s.group.Go(func() error {
		if r.index != nil {
			return s.scanChunks()
		}
		return s.scanStream()
	})
	// Parts that were under way end well even after a cancellation.
	if err := cmp.Or(s.group.Wait(), context.Cause(ctx)); err != nil {
		return 0, err
	}
	return s.covered, r.finish(s.covered)
}

func (s *scanner) scanChunks() error {
	for _, c := range s.index.chunks {
		if err := s.zerosUpTo(c.Offset); err != nil {
			return err
		}
		w, err := s.take()
		if err != nil {
			return err
		}
		stored := w.stored[:c.Stored]
		if _, err := io.ReadFull(s.content, stored); err != nil {
			return s.explain(err)
		}
		s.handOut(w, c.end(), func() error {
			data, err := s.index.decode(c, stored, w.data)
			if err != nil {
				return err
			}
			return s.sink.data(c.Offset, data, w.stored)
		})
	}
	return s.zerosUpTo(s.size)
}

// scanStream gathers blocks that are not all zeros into chunks.
func (s *scanner) scanStream() error {
	zeros := make([]byte, blockSize)
	var offset int64
	for ended := false; !ended; {
		w, err := s.take()
		if err != nil {
			return err
		}
		start, length := offset, 0
		for !ended && length < maxChunkSize && (length > 0 || offset-s.covered < maxZeroRun) {
			block := w.data[length:][:blockSize]
			n, err := fill(s.content, block)
			if err != nil {
				return s.explain(err)
			}
			offset, ended = offset+int64(n), n < blockSize
			if !bytes.Equal(block[:n], zeros[:n]) {
				length += n
			} else if length > 0 {
				break
			} else {
				start = offset
			}
		}
		if err := s.zerosUpTo(start); err != nil {
			return err
		}
		if length == 0 {
			s.free <- w
			continue
		}
		s.handOut(w, start+int64(length), func() error { return s.sink.data(start, w.data[:length], w.stored) })
	}
	return s.zerosUpTo(offset)
}

func (s *scanner) zerosUpTo(end int64) error {
	for s.covered < end {
		// The workspace goes unused, but taking it bounds the requests under way.
		w, err := s.take()
		if err != nil {
			return err
		}
		offset, length := s.covered, min(end-s.covered, maxZeroRun)
		s.handOut(w, offset+length, func() error { return s.sink.zeros(offset, length) })
	}
	return nil
}

func (s *scanner) take() (workspace, error) {
	select {
	case w := <-s.free:
		if w.data == nil {
			w = workspace{alignedBuffer(maxChunkSize), make([]byte, maxStoredSize)}
		}
		return w, context.Cause(s.ctx)
	case <-s.ctx.Done():
		return workspace{}, context.Cause(s.ctx)
	}
}

// handOut starts the work that covers the image up to end.
func (s *scanner) handOut(w workspace, end int64, work func() error) {
	length := end - s.covered
	s.covered = end
	s.group.Go(func() error {
		if err := work(); err != nil {
			return err
		}
		s.free <- w
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.done += length; s.progress != nil {
			s.progress(s.done, max(s.done, s.leastSize()))
		}
		return nil
	})
}
