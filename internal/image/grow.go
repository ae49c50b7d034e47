package image

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/ingot/ingot/internal/installer/disk"
)

// Grow extends one of Partitions to the end of the disk, in the table that Commit
// will write, and returns it. One that is not last on the disk stays as it is.
func (p *Pending) Grow(partition disk.Partition) (disk.Partition, error) {
	if p.committed {
		return partition, errors.New("the partition table is already written")
	}
	table := p.table.Grow(partition.Number, cmp.Or(p.limit, p.dest.size))
	if table == p.table {
		return partition, nil
	}
	grown := table.Partitions[slices.IndexFunc(table.Partitions, func(other disk.Partition) bool { return other.Number == partition.Number })]
	if p.dest.isDevice {
		if err := disk.Resize(disk.Disk{Path: p.dest.file.Name()}, grown); err != nil {
			return partition, err
		}
	}
	// Entries with no header do not make the disk bootable.
	if err := p.writeTable(table.PrimaryEntries()); err != nil {
		return partition, fmt.Errorf("write the partition table's entries: %w", err)
	}
	p.table, p.Partitions = table, table.Partitions
	return grown, nil
}

// Limit makes Grow take the disk for one of that size.
func (p *Pending) Limit(size int64) { p.limit = size }

// Table returns the table that Commit will write.
func (p *Pending) Table() *disk.Table { return p.table }
