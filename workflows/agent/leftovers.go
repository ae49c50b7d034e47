package agent

import (
	"context"

	"github.com/ingot/ingot/internal/image"
	"github.com/ingot/ingot/internal/installer/disk"
)

// clearLeftovers erases the marks of the targets' old partitions while their tables
// still tell where they are. An image that the writer will refuse changes nothing.
func (s *step) clearLeftovers(ctx context.Context, targets []disk.Disk, source string, beforeWrite func() error) error {
	// An image for a mirror is known to fit by now.
	if len(targets) == 1 {
		if table, ok := tableOfImage(ctx, source); !ok || !targets[0].Takes(table) {
			return nil
		}
	}
	if err := beforeWrite(); err != nil {
		return err
	}
	for _, target := range targets {
		for _, leftover := range disk.Leftovers(target) {
			s.note(ctx, "clearing the marks of %s from %s", leftover.Name, target.Path)
			for _, sibling := range without(leftover.Siblings, targets) {
				s.note(ctx, "warning: %s is part of %s too, and stays as it is, so the installed OS may start what is left of that; "+
					"if its data is not needed, clear it there with `wipefs --all`", sibling, leftover.Name)
			}
		}
		if err := disk.ErasePartitions(target.Path); err != nil {
			return err
		}
	}
	return nil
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
