//go:build e2e

package image

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/ingot/ingot/internal/installer/disk"
)

func loopDevice(t *testing.T, file string, options ...string) string {
	t.Helper()
	device := strings.TrimSpace(string(run(t, nil, "losetup", append(options, "--find", "--show", "--partscan", file)...)))
	t.Cleanup(func() { run(t, nil, "losetup", "--detach", device) })
	return device
}

func mounted(t *testing.T, kind, options string) string {
	dir := t.TempDir()
	must(t, unix.Mount(kind, dir, kind, 0, options))
	t.Cleanup(func() { must(t, unix.Unmount(dir, unix.MNT_DETACH)) })
	return dir
}

// kernelView lists the number, first sector and length of each partition.
func kernelView(t *testing.T, device string) string {
	var view []string
	dirs, _ := filepath.Glob("/sys/block/" + filepath.Base(device) + "/loop*p*")
	for _, dir := range dirs {
		for _, attribute := range []string{"partition", "start", "size"} {
			view = append(view, strings.TrimSpace(string(load(t, filepath.Join(dir, attribute)))))
		}
	}
	return strings.Join(view, " ")
}

func TestWriteToADevice(t *testing.T) {
	// A loop device on ramfs cannot zero a range by itself, as many disks cannot.
	for _, dir := range []string{t.TempDir(), mounted(t, "ramfs", "")} {
		for _, format := range []string{"gzip -1", "packed"} {
			file := filepath.Join(dir, format)
			must(t, os.WriteFile(file, usedDisk(t), 0o600))
			device := loopDevice(t, file)
			must(t, disk.Expose(disk.Disk{Path: device}, []disk.Partition{{Number: 7, Start: mib, Size: 9 * mib}}))
			encoded := encode(t, gptImage(t), format)

			wantError(t, install(t, serve(t, unsized(encoded[:len(encoded)-1])), device, WriteOptions{}), "truncated")
			wantUnbootable(t, file)
			if got := kernelView(t, device); got != "" {
				t.Errorf("after a failure the kernel shows %q", got)
			}

			must(t, os.WriteFile(device, usedDisk(t), 0o600))
			must(t, install(t, serve(t, content(encoded)), device, WriteOptions{Verify: true}))
			wantInstalled(t, file)
			if got, want := kernelView(t, device), "1 8192 14336 15 2048 6144"; got != want {
				t.Errorf("the kernel shows %q, want %q", got, want)
			}
		}
	}
}

func TestAFileThatCannotHaveHolesGetsZeros(t *testing.T) {
	file := filepath.Join(mounted(t, "ramfs", ""), "disk")
	must(t, os.WriteFile(file, usedDisk(t), 0o600))
	must(t, install(t, save(t, gptImage(t)), file, WriteOptions{}))
	wantInstalled(t, file)
}

func TestAFullFilesystemIsNotBlamedOnTheImage(t *testing.T) {
	dir := mounted(t, "tmpfs", "size=200k")
	for _, format := range []string{"raw", "qcow2"} {
		source := serve(t, content(encode(t, gptImage(t), format)))
		_, err := Pack(t.Context(), nil, source, dir+"/packed", nil)
		wantError(t, err, "no space left")
		wantError(t, install(t, source, dir+"/new", WriteOptions{ScratchDir: dir}), "no space left")
		if files, _ := os.ReadDir(dir); len(files) != 0 {
			t.Errorf("%s: %v is left behind", format, files)
		}
	}
}

