package disk

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/ingot/ingot/internal/installer/disk/mdtest"
)

func randomDisk(t *testing.T, size int64) Disk {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return Disk{Path: sparseFile(t, size, Extent{0, data})}
}

func content(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

func TestEveryRAIDFormatIsFoundAndErased(t *testing.T) {
	// The partition's size is no multiple of the blocks that md rounds to.
	const size, start, length = 12 * mib, 3 * mib, 5*mib + 3*512
	for _, format := range []string{"0.90", "1.0", "1.1", "1.2"} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			target, sibling, stranger := randomDisk(t, size), randomDisk(t, size), randomDisk(t, size)
			run(t, "sgdisk", "-n", fmt.Sprintf("1:%d:+%d", start/512, length/512), target.Path)
			mdtest.Mark(t, target.Path, start, length, format, "web:0")
			mdtest.Mark(t, sibling.Path, 0, size, format, "web:0")
			mdtest.Mark(t, stranger.Path, 0, size, format, "db:0")
			want := `the RAID array "web:0"`
			if format == "0.90" {
				want = "the RAID array " + regexp.MustCompile(`MD_UUID=(\S+)`).FindStringSubmatch(run(t, "mdadm", "--examine", "--export", sibling.Path))[1]
			}
			found := leftovers(target, []Disk{stranger, target, sibling})
			if len(found) != 1 || found[0].Name != want || len(found[0].Siblings) != 1 || found[0].Siblings[0].Path != sibling.Path {
				t.Errorf("found %+v, want %s with the sibling %s", found, want, sibling.Path)
			}

			before := content(t, target.Path)
			must(t, ErasePartitions(target.Path))
			if left := mdtest.Probe(t, target.Path, start, length) + run(t, "wipefs", "--no-act", target.Path); left != "" {
				t.Errorf("left on the disk: %s", left)
			}
			if !bytes.Equal(content(t, target.Path)[4*mib:7*mib], before[4*mib:7*mib]) {
				t.Error("more than the ends of the partition has changed")
			}
		})
	}
}

func TestAPartitionPastTheEndIsErasedAsFarAsItGoes(t *testing.T) {
	path := sparseFile(t, 3*mib, Extent{0, partitioned(t)[:gptHead]})
	must(t, ErasePartitions(path))
	if data := content(t, path); len(data) != 3*mib || !isZero(data) {
		t.Errorf("the disk has %d bytes, want %d zeros", len(data), 3*mib)
	}
}

// The numbers in a label come from whatever was on the disk.
func probeSafely(t *testing.T, data []byte) {
	for _, g := range groupsOf(io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))) {
		if g.id == "" || strings.ContainsFunc(g.title, func(r rune) bool { return r < ' ' || r > '~' }) {
			t.Errorf("found %q", g)
		}
	}
}

var memberStarts = []string{mdMagic + "\x01\x00\x00\x00", "LABELONE" + strings.Repeat("\x00", 16) + "LVM2 001"}

func TestDamagedLabelsGiveOnlyPrintableNames(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		data := make([]byte, 512+random.IntN(2048))
		for range 20 {
			data[random.IntN(144)] = byte(random.Uint32())
		}
		copy(data, memberStarts[random.IntN(2)])
		probeSafely(t, data)
	}
}

func FuzzGroupsOf(f *testing.F) {
	for _, start := range memberStarts {
		f.Add(append([]byte(start), make([]byte, 1024)...))
	}
	f.Fuzz(probeSafely)
}
