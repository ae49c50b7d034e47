package localstorage

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
)

// A volume is an entry of Folder. One of an earlier release is a plain folder. Any other is a link into a filesystem of its
// own, which is a file in the store. While that is not mounted the link leads nowhere, so its pod waits and writes nothing.
const (
	// Folder holds a node's volumes.
	Folder = "/var/lib/ingot-volumes"
	// Sizes, in Folder, has each volume's bytes as text. With it the service orders a volume, and a restored one gets its limit back.
	Sizes = ".sizes"
	// OnVolumeDisk, in Folder, has an empty file for each volume that would outlive the system disk.
	OnVolumeDisk = ".on-volume-disk"
	// faultFolder, in Folder, says why a volume is not as it was ordered.
	faultFolder = ".faults"

	// store is on the root filesystem, unless the volume disk is mounted there.
	store       = "/var/lib/ingot-volume-files"
	fileSuffix  = ".ext4"
	mountFolder = "/run/ingot-volumes"
	// dataFolder keeps lost+found from pods, since some databases want an empty folder.
	dataFolder = "data"
)

var isVolumeName = regexp.MustCompile(`^pvc-[0-9a-f-]{36}$`).MatchString

// note replaces the text about a volume in one of Folder's own folders, so that no reader sees a part of it.
func note(root, folder, name, text string) error {
	path := filepath.Join(root, Folder, folder, name)
	if old, err := os.ReadFile(path); err == nil && string(old) == text {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".new")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.WriteString(text)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return rename(draft.Name(), path)
}

// rename lasts through a power cut.
func rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	folder, err := os.Open(filepath.Dir(to))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}
