package disk

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"io"
	"regexp"
	"slices"
)

// group is a RAID array or a volume group, which several disks may share.
type group struct {
	id string
	// title names it to a person.
	title string
}

// groupsOf returns what a disk or partition is a member of. A mirror that keeps
// its superblock at the end shows the volume group inside it too.
func groupsOf(area *io.SectionReader) []group {
	var groups []group
	for _, probe := range []func(*io.SectionReader) (group, bool){oldRAIDArray, raidArray, volumeGroup} {
		if found, ok := probe(area); ok {
			groups = append(groups, found)
		}
	}
	return groups
}

// sectorAt returns zeros for what cannot be read, which match no signature.
func sectorAt(area io.ReaderAt, offset int64) []byte {
	sector := make([]byte, 512)
	if n, _ := area.ReadAt(sector, offset); n < len(sector) {
		clear(sector)
	}
	return sector
}

// mdMagic starts md's superblocks (linux/raid/md_p.h). The major version follows it.
const mdMagic = "\xfc\x4e\x2b\xa9"

// oldRAIDArray reads md's format 0.90, in the last whole block of 64 KiB.
func oldRAIDArray(area *io.SectionReader) (group, bool) {
	const block = 64 << 10
	super := sectorAt(area, area.Size()/block*block-block)
	if !bytes.HasPrefix(super, []byte(mdMagic+"\x00\x00\x00\x00")) {
		return group{}, false
	}
	word := func(i int) uint32 { return binary.LittleEndian.Uint32(super[4*i:]) }
	id := fmt.Sprintf("%08x:%08x:%08x:%08x", word(5), word(13), word(14), word(15))
	return group{id, "the RAID array " + id}, true
}

// raidArray reads md's formats 1.0, 1.1 and 1.2, which differ in their place.
func raidArray(area *io.SectionReader) (group, bool) {
	const uuid, name, nameEnd, ownSector = 16, 32, 64, 144
	for _, offset := range []int64{(area.Size() - 8192) / 4096 * 4096, 0, 4096} {
		super := sectorAt(area, offset)
		// The last partition's superblock may lie just where the whole disk's would.
		if bytes.HasPrefix(super, []byte(mdMagic+"\x01\x00\x00\x00")) && binary.LittleEndian.Uint64(super[ownSector:]) == uint64(offset/512) {
			return group{hex.EncodeToString(super[uuid:name]), fmt.Sprintf("the RAID array %q", clean(super[name:nameEnd]))}, true
		}
	}
	return group{}, false
}

var volumeGroupStart = regexp.MustCompile(`^([\w+.-]+) \{\s*id = "([\w!#-]+)"`)

// volumeGroup follows LVM's label, in one of the first four sectors, to its metadata.
func volumeGroup(area *io.SectionReader) (group, bool) {
	const labelType, volumeID, areaLists = 24, 32, 72
	for sector := range int64(4) {
		label := sectorAt(area, sector*512)
		if !bytes.HasPrefix(label, []byte("LABELONE")) || !bytes.HasPrefix(label[labelType:], []byte("LVM2 001")) {
			continue
		}
		if m := volumeGroupStart.FindSubmatch(lvmMetadata(area, label[areaLists:])); m != nil {
			return group{string(m[2]), fmt.Sprintf("the LVM volume group %q", m[1])}, true
		}
		return group{string(label[volumeID:][:32]), "an LVM physical volume"}, true
	}
	return group{}, false
}

// lvmMetadata returns the start of the newest metadata. lists has the offset and
// size of each data area, a pair of zeros, and then the same for metadata areas.
func lvmMetadata(area io.ReaderAt, lists []byte) []byte {
	const pair, newestText = 16, 40
	pastData := false
	for entry := range slices.Chunk(lists[:len(lists)/pair*pair], pair) {
		start := int64(binary.LittleEndian.Uint64(entry))
		if pastData {
			return sectorAt(area, start+int64(binary.LittleEndian.Uint64(sectorAt(area, start)[newestText:])))
		}
		pastData = start == 0
	}
	return nil
}
