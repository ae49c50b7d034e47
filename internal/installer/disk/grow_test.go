package disk

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestAGrownGPTIsValidOnItsDisk(t *testing.T) {
	path := sparseFile(t, 16*mib)
	run(t, "sgdisk", "-n", "15:1M:+2M", "-n", "1:3M:+4M", "-A", "1:set:60", path)
	table, err := ReadTable([]byte(run(t, "head", "-c", "1M", path)))
	must(t, err)
	if table.Grow(15, 64*mib) != table || table.Grow(2, 64*mib) != table {
		t.Error("a partition that is not the last has grown")
	}
	random := rand.New(rand.NewPCG(5, 6))
	for _, size := range []int64{16 * mib, 17*mib + 512*random.Int64N(1<<20), 3 << 40} {
		grown := table.Grow(1, size)
		extents := slices.Concat(grown.PrimaryEntries(), grown.Extents(size))
		disk := sparseFile(t, size, extents...)
		report := run(t, "sgdisk", "--verify", "--info=1", disk)
		if !strings.Contains(report, "No problems found") || !strings.Contains(report, "flags: 1000000000000000") || strings.Contains(report, "Warning") {
			t.Errorf("on %d bytes, sgdisk reports:\n%s", size, report)
		}
		read, err := ReadTable([]byte(run(t, "head", "-c", "1M", disk)))
		must(t, err)
		if root := read.Partitions[0]; !slices.Equal(read.Partitions, grown.Partitions) || root.Start != 3*mib || root.Start+root.Size < size-2*mib {
			t.Errorf("on %d bytes, got %v, and Grow says %v", size, read.Partitions, grown.Partitions)
		}
		if grown.Grow(1, size) != grown || table.Partitions[0].Size != 4*mib {
			t.Error("growing has changed the first table, or is not complete")
		}
	}
}

func TestAnMBRGrowsAsFarAsItCan(t *testing.T) {
	table, err := ReadTable(mbrWith([3]uint32{0x83, 2048, 2048}))
	must(t, err)
	for size, end := range map[int64]int64{64*mib + 512: 64 * mib, 3 << 40: 2<<40 - mib} {
		read, err := ReadTable(table.Grow(1, size).Extents(size)[0].Data)
		must(t, err)
		if want := (Partition{Number: 1, Start: mib, Size: end - mib}); read.Partitions[0] != want {
			t.Errorf("on %d bytes, got %v, want %v", size, read.Partitions[0], want)
		}
	}
	table, err = ReadTable(mbrWith([3]uint32{0x83, 2048, 2048}, [3]uint32{0x05, 4096, 2048}))
	must(t, err)
	if table.Grow(1, 64*mib) != table {
		t.Error("the root has grown over an extended partition")
	}
}
