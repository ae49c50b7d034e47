package image

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/s2"
	"github.com/zeebo/blake3"
)

// encodeChunk compresses data into buffer, which has room for maxStoredSize.
func encodeChunk(offset int64, data, buffer []byte) (chunk, []byte) {
	stored := s2.Encode(buffer, data) //nolint:staticcheck // S2 is part of the format, and its successor is another module
	return chunk{Offset: offset, Size: uint32(len(data)), Stored: uint32(len(stored)), Hash: blake3.Sum256(stored)}, stored
}

func (x *index) checkChunk(c chunk, stored []byte) error {
	if blake3.Sum256(stored) != c.Hash {
		return decodingError("packed", fmt.Errorf("the chunk for offset %d does not match its hash", c.Offset))
	}
	return nil
}

// decode checks the stored bytes and decodes them into the start of buffer.
func (x *index) decode(c chunk, stored, buffer []byte) ([]byte, error) {
	if err := x.checkChunk(c, stored); err != nil {
		return nil, err
	}
	if size, err := s2.DecodedLen(stored); err != nil || size != int(c.Size) {
		return nil, decodingError("packed", fmt.Errorf("the chunk for offset %d does not have %d bytes", c.Offset, c.Size))
	}
	data, err := s2.Decode(buffer, stored)
	if err != nil {
		return nil, decodingError("packed", err)
	}
	return data, nil
}

// startPacked reads the index of a packed image of length bytes, or -1.
func (r *reader) startPacked(length int64) (err error) {
	r.format = "packed"
	if r.index, err = readIndex(r.content); errors.As(err, new(versionError)) {
		return err
	} else if err != nil {
		return r.explain(err)
	}
	if want := r.options.indexDigest; want != "" && want != r.index.digest {
		return fmt.Errorf("wrong digest: its index has %s, not %s; something between the two machines changed it", r.index.digest, want)
	}
	if length >= 0 && length < r.index.fileSize() {
		return r.explain(io.ErrUnexpectedEOF)
	}
	r.size = r.index.size
	return nil
}

func (r *reader) readPackedHead(n int) error {
	r.head = make([]byte, min(int64(n), r.size))
	var consumed bytes.Buffer
	buffer := make([]byte, maxChunkSize)
	for _, c := range r.index.chunks {
		if c.Offset >= int64(n) {
			break
		}
		if _, err := io.CopyN(&consumed, r.content, int64(c.Stored)); err != nil {
			return r.explain(err)
		}
		data, err := r.index.decode(c, consumed.Bytes()[consumed.Len()-int(c.Stored):], buffer)
		if err != nil {
			return err
		}
		copy(r.head[c.Offset:], data)
	}
	r.content = io.MultiReader(&consumed, r.content)
	return nil
}
