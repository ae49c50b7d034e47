package image

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

func TestReadFileFromTheRoot(t *testing.T) {
	t.Parallel()
	boot, root := t.TempDir(), t.TempDir()
	files := map[string][]byte{"/etc/kubernetes-version": []byte("v1.34.3\n"), "/etc/long": noise(1, 200_001), "/etc/empty": {}}
	// Enough to take the folder beyond one block.
	for i := range 200 {
		files[fmt.Sprint("/etc/a-file-with-a-long-name-", i)] = []byte(fmt.Sprint(i))
	}
	must(t, errors.Join(os.Mkdir(root+"/etc", 0o755), os.Mkdir(boot+"/etc", 0o755),
		os.WriteFile(boot+"/etc/kubernetes-version", []byte("decoy"), 0o600), os.WriteFile(root+"/etc/huge", noise(2, mib+1), 0o600),
		os.Symlink("../usr/lib/os-release", root+"/etc/os-release"), os.Symlink("loop", root+"/etc/loop")))
	for name, data := range files {
		must(t, os.WriteFile(filepath.Join(root, name), data, 0o600))
	}
	path := save(t, make([]byte, 20*mib))
	run(t, nil, "sgdisk", "-n", "1:2048:+10M", "-n", "2:0:+8M", path)
	run(t, nil, "mke2fs", "-qF", "-t", "ext4", "-E", fmt.Sprint("offset=", mib), "-d", boot, path, "10M")
	run(t, nil, "mke2fs", "-qF", "-t", "ext4", "-b", "4096", "-E", fmt.Sprint("offset=", 11*mib), "-d", root, path, "8M")
	// A system that has run has its large folders indexed.
	run(t, nil, "e2fsck", "-fyD", fmt.Sprint(path, "?offset=", 11*mib))

	c := NewCache(t.TempDir())
	packed := prepared(t, c, path)
	for _, name := range []string{"/etc/kubernetes-version", "/etc/long", "/etc/empty", "/etc/a-file-with-a-long-name-199"} {
		if got, err := c.ReadFile(packed, name); err != nil || !bytes.Equal(got, files[name]) {
			t.Errorf("%s: got %.20q, %v; want %.20q", name, got, err, files[name])
		}
	}
	for name, missing := range map[string]bool{"/etc/none": true, "/none/none": true, "/etc/huge": false, "/etc/loop": false, "/etc": false} {
		if _, err := c.ReadFile(packed, name); err == nil || errors.Is(err, fs.ErrNotExist) != missing {
			t.Errorf("%s: got %v, want an error for which fs.ErrNotExist is %t", name, err, missing)
		}
	}
	if _, err := c.ReadFile(prepared(t, c, save(t, gptImage(t))), "/etc/long"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("with no filesystem: got %v, want fs.ErrNotExist", err)
	}
	scribble(t, path, 11*mib+4096+8)
	if _, err := c.ReadFile(prepared(t, c, path), "/etc/long"); err == nil || errors.Is(err, fs.ErrNotExist) {
		t.Errorf("with a damaged filesystem: got %v, want the damage named", err)
	}
}
