package disk

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

func TestATableIsConvertedForLargerSectors(t *testing.T) {
	for name, c := range map[string]struct {
		script string
		// want are fdisk's starts, ends and types in sectors of 4096 bytes, or a part of the error.
		want []string
	}{
		"a cloud image, whose root ends at no whole sector": {
			"label: gpt\nfirst-lba: 34\nstart=34,size=2014,type=" + biosBootType + "\nstart=2048,size=8192,type=U\nstart=10240,size=120799\n",
			[]string{"6 255 BIOS boot", "256 1279 EFI System", "1280 16378 Linux filesystem"},
		},
		"an MBR":                    {"start=2048,size=8192,type=ef\nstart=10240\n", []string{"256 1279 EFI System", "1280 16383 Linux filesystem"}},
		"a partition at sector 63":  {"start=63\n", []string{"partition 1 starts at byte 32256"}},
		"an MBR with logical parts": {"start=2048,size=8192\nstart=10240,type=5\n", []string{"extended partition"}},
	} {
		t.Run(name, func(t *testing.T) {
			const imageSize, diskSize = 64 << 20, 128 << 20
			image, device := filepath.Join(t.TempDir(), "image"), filepath.Join(t.TempDir(), "disk")
			partition := exec.Command("sh", "-c", `truncate -s "$1" "$0" && sfdisk "$0"`, image, strconv.Itoa(imageSize))
			partition.Stdin = strings.NewReader(c.script)
			if output, err := partition.CombinedOutput(); err != nil {
				t.Fatalf("%v: %s", err, output)
			}
			table, err := TableOf(image)
			if err == nil {
				table, err = table.For(4096)
			}
			if err != nil {
				if !strings.Contains(err.Error(), c.want[0]) {
					t.Errorf("got %v, want %s", err, c.want)
				}
				return
			}
			content := make([]byte, diskSize)
			for _, extent := range append(table.PrimaryEntries(), table.Extents(diskSize)...) {
				copy(content[extent.Offset:], extent.Data)
			}
			if err := os.WriteFile(device, content, 0o644); err != nil {
				t.Fatal(err)
			}
			output, err := exec.Command("fdisk", "-b", "4096", "-l", "-o", "Start,End,Type", device).CombinedOutput()
			got := strings.Join(strings.Fields(string(output)), " ")
			if err != nil || !strings.HasSuffix(got, "Type "+strings.Join(c.want, " ")) || !strings.HasPrefix(got, "Disk ") {
				t.Errorf("got %v, %s, want %s", err, got, c.want)
			}
		})
	}
}
