package layouttest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// CheckGrown fails unless the disk of size bytes has a sound table, and a sound
// root that reaches its end. The root's files must hold these texts. It needs
// loop devices.
func (l Layout) CheckGrown(t testing.TB, disk string, size int64, files map[string]string) {
	t.Helper()
	if report := Run(t, "", "sfdisk", "--verify", disk); !strings.Contains(report, "No errors detected") || strings.Contains(report, "GPT") {
		t.Errorf("%s: sfdisk reports:\n%s", l.Name, report)
	}
	var start, sectors int64
	_, err := fmt.Sscan(Run(t, "", "partx", "--noheadings", "--output=START,SECTORS", fmt.Sprint("--nr=", l.Root), disk), &start, &sectors)
	must(t, err)
	if end := (start + sectors) * 512; end < size-1<<20 {
		t.Fatalf("%s: the root ends at %d, on a disk of %d bytes", l.Name, end, size)
	}
	root := strings.TrimSpace(Run(t, "", "losetup", "--find", "--show", fmt.Sprint("--offset=", start*512), fmt.Sprint("--sizelimit=", sectors*512), disk))
	defer Run(t, "", "losetup", "--detach", root)
	if l.RootFilesystem() == "xfs" {
		Run(t, "", "xfs_repair", "-n", root)
	} else {
		Run(t, "", "e2fsck", "-fn", root)
	}
	dir := t.TempDir()
	Run(t, "", "mount", "-r", root, dir)
	defer Run(t, "", "umount", dir)
	var stat syscall.Statfs_t
	must(t, syscall.Statfs(dir, &stat))
	if got := int64(stat.Blocks) * stat.Bsize; got < sectors*512*9/10 {
		t.Errorf("%s: the filesystem has %d bytes of %d", l.Name, got, sectors*512)
	}
	for name, want := range files {
		if got, err := os.ReadFile(filepath.Join(dir, name)); err != nil || !strings.Contains(string(got), want) {
			t.Errorf("%s: %s: got %q, %v, want %q", l.Name, name, got, err, want)
		}
	}
}
