package disk

import (
	"bytes"
	"errors"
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

// gapEnd returns where the whole blocks before the first partition end.
func gapEnd(partitions []Partition) int {
	end := int64(TableHeadSize)
	for _, p := range partitions {
		end = min(end, p.Start)
	}
	return int(end / installIDBlock * installIDBlock)
}

// installIDs returns the offsets of the blocks of head that hold an id.
func installIDs(head []byte) []int {
	var offsets []int
	for offset := tableEnd; offset+installIDBlock <= len(head); offset += installIDBlock {
		if bytes.HasPrefix(head[offset:], []byte(installIDPrefix)) {
			offsets = append(offsets, offset)
		}
	}
	return offsets
}

// changeGap lets change edit the bytes before the first partition, with any id
// taken out of them, and stores the blocks that then differ.
func changeGap(path string, partitions []Partition, change func(gap []byte) error) error {
	device, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer device.Close()
	old := make([]byte, gapEnd(partitions))
	if _, err := device.ReadAt(old, 0); err != nil {
		return err
	}
	gap := bytes.Clone(old)
	for _, offset := range installIDs(gap) {
		clear(gap[offset:][:installIDBlock])
	}
	if err := change(gap); err != nil {
		return err
	}
	for offset := 0; offset < len(gap); offset += installIDBlock {
		if block := gap[offset:][:installIDBlock]; !bytes.HasPrefix(old[offset:], block) {
			if _, err := device.WriteAt(block, int64(offset)); err != nil {
				return err
			}
		}
	}
	return device.Sync()
}

// ClearInstallID removes the id that an image brings if it was taken from an installed disk.
func ClearInstallID(path string, partitions []Partition) error {
	return changeGap(path, partitions, func([]byte) error { return nil })
}

// WriteInstallID marks the disk at path, which has these partitions, as holding a finished install.
func WriteInstallID(path string, partitions []Partition, id string) error {
	return changeGap(path, partitions, func(gap []byte) error {
		offset := len(gap) - installIDBlock
		// Zeros right after data may belong to it, as a moved GPT's unused entries do.
		if offset < tableEnd || !isZero(gap[max(offset-tableEnd, tableEnd):]) {
			return ErrNoRoomForID
		}
		copy(gap[offset:], installIDPrefix+id)
		return nil
	})
}

// ReadInstallID returns the id of the finished install on the disk at path, or "".
func ReadInstallID(path string) (string, error) {
	head, err := readHead(path)
	if err != nil {
		return "", err
	}
	// A damaged table may have a good backup, so only a missing one makes the disk unfinished.
	switch table, err := ReadTable(head); {
	case errors.Is(err, ErrNoTable):
		return "", nil
	case err == nil:
		head = head[:min(len(head), gapEnd(table.Partitions))]
	}
	if offsets := installIDs(head); len(offsets) > 0 {
		return clean(head[offsets[0]:][len(installIDPrefix):installIDBlock]), nil
	}
	return "", nil
}
