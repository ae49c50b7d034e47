package apiserver

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
)

// These are from the file format of bbolt, version 2, whose numbers are in the host's byte order.
const (
	pageHeaderSize = 16
	elementSize    = 16
	branchPage     = 1
	leafPage       = 2
	bucketElement  = 1
)

// pageTree checks the shape of a database's tree of pages. The library checks the same
// when etcd opens it, but ends the process from another goroutine if it finds a fault.
type pageTree struct {
	file           io.ReaderAt
	size, pageSize uint64
	reached        map[uint64]bool
}

// check walks the pages under id, whose keys must be at least low, and below high if that
// is set. It panics if an element points outside its page.
func (t pageTree) check(id uint64, low, high []byte) error {
	page, err := t.read(id)
	if err != nil {
		return err
	}
	kind, count := binary.NativeEndian.Uint16(page[8:]), int(binary.NativeEndian.Uint16(page[10:]))
	if kind != leafPage && (kind != branchPage || count == 0) {
		return fmt.Errorf("page %d is neither a branch nor a leaf", id)
	}
	elements := make([]element, count)
	for i := range elements {
		elements[i] = parseElement(kind, page[pageHeaderSize+i*elementSize:])
	}
	for i, e := range elements {
		next := high
		if i+1 < count {
			next = elements[i+1].key
		}
		if len(e.key) == 0 || bytes.Compare(e.key, low) < 0 || next != nil && bytes.Compare(e.key, next) >= 0 {
			return fmt.Errorf("the keys of page %d are out of order", id)
		}
		if kind == branchPage {
			err = t.check(e.child, e.key, next)
		} else if e.child != 0 {
			err = t.check(e.child, nil, nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// read returns a page with those that it overflows into. None may be reached twice.
func (t pageTree) read(id uint64) ([]byte, error) {
	header := make([]byte, pageHeaderSize)
	if _, err := t.file.ReadAt(header, int64(id*t.pageSize)); err != nil || binary.NativeEndian.Uint64(header) != id {
		return nil, fmt.Errorf("page %d is missing", id)
	}
	pages := 1 + uint64(binary.NativeEndian.Uint32(header[12:]))
	for part := id; part < id+pages; part++ {
		if t.reached[part] || part >= t.size/t.pageSize {
			return nil, fmt.Errorf("page %d overlaps another, or the end", id)
		}
		t.reached[part] = true
	}
	page := make([]byte, pages*t.pageSize)
	_, err := t.file.ReadAt(page, int64(id*t.pageSize))
	return page, err
}

type element struct {
	key []byte
	// child is the page under a branch's element, or the root of a leaf's bucket, or else 0.
	child uint64
}

// parseElement takes the rest of a page, from the element on.
func parseElement(kind uint16, rest []byte) element {
	field := func(i int) uint32 { return binary.NativeEndian.Uint32(rest[4*i:]) }
	if kind == branchPage {
		return element{key: rest[field(0):][:field(1)], child: binary.NativeEndian.Uint64(rest[8:])}
	}
	content := rest[field(1):]
	e := element{key: content[:field(2)]}
	if value := content[field(2):][:field(3)]; field(0)&bucketElement != 0 {
		e.child = binary.NativeEndian.Uint64(value)
	}
	return e
}
