package bootentry

import (
	"encoding/binary"
	"regexp"
	"slices"
	"unicode/utf16"

	"github.com/ingot/ingot/internal/installer/disk"
)

// ownTitle is what the firmware's menu shows, and how Ingot knows its entry again.
const ownTitle = "Ingot"

// Attributes of a load option (UEFI specification, section 3.1.3).
const (
	optionActive = 0x1
	// optionCategory is zero for what the firmware boots unasked.
	optionCategory = 0x1f00
)

// nodeKind is the type and subtype of a node in a device path (section 10.3).
type nodeKind [2]byte

var (
	usbNode       = nodeKind{3, 5}
	macNode       = nodeKind{3, 11}
	ipv4Node      = nodeKind{3, 12}
	ipv6Node      = nodeKind{3, 13}
	usbClassNode  = nodeKind{3, 15}
	uriNode       = nodeKind{3, 24}
	partitionNode = nodeKind{4, 1}
	cdNode        = nodeKind{4, 2}
	fileNode      = nodeKind{4, 4}
	endNode       = nodeKind{0x7f, 0xff}
)

const nodeHeader = 4

func (k nodeKind) with(data []byte) []byte {
	return append(binary.LittleEndian.AppendUint16(k[:], uint16(nodeHeader+len(data))), data...)
}

// diskOption returns the load option that starts loader from esp. Its path
// starts at the partition, so it holds wherever the disk is plugged in.
func diskOption(esp disk.ESP, loader string) []byte {
	le := binary.LittleEndian
	// The same numbers name the table's format and the signature's.
	const mbr, gpt = 1, 2
	var signature [16]byte
	format := byte(mbr)
	if copy(signature[:], esp.Signature) == len(signature) {
		format = gpt
	}
	partition := le.AppendUint32(nil, uint32(esp.Number))
	partition = le.AppendUint64(partition, uint64(esp.Start/esp.SectorSize))
	partition = le.AppendUint64(partition, uint64(esp.Size/esp.SectorSize))
	partition = slices.Concat(partition, signature[:], []byte{format, format})
	return loadOption(optionActive, ownTitle, partitionNode.with(partition), fileNode.with(wide(loader)))
}

func loadOption(attributes uint32, title string, nodes ...[]byte) []byte {
	path := append(slices.Concat(nodes...), endNode.with(nil)...)
	header := binary.LittleEndian.AppendUint16(binary.LittleEndian.AppendUint32(nil, attributes), uint16(len(path)))
	return slices.Concat(header, wide(title), path)
}

func wide(text string) []byte { return fromWords(utf16.Encode([]rune(text + "\x00"))) }

func fromWords(words []uint16) []byte {
	var data []byte
	for _, word := range words {
		data = binary.LittleEndian.AppendUint16(data, word)
	}
	return data
}

func toWords(data []byte) []uint16 {
	words := make([]uint16, len(data)/2)
	for i := range words {
		words[i] = binary.LittleEndian.Uint16(data[2*i:])
	}
	return words
}

// option is what the boot order needs to know of a load option. The zero option
// stands for one that is missing or damaged, which the firmware passes over.
type option struct {
	title string
	// tried is set if the firmware tries it unasked.
	tried bool
	nodes []nodeKind
}

func parseOption(data []byte) option {
	const titleStart = 6
	if len(data) < titleStart {
		return option{}
	}
	attributes, pathSize := binary.LittleEndian.Uint32(data), int(binary.LittleEndian.Uint16(data[4:]))
	title := toWords(data[titleStart:])
	length := slices.Index(title, 0)
	if length < 0 {
		return option{}
	}
	o := option{title: string(utf16.Decode(title[:length])), tried: attributes&(optionActive|optionCategory) == optionActive}
	path := data[titleStart+2*length+2:]
	for path = path[:min(len(path), pathSize)]; len(path) >= nodeHeader; {
		o.nodes = append(o.nodes, nodeKind(path))
		size := max(int(binary.LittleEndian.Uint16(path[2:])), nodeHeader)
		path = path[min(size, len(path)):]
	}
	return o
}

func (o option) has(kinds ...nodeKind) bool {
	return slices.ContainsFunc(o.nodes, func(kind nodeKind) bool { return slices.Contains(kinds, kind) })
}

// Some firmware hides a device behind a path of its own, and an optical drive's
// path is like a disk's. Then only the title tells.
var (
	networkTitle   = regexp.MustCompile(`(?i)\b(PXE|HTTP|network)`)
	removableTitle = regexp.MustCompile(`(?i)\b(CD|DVD|optical|floppy|removable)`)
)

func (o option) isNetwork() bool {
	return !o.has(partitionNode) && (o.has(macNode, ipv4Node, ipv6Node, uriNode) || networkTitle.MatchString(o.title))
}

func (o option) isRemovable() bool {
	return !o.has(partitionNode) && (o.has(usbNode, usbClassNode, cdNode) || removableTitle.MatchString(o.title))
}
