package agent

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/ingot/ingot/internal/disk"
	"github.com/ingot/ingot/workflows/internal/protocol"
)

func (s *step) writeBottlerocketSeed(ctx context.Context) error {
	if s.written == nil {
		return errNoImage
	}
	seed, err := s.client.Seed(ctx)
	if err != nil {
		return err
	}
	mountPoint, err := os.MkdirTemp("", "private")
	if err != nil {
		return err
	}
	defer os.Remove(mountPoint)
	partition, unmount, err := disk.MountType(s.written.disk, s.written.pending.Partitions, disk.BottlerocketPrivate, mountPoint)
	if err != nil {
		return fmt.Errorf("mount Bottlerocket's private partition: %w; check that the image is Bottlerocket's for bare metal", err)
	}
	s.note(ctx, "Bottlerocket's private partition is number %d", partition.Number)
	return errors.Join(plantBottlerocketSeed(mountPoint, seed), unmount())
}

func plantBottlerocketSeed(mountPoint string, seed protocol.Seed) error {
	root, err := os.OpenRoot(mountPoint)
	if err != nil {
		return err
	}
	defer root.Close()
	return writePrivately(root, map[string][]byte{
		"user-data.toml":  seed.UserData,
		"net.toml":        seed.NetworkConfig,
		"bootconfig.data": seed.BootConfig,
	})
}
