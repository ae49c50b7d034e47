package image

import (
	"bytes"
	"crypto/rand"
	"os"
	"path/filepath"
	"testing"
)

func TestEraseLeavesOnlyZeros(t *testing.T) {
	path, old := filepath.Join(t.TempDir(), "disk"), make([]byte, 3*staleEdge+512)
	rand.Read(old)
	if err := os.WriteFile(path, old, 0o600); err != nil {
		t.Fatal(err)
	}
	if err := Erase(t.Context(), path, []byte("mark"), func(int64, int64) {}); err != nil {
		t.Fatal(err)
	}
	if now, err := os.ReadFile(path); err != nil || !bytes.Equal(now, make([]byte, len(old))) {
		t.Errorf("the disk has %d bytes of which %d are zero, want all of %d: %v", len(now), bytes.Count(now, []byte{0}), len(old), err)
	}
}
