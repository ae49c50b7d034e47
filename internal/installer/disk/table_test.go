package disk

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const (
	mib       = 1 << 20
	linuxType = "0fc63daf-8483-4772-8e79-3d69d8477de4"
	// gptHead is the MBR, the header and 128 entries.
	gptHead = 34 * 512
)

func run(t testing.TB, name string, args ...string) string {
	t.Helper()
	output, err := exec.Command(name, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s %v: %v\n%s", name, args, err, output)
	}
	return string(output)
}

func sparseFile(t testing.TB, size int64, extents ...Extent) string {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "disk"))
	must(t, err)
	defer file.Close()
	must(t, file.Truncate(size))
	for _, extent := range extents {
		_, err := file.WriteAt(extent.Data, extent.Offset)
		must(t, err)
	}
	return file.Name()
}

// partitioned returns a disk of 8 MiB as sgdisk makes it.
func partitioned(t testing.TB, more ...string) []byte {
	t.Helper()
	path := sparseFile(t, 8*mib, Extent{0, []byte("boot code")})
	run(t, "sgdisk", slices.Concat([]string{"-n", "15:2048:+1M", "-t", "15:ef00", "-n", "1:4096:+4M", "-A", "1:set:56", "-c", "1:root"}, more, []string{path})...)
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

func TestGPTMovesToTheEndOfAnyDisk(t *testing.T) {
	t.Parallel()
	for name, more := range map[string][]string{"plain": nil, "hybrid MBR": {"-h", "15"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			image := partitioned(t, more...)
			table, err := ReadTable(image)
			must(t, err)
			want := []Partition{{1, 2 * mib, 4 * mib, linuxType}, {15, mib, mib, "c12a7328-f81f-11d2-ba4b-00a0c93ec93b"}}
			if !slices.Equal(table.Partitions, want) || table.DiskSize != 8*mib || table.SectorSize != 512 {
				t.Fatalf("got %v on %d bytes, want %v on 8 MiB", table.Partitions, table.DiskSize, want)
			}
			for _, extent := range table.Extents(table.DiskSize) {
				if !bytes.HasPrefix(image[extent.Offset:], extent.Data) {
					t.Errorf("on a disk of the image's size, the bytes at %d are not the image's", extent.Offset)
				}
			}
			// The last is more than an MBR can count.
			for _, size := range []int64{8*mib + 512, 100 * mib, 3 << 40} {
				extents := table.Extents(size)
				path := sparseFile(t, size, append([]Extent{{0, image[:gptHead]}}, extents...)...)
				report := run(t, "sgdisk", "-v", "-i", "1", path)
				if !strings.Contains(report, "No problems found") || !strings.Contains(report, "flags: 0100000000000000") || strings.Contains(report, "Warning") {
					t.Errorf("on %d bytes, sgdisk says:\n%s", size, report)
				}
				mbr := extents[1].Data[:512]
				sectors := int64(binary.LittleEndian.Uint32(mbr[458:]))
				if !bytes.Equal(mbr[:446], image[:446]) || more == nil && sectors != min(size/512-1, 1<<32-1) || more != nil && !bytes.Equal(mbr, image[:512]) {
					t.Errorf("on %d bytes, the MBR is %x...%x", size, mbr[:16], mbr[446:])
				}
			}
		})
	}
}

// mbrWith takes the type, first sector and length of each entry.
func mbrWith(entries ...[3]uint32) []byte {
	mbr := make([]byte, 512)
	for i, entry := range entries {
		mbr[450+16*i] = byte(entry[0])
		binary.LittleEndian.PutUint32(mbr[454+16*i:], entry[1])
		binary.LittleEndian.PutUint32(mbr[458+16*i:], entry[2])
	}
	copy(mbr[510:], "\x55\xaa")
	return mbr
}

func TestMBR(t *testing.T) {
	table, err := ReadTable(mbrWith([3]uint32{}, [3]uint32{0x83, 2048, 4096}, [3]uint32{0x05, 8192, 2048}))
	must(t, err)
	if want := []Partition{{2, mib, 2 * mib, ""}}; !slices.Equal(table.Partitions, want) || table.DiskSize != 5*mib {
		t.Errorf("got %v on %d bytes, want %v on 5 MiB", table.Partitions, table.DiskSize, want)
	}
}

// reseal mends both checksums, so that a change gets as far as the other checks.
func reseal(head []byte) []byte {
	if len(head) >= gptHead {
		binary.LittleEndian.PutUint32(head[512+88:], crc32.ChecksumIEEE(head[1024:gptHead]))
		clear(head[512+16:][:4])
		binary.LittleEndian.PutUint32(head[512+16:], crc32.ChecksumIEEE(head[512:][:92]))
	}
	return head
}

func TestDamagedTables(t *testing.T) {
	t.Parallel()
	good := partitioned(t)[:gptHead]
	with := func(offset int, value uint32) []byte {
		head := bytes.Clone(good)
		binary.LittleEndian.PutUint32(head[offset:], value)
		return head
	}
	for _, test := range []struct {
		head []byte
		want string
	}{
		{nil, "no partition table"},
		{mbrWith(), "no partition table"},
		{append(bytes.Repeat([]byte{0xeb}, 510), 0x55, 0xaa), "no partition table"},
		{mbrWith([3]uint32{0x83, 2048, 4096}, [3]uint32{0x83, 6143, 1}), "1 and 2 overlap"},
		{good[:512], "header is missing"},
		{good[:2048], "entries are not within"},
		{with(512+12, 513), "claims to have 513"},
		{with(512+56, 1), "header's checksum"},
		{with(1024+56, 1), "entries' checksum"},
		{reseal(with(512+32, 3)), "backup header cannot be"},
		{reseal(with(512+80, 1<<32-1)), "entries are not within"},
		{reseal(with(1024+32, 33)), "not between the two tables"},
		{reseal(with(1024+40, 16351)), "not between the two tables"},
		{reseal(with(1024+32, 4095)), "1 and 15 overlap"},
	} {
		_, err := ReadTable(test.head)
		wantError(t, err, test.want)
	}

	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		checkTable(t, reseal(with(446+random.IntN(700), random.Uint32()>>random.IntN(32))))
	}
}

func FuzzReadTable(f *testing.F) {
	f.Add(partitioned(f)[:gptHead])
	f.Add(mbrWith([3]uint32{0x83, 2048, 4096}))
	f.Fuzz(func(t *testing.T, head []byte) {
		checkTable(t, head)
		checkTable(t, reseal(bytes.Clone(head)))
	})
}

// checkTable fails if an accepted table would be written outside the disk or
// over a partition, or would then be read differently.
func checkTable(t *testing.T, head []byte) {
	table, err := ReadTable(head)
	if err != nil {
		return
	}
	for _, size := range []int64{table.DiskSize, table.DiskSize + mib} {
		written := bytes.Clone(head)
		for _, extent := range table.Extents(size) {
			end := extent.Offset + int64(len(extent.Data))
			for _, p := range table.Partitions {
				if extent.Offset < 0 || end > size || p.Size <= 0 || p.Start+p.Size > size || p.Start < end && extent.Offset < p.Start+p.Size {
					t.Fatalf("on %d bytes, the table takes %d to %d and has %v", size, extent.Offset, end, p)
				}
			}
			if extent.Offset == 0 {
				copy(written, extent.Data)
			}
		}
		if again, err := ReadTable(written); err != nil || !slices.Equal(again.Partitions, table.Partitions) {
			t.Fatalf("on %d bytes, %v is read back as %v, %v", size, table.Partitions, again, err)
		}
	}
}
