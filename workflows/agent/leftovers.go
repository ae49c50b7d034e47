package agent

import (
	"context"

	"github.com/ingot/ingot/internal/image"
	"github.com/ingot/ingot/internal/installer/disk"
)

// clearLeftovers erases the marks of the target's old partitions while its table
// still tells where they are. An image that the writer will refuse changes nothing.
func (s *step) clearLeftovers(ctx context.Context, target disk.Disk, source string, beforeWrite func() error) error {
	if table, ok := tableOfImage(ctx, source); !ok || !target.Takes(table) {
		return nil
	}
	if err := beforeWrite(); err != nil {
		return err
	}
	for _, leftover := range disk.Leftovers(target) {
		s.note(ctx, "clearing the marks of %s from %s", leftover.Name, target.Path)
		for _, sibling := range leftover.Siblings {
			s.note(ctx, "warning: %s is part of %s too, and stays as it is, so the installed OS may start what is left of that; "+
				"if its data is not needed, clear it there with `wipefs --all`", sibling, leftover.Name)
		}
	}
	return disk.ErasePartitions(target.Path)
}

// tableOfImage leaves it to the writer to say what is wrong with an image.
func tableOfImage(ctx context.Context, source string) (*disk.Table, bool) {
	head, err := image.Head(ctx, nil, source, disk.TableHeadSize)
	if err != nil {
		return nil, false
	}
	table, err := disk.ReadTable(head)
	return table, err == nil
}
