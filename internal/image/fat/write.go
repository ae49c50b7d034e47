package fat

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

const (
	// maxClusterSize is the most that all readers take. It bounds the filesystem at 2 GiB.
	maxClusterSize   = 32 << 10
	usualRootEntries = 512
	fixedMedia       = 0xf8
	tables           = 2
	// Readers disagree on the kind of a filesystem whose count of clusters is within clusterMargin of a bound.
	clusterMargin = 16
)

// writer lays files out one after the other.
type writer struct {
	table, data []byte
	bits        int
	clusterSize int64
}

// LayOut returns the start of a partition of that size with the same files, in sectors of sectorSize bytes.
// What follows it is free. The result is FAT16, or FAT12 if it is small, since FAT32 would need 257 MiB.
func (f *Filesystem) LayOut(size, sectorSize int64) ([]byte, error) {
	w := &writer{clusterSize: sectorSize}
	for size/w.clusterSize >= fat16Clusters && w.clusterSize < maxClusterSize {
		w.clusterSize *= 2
	}
	rootSize := roundUp(int64(max(usualRootEntries, len(f.root)))*entrySize, sectorSize)
	tableSize := roundUp((min(size/w.clusterSize, fat16Clusters)+firstCluster)*2, sectorSize)
	dataStart := sectorSize + tables*tableSize + rootSize
	clusters := min((size-dataStart)/w.clusterSize, fat16Clusters-clusterMargin)
	if clusters < fat12Clusters+clusterMargin {
		clusters = min(clusters, fat12Clusters-clusterMargin)
	}
	if rootSize/entrySize > math.MaxUint16 || clustersOf(f.root, w.clusterSize) > clusters {
		return nil, errors.New("its files do not fit it in the larger sectors")
	}
	w.bits, w.table = bitsFor(clusters), make([]byte, tableSize)
	w.link(0, 0xff00|fixedMedia)
	w.link(1, math.MaxUint16)
	root := make([]byte, rootSize)
	w.fill(root, f.root, 0, 0)

	boot := bootSector{
		Jump: [3]byte{0xeb, 0x3c, 0x90}, Maker: [8]byte([]byte("MSWIN4.1")), Media: fixedMedia, TrackSectors: 32, Heads: 64,
		SectorSize: uint16(sectorSize), ClusterSectors: uint8(w.clusterSize / sectorSize), ReservedSectors: 1,
		Tables: tables, TableSectors: uint16(tableSize / sectorSize), RootEntries: uint16(rootSize / entrySize),
	}
	if sectors := (dataStart + clusters*w.clusterSize) / sectorSize; sectors > math.MaxUint16 {
		boot.ManySectors = uint32(sectors)
	} else {
		boot.FewSectors = uint16(sectors)
	}
	own := f.identity
	copy(own.Kind[:], fmt.Sprintf("FAT%-5d", w.bits))
	first := make([]byte, sectorSize)
	n, bootErr := binary.Encode(first, le, boot)
	_, err := binary.Encode(first[n:], le, own)
	copy(first[510:], "\x55\xaa")
	return bytes.Join([][]byte{first, w.table, w.table, root, w.data}, nil), errors.Join(bootErr, err)
}

// length is the bytes that an entry takes outside its folder.
func (e entry) length() int64 {
	if e.isFolder() && !e.isDot() {
		return int64(max(len(e.children), 1)) * entrySize
	}
	return int64(len(e.content))
}

func clustersOf(entries []entry, clusterSize int64) (clusters int64) {
	for _, e := range entries {
		clusters += roundUp(e.length(), clusterSize)/clusterSize + clustersOf(e.children, clusterSize)
	}
	return clusters
}

// link sets a cluster's entry in the table, which must still be empty.
func (w *writer) link(cluster, next int64) {
	bit := cluster * int64(w.bits)
	place := w.table[bit/8:]
	le.PutUint16(place, le.Uint16(place)|uint16(next&(1<<w.bits-1)<<(bit%8)))
}

// allot returns the first of the clusters that it has taken for length bytes, or 0 for none.
func (w *writer) allot(length int64) int64 {
	count, first := roundUp(length, w.clusterSize)/w.clusterSize, firstCluster+int64(len(w.data))/w.clusterSize
	if count == 0 {
		return 0
	}
	for cluster := first; cluster < first+count-1; cluster++ {
		w.link(cluster, cluster+1)
	}
	w.link(first+count-1, math.MaxUint16)
	w.data = append(w.data, make([]byte, count*w.clusterSize)...)
	return first
}

// fill writes a folder's records, and all that they lead to. own and parent are 0 for the root.
func (w *writer) fill(records []byte, entries []entry, own, parent int64) {
	for i, e := range entries {
		record := records[i*entrySize:][:entrySize]
		copy(record, e.record)
		if e.record[entryAttributes]&labelAttribute != 0 {
			continue
		}
		cluster, content := w.allot(e.length()), e.content
		switch {
		case e.isDot() && e.record[1] == '.':
			cluster = parent
		case e.isDot():
			cluster = own
		case e.isFolder():
			content = make([]byte, e.length())
			w.fill(content, e.children, cluster, own)
		}
		if len(content) > 0 {
			copy(w.data[(cluster-firstCluster)*w.clusterSize:], content)
		}
		le.PutUint16(record[entryClusterHigh:], 0)
		le.PutUint16(record[entryCluster:], uint16(cluster))
	}
}
