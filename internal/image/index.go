package image

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"

	"golang.org/x/crypto/blake2b"
)

// A packed image is a header, an entry for each chunk, the hash of those two,
// and then the chunks in order. What no chunk covers is zeros. docs/writer.md
// has the layout.
//
// A chunk's hash covers it as stored, which is half of its data. It is BLAKE3,
// which takes less than a third of BLAKE2b's time on a server's CPU.
const (
	packedMagic   = "INGOTIMG"
	formatVersion = 2

	maxChunkSize = 2 << 20
	// maxStoredSize leaves room for what compression adds to random data.
	maxStoredSize = maxChunkSize + 4096
	// blockSize is the unit in which zeros are left out. Shorter runs cost
	// more as requests to the disk than as data.
	blockSize = 64 << 10

	maxChunks    = 1 << 19
	maxImageSize = 1 << 50
)

type indexHeader struct {
	Magic   [len(packedMagic)]byte
	Version uint32
	Chunks  uint32
	Size    int64
}

type chunk struct {
	Offset int64
	Size   uint32
	Stored uint32
	Hash   [32]byte
}

func (c chunk) end() int64 { return c.Offset + int64(c.Size) }

type index struct {
	size   int64
	chunks []chunk
	// digest is set once the index has been read or written.
	digest string
}

// length is the size of the index in the file.
func (x *index) length() int64 {
	return int64(binary.Size(indexHeader{}) + len(x.chunks)*binary.Size(chunk{}) + blake2b.Size256)
}

// fileSize is the size of the whole packed image.
func (x *index) fileSize() int64 {
	size := x.length()
	for _, c := range x.chunks {
		size += int64(c.Stored)
	}
	return size
}

func (x *index) write(w io.Writer) error {
	header := indexHeader{[len(packedMagic)]byte([]byte(packedMagic)), formatVersion, uint32(len(x.chunks)), x.size}
	var encoded bytes.Buffer
	if err := errors.Join(binary.Write(&encoded, binary.LittleEndian, header), binary.Write(&encoded, binary.LittleEndian, x.chunks)); err != nil {
		return err
	}
	sum := blake2b.Sum256(encoded.Bytes())
	x.digest = formatDigest(sum)
	_, err := w.Write(append(encoded.Bytes(), sum[:]...))
	return err
}

func formatDigest(sum [blake2b.Size256]byte) string {
	return "blake2b-256:" + hex.EncodeToString(sum[:])
}

// versionError is about a packed image that may well be sound.
type versionError uint32

func (v versionError) Error() string {
	return fmt.Sprintf("it is packed in format %d and this Ingot reads format %d: pack it again, or use the Ingot that packed it", uint32(v), formatVersion)
}

func readIndex(r io.Reader) (*index, error) {
	var seen bytes.Buffer
	var header indexHeader
	if err := binary.Read(io.TeeReader(r, &seen), binary.LittleEndian, &header); err != nil {
		return nil, err
	}
	switch {
	case string(header.Magic[:]) != packedMagic:
		return nil, errors.New("the signature is missing")
	case header.Version != formatVersion:
		return nil, versionError(header.Version)
	case header.Chunks > maxChunks || header.Size < 0 || header.Size > maxImageSize:
		return nil, fmt.Errorf("the index claims %d chunks and %d bytes", header.Chunks, header.Size)
	}
	if _, err := io.CopyN(&seen, r, int64(header.Chunks)*int64(binary.Size(chunk{}))); err != nil {
		return nil, err
	}
	var sum [blake2b.Size256]byte
	if _, err := io.ReadFull(r, sum[:]); err != nil {
		return nil, err
	}
	if sum != blake2b.Sum256(seen.Bytes()) {
		return nil, errors.New("the index does not match its hash")
	}
	x := &index{size: header.Size, chunks: make([]chunk, header.Chunks), digest: formatDigest(sum)}
	if _, err := binary.Decode(seen.Bytes()[binary.Size(header):], binary.LittleEndian, x.chunks); err != nil {
		return nil, err
	}
	return x, x.check()
}

func (x *index) check() error {
	var end int64
	for i, c := range x.chunks {
		inPlace := c.Offset >= end && c.Offset <= x.size && c.end() <= x.size
		aligned := c.Offset%blockSize == 0 && (c.Size%blockSize == 0 || c.end() == x.size)
		if !inPlace || !aligned || c.Size == 0 || c.Size > maxChunkSize || c.Stored == 0 || c.Stored > maxStoredSize {
			return fmt.Errorf("chunk %d cannot have %d bytes, stored as %d, at offset %d", i, c.Size, c.Stored, c.Offset)
		}
		end = c.end()
	}
	return nil
}
