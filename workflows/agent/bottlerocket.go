package agent

import (
	"context"
	"fmt"
	"os"

	"github.com/ingot/ingot/internal/installer/disk"
)

func (s *step) writeBottlerocketSeed(ctx context.Context) error {
	if s.written == nil {
		return errNoImage
	}
	seed, err := s.client.Seed(ctx)
	if err != nil {
		return err
	}
	return s.written.edit(mountPrivate, func(root *os.Root, partition disk.Partition) error {
		s.note(ctx, "Bottlerocket's private partition is number %d", partition.Number)
		return writePrivately(root, map[string][]byte{
			"user-data.toml":  seed.UserData,
			"net.toml":        seed.NetworkConfig,
			"bootconfig.data": seed.BootConfig,
		})
	})
}

func mountPrivate(d disk.Disk, partitions []disk.Partition, dir string) (found disk.Partition, unmount func() error, err error) {
	if found, unmount, err = disk.MountType(d, partitions, disk.BottlerocketPrivate, dir); err != nil {
		err = fmt.Errorf("mount Bottlerocket's private partition: %w; check that the image is Bottlerocket's for bare metal", err)
	}
	return found, unmount, err
}