func TestAFullCacheSaysSoAndKeepsNoDamagedEntry(t *testing.T) {
	small, large := mbrImage(noise(1, 512)), mbrImage(noise(2, 2*mib))
	// The room ends within the chunks, and within their copy behind the index.
	for _, size := range []string{"size=1m", "size=3m"} {
		for _, format := range []string{"gzip -1", "qcow2"} {
			dir := mounted(t, "tmpfs", size)
			c, source := NewCache(dir), serve(t, content(encode(t, large, format)))
			earlier := prepared(t, c, save(t, small))
			_, err := c.Prepare(t.Context(), nil, source, nil)
			wantError(t, err, "filled the disk of "+c.dir, "no space left")
			wantFiles(t, c, earlier)
			wantServed(t, c, earlier, small)

			must(t, unix.Mount("", dir, "", unix.MS_REMOUNT, "size=8m"))
			wantServed(t, c, prepared(t, c, source), large)
		}
	}
}

func TestAnImageMayEndWithinASector(t *testing.T) {
	for _, content := range [][]byte{noise(1, 5*mib+1), make([]byte, 5*mib+1)} {
		file, image := save(t, usedDisk(t)), mbrImage(content)
		must(t, install(t, save(t, image), loopDevice(t, file), WriteOptions{Verify: true}))
		if !bytes.HasPrefix(load(t, file), append(image, make([]byte, 511)...)) {
			t.Error("the disk does not start with the image and zeros")
		}
	}
}

func TestSectorsOf4096Bytes(t *testing.T) {
	source, file := save(t, noise(1, 8*mib)), save(t, usedDisk(t))
	run(t, nil, "sgdisk", "-n", "1:256:+4M", loopDevice(t, source, "--sector-size=4096"))
	wantError(t, install(t, source, loopDevice(t, file), WriteOptions{}), "sector size of 4096")
	wantUntouched(t, file, usedDisk(t))

	// The second image is made for sectors of 512 bytes, and is converted.
	device := loopDevice(t, file, "--sector-size=4096")
	for _, image := range []struct{ path, partition string }{{source, "4.0 MiB"}, {save(t, gptImage(t)), "7.0 MiB"}} {
		must(t, install(t, image.path, device, WriteOptions{Verify: true}))
		report := run(t, nil, "sgdisk", "-v", "-p", device)
		if !bytes.Contains(report, []byte("No problems found")) || !bytes.Contains(report, []byte(image.partition)) {
			t.Errorf("want a sound table with a partition of %s, and sgdisk says:\n%s", image.partition, report)
		}
	}
}

// This is the agent's order of work.
func TestSeedBeforeTheTableAndRefuseADiskInUse(t *testing.T) {
	root, source := t.TempDir(), save(t, gptImage(t))
	must(t, errors.Join(os.Mkdir(root+"/etc", 0o755), os.WriteFile(root+"/etc/fstab", nil, 0o600)))
	run(t, nil, "mke2fs", "-qF", "-t", "ext4", "-E", fmt.Sprint("offset=", 4*mib), "-d", root, source, "7M")
	file, dir := save(t, usedDisk(t)), t.TempDir()
	device := loopDevice(t, file)

	pending, err := Write(t.Context(), source, device, WriteOptions{Progress: func(_, _ int64) {
		wantError(t, install(t, source, device, WriteOptions{}), "in use")
	}})
	must(t, err)
	defer pending.Close()
	_, unmount, err := disk.MountRoot(disk.Disk{Path: device}, pending.Partitions, dir)
	must(t, err)
	wantError(t, install(t, source, device, WriteOptions{}), "is mounted or in use")
	must(t, errors.Join(os.WriteFile(dir+"/seed", []byte("planted"), 0o600), unmount()))
	wantUnbootable(t, file)
	must(t, pending.Commit())

	before := load(t, file)
	wantError(t, install(t, source, device+"p1", WriteOptions{}), "is a partition")
	wantError(t, install(t, source, loopDevice(t, file, "--read-only"), WriteOptions{}), "read-only")
	wantUntouched(t, file, before)
	partition := fmt.Sprint(file, "?offset=", 4*mib)
	run(t, nil, "e2fsck", "-fn", partition)
	if got := run(t, nil, "debugfs", "-R", "cat seed", partition); string(got) != "planted" {
		t.Errorf("debugfs reads the seed as %q", got)
	}
}
