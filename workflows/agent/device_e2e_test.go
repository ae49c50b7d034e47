//go:build e2e

package agent

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ingot/ingot/internal/image/supply"
	"github.com/ingot/ingot/internal/installer/disk"
	"github.com/ingot/ingot/internal/lab/layouttest"
	"github.com/ingot/ingot/workflows/internal/protocol"
)

// attach returns a loop device for a file, which the agent can see.
func attach(t *testing.T, file string) (device string) {
	device = strings.TrimSpace(layouttest.Run(t, "", "losetup", "--find", "--show", "--partscan", file))
	name := filepath.Base(device)
	link := filepath.Join(sysBlock, name)
	must(t, os.Symlink("/sys/devices/virtual/block/"+name, link))
	t.Cleanup(func() {
		must(t, os.Remove(link))
		layouttest.Run(t, "", "losetup", "--detach", device)
	})
	return device
}

// splitDisk returns a loop device with /boot on partition 1, the root on 2, and nothing on 3.
func splitDisk(t *testing.T) (device, file string) {
	const size = 8 << 20
	cmd := exec.Command("sh", "-euc", `mkdir -p boot/grub root/etc; touch root/etc/os-release
		printf K > boot/vmlinuz; printf M > boot/microcode; printf INIT > boot/initrd
		printf 'menuentry a {\nlinux /vmlinuz ro\ninitrd /microcode /initrd\n}\n' > boot/grub/grub.cfg
		truncate -s 32M disk; mke2fs -qF -t ext4 -d boot -E offset=8388608 disk 8M; mke2fs -qF -t ext4 -d root -E offset=16777216 disk 8M`)
	cmd.Dir = t.TempDir()
	if err := cmd.Run(); err != nil {
		t.Fatal(err)
	}
	device = attach(t, filepath.Join(cmd.Dir, "disk"))
	var partitions []disk.Partition
	for number := 1; number <= 3; number++ {
		partitions = append(partitions, disk.Partition{Number: number, Start: int64(number) * size, Size: size})
	}
	if err := disk.Expose(disk.Disk{Path: device}, partitions); err != nil {
		t.Fatal(err)
	}
	return device, filepath.Join(cmd.Dir, "disk")
}

func TestAWrongPartitionIsAnsweredWithTheRightOne(t *testing.T) {
	device, file := splitDisk(t)
	write := func(number int) protocol.Result {
		return actionsOn(t, &loadingHost{}, http.NotFoundHandler()).run(t.Context(), protocol.Action{Image: "writefile", Environment: map[string]string{
			"DEST_DISK": fmt.Sprint(device, "p", number), "FS_TYPE": "ext4", "DEST_PATH": "/etc/a/b", "UID": "12", "GID": "34", "MODE": "0640", "DIRMODE": "0750",
		}})
	}
	for number, want := range map[int]string{1: "has no /etc", 3: "cannot be mounted as ext4", 12: "has no partition 12"} {
		wantFailure(t, write(number), want, "1: "+device+"p1, 8.4 MB, ext4\n", "holds the root filesystem: for that, name partition 2")
	}
	if result := write(2); result.Failed {
		t.Fatal(result.Message)
	}
	listing, err := exec.Command("debugfs", "-R", "ls -p /etc/a", file+"?offset=16777216").Output()
	if !strings.Contains(string(listing), "/040750/12/34/./") || !strings.Contains(string(listing), "/100640/12/34/b/") {
		t.Errorf("debugfs lists %s, %v", listing, err)
	}
}

func TestKexecFindsASeparateBootAndChangesNothing(t *testing.T) {
	device, file := splitDisk(t)
	before, beforeErr := os.ReadFile(file)
	kexec := func(env map[string]string) (protocol.Result, string) {
		host := &loadingHost{}
		env["BLOCK_DEVICE"], env["FS_TYPE"] = device+"p2", "ext4"
		a := actionsOn(t, host, http.NotFoundHandler())
		result := a.run(t.Context(), protocol.Action{Image: "kexec", Environment: env})
		if result.Failed != (a.leave == nil) {
			t.Errorf("%+v, and the machine leaves: %t", result, a.leave != nil)
		}
		return result, host.loaded
	}
	for want, env := range map[string]map[string]string{
		"KM\x00\x00\x00INITro": {},
		"KINITquiet":           {"KERNEL_PATH": "/boot/vmlinuz", "INITRD_PATH": "/boot/initrd", "CMD_LINE": "quiet"},
	} {
		if result, loaded := kexec(env); loaded != want {
			t.Errorf("got %q and %+v, want %q", loaded, result, want)
		}
	}
	result, _ := kexec(map[string]string{"GRUBCFG_PATH": "other.cfg"})
	wantFailure(t, result, "the disk has no other.cfg", "KERNEL_PATH")

	after, afterErr := os.ReadFile(file)
	mounts, mountsErr := os.ReadFile("/proc/self/mounts")
	if err := errors.Join(beforeErr, afterErr, mountsErr); err != nil || string(before) != string(after) || strings.Contains(string(mounts), device+"p") {
		t.Errorf("the disk has changed or is still mounted: %v", err)
	}
}

func TestAnImageThatIsTooLargeIsRefusedAndRemoved(t *testing.T) {
	dir := t.TempDir()
	pack := exec.Command("sh", "-euc", "truncate -s 2M large; tar -czf image large; mkdir tmp")
	pack.Dir = dir
	runErr := pack.Run()
	archive, readErr := os.ReadFile(filepath.Join(dir, "image"))
	if err := errors.Join(runErr, readErr); err != nil {
		t.Fatal(err)
	}
	files := httptest.NewServer(http.FileServer(http.Dir(dir)))
	defer files.Close()
	digest := sha256.Sum256(archive)
	a := actionsOn(t, nil, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(supply.File{URL: files.URL + "/image", Size: int64(len(archive)), Chunks: [][]byte{digest[:]}})
	}))
	t.Setenv("TMPDIR", filepath.Join(dir, "tmp"))
	_, _, err := (&step{actions: a, action: protocol.Action{Image: "big:v1"}}).fetchContainer(t.Context(), 1<<20)
	if err == nil || !strings.Contains(err.Error(), "big:v1 does not fit into the 1.0 MiB of memory") {
		t.Errorf("got %v", err)
	}
	if left, err := os.ReadDir(os.TempDir()); len(left) > 0 || err != nil {
		t.Errorf("%v is left, %v", left, err)
	}
}
