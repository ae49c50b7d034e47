//go:build e2e

package e2e

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// seededDisk returns a disk that holds the node image, with a seed of the test's own.
func seededDisk(t *testing.T, userData, network string) string {
	dir := t.TempDir()
	disk := filepath.Join(dir, "disk")
	mustRun(t, exec.Command("zstd", "-dq", "--sparse", nodeImage(t), "-o", disk))
	script := "mkdir /var/lib/cloud\nmkdir /var/lib/cloud/seed\nmkdir /var/lib/cloud/seed/nocloud\ncd /var/lib/cloud/seed/nocloud\n"
	for name, text := range map[string]string{"meta-data": "instance-id: guest\n", "user-data": userData, "network-config": network} {
		writeFile(t, filepath.Join(dir, name), text)
		script += fmt.Sprintf("write %s %s\n", filepath.Join(dir, name), name)
	}
	seed := exec.Command("debugfs", "-w", "-f", "-", rootOf(t, disk))
	seed.Stdin = strings.NewReader(script)
	wantAll(t, mustRun(t, seed), "Allocated inode")
	return disk
}

// rootOf returns debugfs's name for the root filesystem of a disk that holds the node image.
func rootOf(t testing.TB, disk string) string {
	const sectorSize = 512
	start := mustRun(t, exec.Command("sh", "-c", `partx -g -o START "$0" | sort -n | tail -n 1`, disk))
	return fmt.Sprint(disk, "?offset=", sectorSize*orFatal(strconv.Atoi(strings.TrimSpace(start)))(t))
}
