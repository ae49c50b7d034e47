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

// member is one disk's or partition's share in a RAID array.
type member struct {
	group
	level     uint32
	dataStart int64
}

// groupsOf returns what a disk or partition is a member of. A mirror that keeps
// its superblock at the end shows the volume group inside it too.
func groupsOf(area *io.SectionReader) []group {
	var groups []group
	for _, probe := range []func(*io.SectionReader) (member, bool){oldRAIDArray, raidArray} {
		if found, ok := probe(area); ok {
			groups = append(groups, found.group)
		}
	}
	if found, ok := volumeGroup(area); ok {
		groups = append(groups, found)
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
func oldRAIDArray(area *io.SectionReader) (member, bool) {
	const block = 64 << 10
	super := sectorAt(area, area.Size()/block*block-block)
	if !bytes.HasPrefix(super, []byte(mdMagic+"\x00\x00\x00\x00")) {
		return member{}, false
	}
	word := func(i int) uint32 { return binary.LittleEndian.Uint32(super[4*i:]) }
	id := fmt.Sprintf("%08x:%08x:%08x:%08x", word(5), word(13), word(14), word(15))
	return member{group: group{id, "the RAID array " + id}, level: word(7)}, true
}

// raidArray reads md's formats 1.0, 1.1 and 1.2, which differ in their place.
func raidArray(area *io.SectionReader) (member, bool) {
	const uuid, name, nameEnd, level, dataSector, ownSector = 16, 32, 64, 72, 128, 144
	for _, offset := range []int64{(area.Size() - 8192) / 4096 * 4096, 0, 4096} {
		super := sectorAt(area, offset)
		// The last partition's superblock may lie just where the whole disk's would.
		if bytes.HasPrefix(super, []byte(mdMagic+"\x01\x00\x00\x00")) && binary.LittleEndian.Uint64(super[ownSector:]) == uint64(offset/512) {
			array := group{hex.EncodeToString(super[uuid:name]), fmt.Sprintf("the RAID array %q", clean(super[name:nameEnd]))}
			return member{array, binary.LittleEndian.Uint32(super[level:]), littleEndian(super[dataSector:]) * 512}, true
		}
	}
	return member{}, false
}

var volumeGroupStart = regexp.MustCompile(`^([\w+.-]+) \{\s*id = "([\w!#-]+)"`)

func volumeGroup(area *io.SectionReader) (group, bool) {
	id, metadata, found := physicalVolume(area)
	if m := volumeGroupStart.FindSubmatch(metadata); m != nil {
		return group{string(m[2]), fmt.Sprintf("the LVM volume group %q", m[1])}, true
	}
	return group{id, "an LVM physical volume"}, found
}

// physicalVolume follows LVM's label, in one of the first four sectors, to its metadata.
func physicalVolume(area *io.SectionReader) (id string, metadata []byte, found bool) {
	const labelType, volumeID, areaLists = 24, 32, 72
	for sector := range int64(4) {
		label := sectorAt(area, sector*512)
		if bytes.HasPrefix(label, []byte("LABELONE")) && bytes.HasPrefix(label[labelType:], []byte("LVM2 001")) {
			return string(label[volumeID:][:32]), lvmMetadata(area, label[areaLists:]), true
		}
	}
	return "", nil, false
}

// lvmMetadata returns the newest metadata. lists has the offset and size of
// each data area, a pair of zeros, and then the same for metadata areas.
func lvmMetadata(area io.ReaderAt, lists []byte) []byte {
	const pair, headerSize, ringSize, textOffset, textSize, maxText = 16, 512, 32, 40, 48, 4 << 20
	pastData := false
	for entry := range slices.Chunk(lists[:len(lists)/pair*pair], pair) {
		start := littleEndian(entry)
		if !pastData {
			pastData = start == 0
			continue
		}
		if start == 0 {
			break
		}
		// The text lies in a ring, and goes on after the header when it reaches the end.
		header := sectorAt(area, start)
		offset := littleEndian(header[textOffset:])
		ring := io.MultiReader(
			io.NewSectionReader(area, start+offset, littleEndian(header[ringSize:])-offset),
			io.NewSectionReader(area, start+headerSize, maxText))
		text, _ := io.ReadAll(io.LimitReader(ring, min(littleEndian(header[textSize:]), maxText))) // A part still names the group.
		return text
	}
	return nil
}

func littleEndian(field []byte) int64 { return int64(binary.LittleEndian.Uint64(field)) }
