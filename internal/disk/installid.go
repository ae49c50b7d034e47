package disk

import (
	"bytes"
	"errors"
	"io"
	"os"
)

// An install's id lies in the last block before the first partition, within the
// first MiB. No filesystem grows over it there, and any OS can have one.
const (
	installIDPrefix = "Ingot install, format 1: "
	installIDBlock  = 4096
	// tableEnd is past a GPT's entries, whatever the size of its sectors.
	tableEnd = 32 << 10
)

// ErrNoRoomForID means that an image uses the place of the install's id.
var ErrNoRoomForID = errors.New("the image leaves no room before its first partition for the install's id")

func installIDOffset(partitions []Partition) int64 {
	end := int64(TableHeadSize)
	for _, p := range partitions {
		end = min(end, p.Start)
	}
	return end/installIDBlock*installIDBlock - installIDBlock
}

// WriteInstallID marks the disk at path, which has these partitions, as holding a finished install.
func WriteInstallID(path string, partitions []Partition, id string) error {
	offset, block := installIDOffset(partitions), make([]byte, installIDBlock)
	if offset < tableEnd {
		return ErrNoRoomForID
	}
	device, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer device.Close()
	if _, err := device.ReadAt(block, offset); err != nil {
		return err
	}
	// An image that was taken from an installed disk brings that disk's id.
	if !isZero(block) && !bytes.HasPrefix(block, []byte(installIDPrefix)) {
		return ErrNoRoomForID
	}
	clear(block)
	copy(block, installIDPrefix+id)
	_, err = device.WriteAt(block, offset)
	return errors.Join(err, device.Sync())
}

// ReadInstallID returns the id of the finished install on the disk at path, or "".
func ReadInstallID(path string) (string, error) {
	device, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer device.Close()
	head, err := io.ReadAll(io.LimitReader(device, TableHeadSize))
	// A damaged table may have a good backup, so only a missing one makes the disk unfinished.
	if _, tableErr := ReadTable(head); err != nil || errors.Is(tableErr, ErrNoTable) {
		return "", err
	}
	for offset := tableEnd; offset+installIDBlock <= len(head); offset += installIDBlock {
		if id, found := bytes.CutPrefix(head[offset:offset+installIDBlock], []byte(installIDPrefix)); found {
			return clean(id), nil
		}
	}
	return "", nil
}

// Fixed returns the disks that "auto" chooses among.
func Fixed() []Disk { return matching(list("/"), Target{}) }
