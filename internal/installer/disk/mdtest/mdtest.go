// Package mdtest writes the superblocks of Linux's software RAID for tests, since
// mdadm makes an array only with the kernel's help.
package mdtest

import (
	"crypto/sha256"
	"encoding/binary"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
)

const magic = 0xa92b4efc

// Mark makes size bytes at start in a file a member of the mirror called name.
// The format is "0.90", "1.0", "1.1" or "1.2".
func Mark(t testing.TB, path string, start, size int64, format, name string) {
	t.Helper()
	id := sha256.Sum256([]byte(name))
	super := make([]byte, 4096)
	put := func(offset int, value int64) { binary.LittleEndian.PutUint32(super[offset:], uint32(value)) }
	put(0, magic)
	offset := map[string]int64{"0.90": size&^0xffff - 0x10000, "1.0": (size - 8192) &^ 4095, "1.1": 0, "1.2": 4096}[format]
	if format == "0.90" {
		put(8, 90)
		copy(super[20:24], id[:])
		put(28, 1) // the level
		put(32, offset>>10)
		put(36, 2) // members, and how many there should be
		put(40, 2)
		copy(super[52:64], id[4:])
		put(152, checksum(super))
	} else {
		put(4, 1)
		copy(super[16:32], id[:])
		copy(super[32:64], name)
		put(72, 1) // the level
		put(92, 2) // members
		put(144, offset/512)
		put(216, checksum(super[:256]))
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if _, err := file.WriteAt(super, start+offset); err != nil {
		t.Fatal(err)
	}
	if found := Probe(t, path, start, size); !strings.Contains(found, "linux_raid_member") || !strings.Contains(found, "VERSION="+format) {
		t.Fatalf("blkid takes a superblock of format %s for %q", format, found)
	}
}

func checksum(data []byte) int64 {
	var sum int64
	for ; len(data) > 0; data = data[4:] {
		sum += int64(binary.LittleEndian.Uint32(data))
	}
	return sum&0xffffffff + sum>>32
}

// Probe returns what blkid finds in size bytes at start in a file.
func Probe(t testing.TB, path string, start, size int64) string {
	t.Helper()
	const foundNothing = 2
	blkid := exec.Command("blkid", "-p", "-o", "export", "-O", strconv.FormatInt(start, 10), "-S", strconv.FormatInt(size, 10), path)
	output, err := blkid.CombinedOutput()
	if err != nil && blkid.ProcessState.ExitCode() != foundNothing {
		t.Fatalf("%s: %v\n%s", blkid, err, output)
	}
	return string(output)
}
