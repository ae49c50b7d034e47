package image

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// ledger remembers what was written. Its hash need not be cryptographic: it
// guards against a faulty disk, not against the network.
type ledger struct {
	mu      sync.Mutex
	entries []ledgerEntry
}

type ledgerEntry struct {
	offset, length int64
	zeros          bool
	sum            uint64
}

func (l *ledger) addData(offset int64, data []byte) {
	l.add(ledgerEntry{offset: offset, length: int64(len(data)), sum: xxhash.Sum64(data)})
}

func (l *ledger) addZeros(offset, length int64) {
	l.add(ledgerEntry{offset: offset, length: length, zeros: true})
}

func (l *ledger) add(entry ledgerEntry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries = append(l.entries, entry)
}

// readBack compares the flushed disk with the ledger.
func (l *ledger) readBack(ctx context.Context, d *destination) error {
	// A file would otherwise be read from memory.
	if err := unix.Fadvise(int(d.file.Fd()), 0, 0, unix.FADV_DONTNEED); err != nil {
		return fmt.Errorf("drop the cached pages of %s: %w", d.file.Name(), err)
	}
	slices.SortFunc(l.entries, func(a, b ledgerEntry) int { return cmp.Compare(a.offset, b.offset) })
	const readers = 4
	zeros := make([]byte, maxChunkSize)
	var next atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	for range min(readers, len(l.entries)) {
		group.Go(func() error {
			buffer := alignedBuffer(maxChunkSize)
			for ctx.Err() == nil {
				i := int(next.Add(1) - 1)
				if i >= len(l.entries) {
					return nil
				}
				if err := l.entries[i].check(d, buffer, zeros); err != nil {
					return fmt.Errorf("read-back failed: %w", err)
				}
			}
			return context.Cause(ctx)
		})
	}
	return group.Wait()
}

func (e ledgerEntry) check(d *destination, buffer, zeros []byte) error {
	// Only a run of zeros is ever longer than the buffer.
	for offset, end := e.offset, e.offset+e.length; offset < end; offset += maxChunkSize {
		found := buffer[:min(end-offset, maxChunkSize)]
		if _, err := d.file.ReadAt(found, offset); err != nil {
			return err
		}
		if e.zeros && !bytes.Equal(found, zeros[:len(found)]) || !e.zeros && xxhash.Sum64(found) != e.sum {
			return fmt.Errorf("the %d bytes at offset %d of %s are not what was written: the disk, its cable or its controller is faulty", len(found), offset, d.file.Name())
		}
	}
	return nil
}
