package disk

import (
	"errors"
	"io"
	"io/fs"
	"os"
)

// TableOf reads the partition table of the disk at path.
func TableOf(path string) (*Table, error) {
	head, err := readHead(path)
	if err != nil {
		return nil, err
	}
	return ReadTable(head)
}

func readHead(path string) ([]byte, error) {
	device, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer device.Close()
	return io.ReadAll(io.LimitReader(device, TableHeadSize))
}

// InspectRoot lends look the filesystem that MountRoot would mount. No byte of the disk changes.
func InspectRoot(d Disk, partitions []Partition, look func(fs.FS) error) error {
	return inspect(look, func(dir string) error {
		_, _, _, err := findRoot(d, partitions, dir)
		return err
	})
}

// InspectESP is InspectRoot for the EFI system partition among partitions.
func InspectESP(d Disk, partitions []Partition, esp ESP, look func(fs.FS) error) error {
	return inspect(look, func(dir string) error {
		nodeOf, err := exposeNodes(d, partitions)
		if err != nil {
			return err
		}
		return mount(nodeOf(esp.Partition), dir, "vfat", readOnly)
	})
}

func inspect(look func(fs.FS) error, mountOn func(dir string) error) error {
	dir, err := os.MkdirTemp("", "inspect")
	if err != nil {
		return err
	}
	defer os.Remove(dir)
	if err := mountOn(dir); err != nil {
		return err
	}
	// os.Root keeps a link in the image from leading out of it.
	root, err := os.OpenRoot(dir)
	if err == nil {
		err = errors.Join(look(root.FS()), root.Close())
	}
	return errors.Join(err, unmountFolder(dir))
}
