package hardware

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ingot/ingot/internal/installer/disk"
)

const (
	colVolumeDisk = "volume_disk"
	diskFix       = "give a whole disk: /dev/sda, /dev/nvme0n1, /dev/disk/by-id/NAME, /dev/disk/by-path/NAME, serial:SERIAL, wwn:WWN or auto"
)

func (r row) disk() string {
	cell := r.cells.Disk
	if !r.filled(colDisk, cell, diskFix) {
		return ""
	}
	targets, err := disk.ParseTargets(cell)
	if err != nil {
		r.failDisk(colDisk, cell, err)
		return ""
	}
	return targets.String()
}

func (r row) volumeDisk() string {
	cell := r.cells.VolumeDisk
	if cell == "" {
		return ""
	}
	target, err := disk.ParseLastingTarget(cell)
	system, _ := disk.ParseTargets(r.cells.Disk) // Its faults have their own findings.
	switch {
	case err != nil:
		r.failDisk(colVolumeDisk, cell, err)
	case slices.ContainsFunc(system, target.Same):
		r.fail(colVolumeDisk, cell, "is erased by the install, as the column disk says", "name another disk, or leave it empty to keep volumes on the system disk")
	case slices.Contains(system, disk.Target{Kind: disk.Auto}):
		r.fail(colVolumeDisk, cell, "is a second disk, and the disk auto is for a machine with one", "name the system disk too, as in serial:SERIAL")
	default:
		return target.String()
	}
	return ""
}

func (r row) failDisk(column, cell string, err error) {
	problem, fix := "does not name a whole disk", diskFix
	// The errors' own remedies repeat a part of the cell.
	if partition, ok := errors.AsType[*disk.PartitionError](err); ok && r.mayQuote(column) {
		problem = "is a partition, and an image needs a whole disk"
		fix = fmt.Sprintf("use %s, if all of that disk may be erased", partition.Disk)
		if column == colVolumeDisk {
			problem, fix = "is a partition", "give volumes a whole disk that is blank"
		}
	} else if fault, ok := errors.AsType[*disk.NameError](err); ok && r.mayQuote(column) {
		problem, fix = fault.Problem, fault.Fix
	}
	r.fail(column, cell, problem, fix)
}
