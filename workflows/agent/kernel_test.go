package agent

import (
	"bytes"
	"encoding/binary"
	"io"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

var plainKernel = []byte("MZ" + strings.Repeat("a kernel ", 1000))

func packedKernel(t testing.TB, program string) []byte {
	cmd := exec.Command(program, "-c")
	cmd.Stdin = bytes.NewReader(plainKernel)
	packed, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	return packed
}

// zboot is laid out as the kernel's zboot-header.S says.
func zboot(compression string, payload []byte, size int) []byte {
	stub := make([]byte, 4096)
	copy(stub, "MZ\x00\x00zimg")
	binary.LittleEndian.PutUint32(stub[8:], uint32(len(stub)))
	binary.LittleEndian.PutUint32(stub[12:], uint32(size))
	copy(stub[24:], compression)
	return slices.Concat(stub, payload, []byte("its size, and a signature"))
}

func TestKernelsAreUnpackedForKexec(t *testing.T) {
	gz, zst := packedKernel(t, "gzip"), packedKernel(t, "zstd")
	for name, test := range map[string]struct {
		stored []byte
		fault  string
	}{
		"plain":                {stored: plainKernel},
		"gzip":                 {stored: gz},
		"zboot, gzip":          {stored: zboot("gzip", gz, len(gz))},
		"zboot, gzip, older":   {stored: zboot("gzip", gz, len(gz)-4)},
		"zboot, zstd":          {stored: zboot("zstd22", zst, len(zst))},
		"zboot, another":       {zboot("xzkern", gz, len(gz)), `"xzkern"`},
		"zboot, cut short":     {zboot("zstd", zst, len(zst)/2), "EOF"},
		"gzip that is cut off": {gz[:len(gz)-10], "EOF"},
	} {
		var got bytes.Buffer
		err := unpackKernel(&got, bytes.NewReader(test.stored))
		if test.fault == "" && (err != nil || !bytes.Equal(got.Bytes(), plainKernel)) {
			t.Errorf("%s: got %d other bytes and %v", name, got.Len(), err)
		} else if test.fault != "" && (err == nil || !strings.Contains(err.Error(), test.fault)) {
			t.Errorf("%s: got %v, want %s", name, err, test.fault)
		}
	}
}

func FuzzUnpackKernel(f *testing.F) {
	zst := packedKernel(f, "zstd")
	f.Add(zboot("zstd", zst, len(zst)))
	f.Add(packedKernel(f, "gzip"))
	f.Fuzz(func(_ *testing.T, stored []byte) { _ = unpackKernel(io.Discard, bytes.NewReader(stored)) })
}
