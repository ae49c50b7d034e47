package agent

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"math"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// zbootHeader starts a UEFI program that holds a compressed kernel.
type zbootHeader struct {
	Start, Magic [4]byte
	Offset, Size uint32
	_            [8]byte
	Compression  [8]byte
}

// unpackKernel writes a kernel in the form that kexec takes. One for x86 unpacks
// itself, but one for arm64 leaves that to the boot loader or to UEFI.
func unpackKernel(w io.Writer, stored io.ReaderAt) error {
	from := func(offset uint32) io.Reader { return io.NewSectionReader(stored, int64(offset), math.MaxUint32) }
	var header zbootHeader
	// A file too short for this is not packed, and the copy below meets any other fault again.
	_ = binary.Read(from(0), binary.LittleEndian, &header)
	compression, _, _ := bytes.Cut(header.Compression[:], []byte{0})
	switch isZboot := string(header.Magic[:]) == "zimg"; {
	case isZboot && string(compression) == "gzip":
		// Some kernels' Size leaves out the end of gzip's trailer.
		return gunzip(w, from(header.Offset))
	case isZboot && bytes.HasPrefix(compression, []byte("zstd")):
		decoder, err := zstd.NewReader(io.LimitReader(from(header.Offset), int64(header.Size)))
		if err != nil {
			return err
		}
		defer decoder.Close()
		_, err = decoder.WriteTo(w)
		return err
	case isZboot:
		return fmt.Errorf("it is compressed with %q, and not with gzip or zstd", compression)
	case string(header.Start[:2]) == "\x1f\x8b":
		return gunzip(w, from(0))
	}
	_, err := io.Copy(w, from(0))
	return err
}

func gunzip(w io.Writer, packed io.Reader) error {
	decoder, err := gzip.NewReader(packed)
	if err != nil {
		return err
	}
	// Padding or a signature may follow.
	decoder.Multistream(false)
	_, err = io.Copy(w, decoder)
	return err
}
