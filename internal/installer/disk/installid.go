package disk

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"os"
	"slices"
	"strings"
)

// An install's id is WORKFLOW/TASK, where WORKFLOW is a UID.
//
// On a GPT the disk's own GUID is made from it. Every program that grows a partition keeps that GUID, whereas
// systemd-repart discards all space between partitions. An MBR has no such field, and Windows finds its loader by the
// GUID. Those two get the id as text in the last sector before the first partition, where repart never runs.
const (
	installIDPrefix = "Ingot install, format 1: "
	guidTag         = "Ingo"
	// The tag is followed by a digest of the Workflow, one of the task, and two random bytes.
	guidWorkflowEnd, guidTaskEnd = 12, 14

	gptDiskGUID = 56
	guidSize    = 16
)

// windowsTypes are the GPT types of Microsoft's reserved and data partitions.
var windowsTypes = []string{"e3c9e316-0b5c-4db8-817d-f92df00215ae", "ebd0a0a2-b9e5-4433-87c0-68b6b72699c7"}

// ErrNoRoomForID means that an image uses the place of the install's id.
var ErrNoRoomForID = errors.New("the image leaves no room before its first partition for the install's id")

// InstallID is what a disk shows of an install's id. It is enough to recognise the id, though not to spell it.
// The zero value is no install.
type InstallID struct {
	// digest starts the GUID of the install's disks. It ends early if only the Workflow is known.
	digest string
}

func installID(id string) InstallID {
	workflow, task, hasTask := strings.Cut(id, "/")
	workflowSum, taskSum := sha256.Sum256([]byte(workflow)), sha256.Sum256([]byte(task))
	guid := append([]byte(guidTag), workflowSum[:guidWorkflowEnd-len(guidTag)]...)
	// These bits make it a UUID of version 8, whose content is the maker's choice.
	guid[7] = guid[7]&0x0f | 0x80
	guid[8] = guid[8]&0x3f | 0x80
	if hasTask {
		guid = append(guid, taskSum[:guidTaskEnd-guidWorkflowEnd]...)
	}
	return InstallID{string(guid)}
}

// IsZero tells whether the disk shows no install.
func (i InstallID) IsZero() bool { return i.digest == "" }

// UnfinishedID returns the id that a Workflow's disk has from its image until the end of the task.
func UnfinishedID(workflow string) string { return workflow + "/unfinished" }

// IsFinished tells whether the disk shows an install that has come to its end.
func (i InstallID) IsFinished() bool {
	return !i.IsZero() && i.digest[guidWorkflowEnd:] != installID(UnfinishedID("")).digest[guidWorkflowEnd:]
}

// Is tells whether i is the install with that id. A Workflow's UID alone stands for any of its tasks.
func (i InstallID) Is(id string) bool {
	if i.IsZero() || id == "" {
		return false
	}
	other := installID(id).digest
	return strings.HasPrefix(other, i.digest) || strings.HasPrefix(i.digest, other)
}

// keepsIDInGUID tells whether the disk's GUID is free to be changed.
func (t *Table) keepsIDInGUID() bool {
	return t.header != nil && !slices.ContainsFunc(t.Partitions, func(p Partition) bool { return slices.Contains(windowsTypes, p.Type) })
}

func (t *Table) guid() []byte { return t.header[gptDiskGUID:][:guidSize] }

// withGUID returns a copy of t whose GUID has that start, and is random from there on.
func (t *Table) withGUID(start string) *Table {
	changed := *t
	changed.header = bytes.Clone(t.header)
	rand.Read(changed.guid())
	copy(changed.guid(), start)
	changed.header = sealed(changed.header)
	return &changed
}

// gap returns where the unused space before the first partition starts and ends, within the first MiB.
func (t *Table) gap() (start, end int) {
	start, end = mbrSize, TableHeadSize
	if t.header != nil {
		start = int(binary.LittleEndian.Uint64(t.header[gptEntriesLBA:]))*int(t.SectorSize) + len(t.entries)
	}
	for _, p := range t.Partitions {
		end = int(min(int64(end), p.Start))
	}
	return start, end
}

// textIDs returns the sectors of gap that hold an id.
func textIDs(gap []byte) (sectors [][]byte) {
	for sector := range slices.Chunk(gap, mbrSize) {
		if bytes.HasPrefix(sector, []byte(installIDPrefix)) {
			sectors = append(sectors, sector)
		}
	}
	return sectors
}

// Mark gives the disk at path, whose table is t, an install's id in place of any that it has. The empty id only takes
// that away, as an image needs which was taken from an installed disk. The caller must write the table that is returned.
func (t *Table) Mark(path, id string) (*Table, error) {
	text := id
	switch {
	case t.keepsIDInGUID() && id != "":
		t, text = t.withGUID(installID(id).digest), ""
	case t.header != nil && bytes.HasPrefix(t.guid(), []byte(guidTag)):
		t = t.withGUID("\x00")
	}
	return t, t.writeTextID(path, text)
}

// writeTextID stores only the sectors that change.
func (t *Table) writeTextID(path, id string) error {
	device, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer device.Close()
	start, end := t.gap()
	old := make([]byte, end-start)
	if _, err := device.ReadAt(old, int64(start)); err != nil {
		return err
	}
	gap := bytes.Clone(old)
	for _, sector := range textIDs(gap) {
		clear(sector)
	}
	if id != "" {
		// Zeros right after a boot loader may belong to it, so one more sector must be free.
		if len(gap) < 2*mbrSize || !isZero(gap[len(gap)-2*mbrSize:]) {
			return ErrNoRoomForID
		}
		copy(gap[len(gap)-mbrSize:], installIDPrefix+id)
	}
	for offset := 0; offset < len(gap); offset += mbrSize {
		if sector := gap[offset:][:mbrSize]; !bytes.HasPrefix(old[offset:], sector) {
			if _, err := device.WriteAt(sector, int64(start+offset)); err != nil {
				return err
			}
		}
	}
	return device.Sync()
}

// WriteInstallID is Mark for a disk that has its table already.
func WriteInstallID(path, id string) error {
	table, err := TableOf(path)
	if err != nil {
		return err
	}
	if table, err = table.Mark(path, id); err != nil {
		return err
	}
	return table.Store(path)
}

// ReadInstallID returns the id that the disk at path was given.
func ReadInstallID(path string) (InstallID, error) {
	head, err := readHead(path)
	if err != nil {
		return InstallID{}, err
	}
	// A damaged table may have a good backup, so only a missing one makes the disk unfinished.
	switch table, err := ReadTable(head); {
	case errors.Is(err, ErrNoTable):
		return InstallID{}, nil
	case err == nil && table.header != nil && bytes.HasPrefix(table.guid(), []byte(guidTag)):
		return InstallID{string(table.guid()[:guidTaskEnd])}, nil
	case err == nil:
		_, end := table.gap()
		head = head[:min(len(head), end)]
	}
	if sectors := textIDs(head); len(sectors) > 0 {
		return installID(clean(sectors[0][len(installIDPrefix):])), nil
	}
	return InstallID{}, nil
}
