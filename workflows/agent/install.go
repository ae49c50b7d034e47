package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"strconv"

	"go.uber.org/zap"

	"github.com/ingot/ingot/internal/disk"
	"github.com/ingot/ingot/internal/image"
	"github.com/ingot/ingot/workflows/internal/protocol"
)

// writtenDisk holds an image, though perhaps not yet its partition table.
type writtenDisk struct {
	disk      disk.Disk
	pending   *image.Pending
	committed bool
}

var errNoImage = fmt.Errorf("no image has been written in this boot: put an %s action first", protocol.ActionImage)

func (a *actions) close() {
	if a.written == nil {
		return
	}
	if err := a.written.pending.Close(); err != nil {
		a.log.Warn("could not close the disk", zap.Error(err))
	}
	a.written = nil
}

// flag reads a variable that is true or false, and false when unset.
func (s *step) flag(name string) (bool, error) {
	if s.env[name] == "" {
		return false, nil
	}
	value, err := strconv.ParseBool(s.env[name])
	if err != nil {
		return false, fmt.Errorf("%s is %q: write true or false", name, s.env[name])
	}
	return value, nil
}

func (s *step) writeImage(ctx context.Context) error {
	target, targetErr := disk.ParseTarget(s.env["DEST_DISK"])
	reimage, reimageErr := s.flag("REIMAGE")
	deferTable, deferErr := s.flag("DEFER_PARTITION_TABLE")
	if targetErr != nil {
		targetErr = fmt.Errorf("DEST_DISK: %w", targetErr)
	}
	if err := errors.Join(targetErr, reimageErr, deferErr); err != nil {
		return err
	}
	s.close()
	if err := s.host.SettleDevices(ctx); err != nil {
		return err
	}
	chosen, err := disk.Choose(ctx, target, disk.ChooseOptions{Reimage: reimage})
	if err != nil {
		return err
	}
	s.note(ctx, "the target is %s", chosen)

	source, err := s.client.Image(ctx, protocol.ImageRequest{Disk: chosen.Identity})
	if err != nil {
		return err
	}
	pending, err := image.Write(ctx, source.URL, chosen.Path, image.WriteOptions{
		IndexDigest: source.IndexDigest,
		// Ingot may be stopped and started again meanwhile.
		KeepTrying: true,
		Progress: func(done, total int64) {
			s.done.Store(done)
			s.total.Store(total)
		},
	})
	if err != nil {
		return err
	}
	s.written = &writtenDisk{disk: chosen, pending: pending}
	if deferTable {
		return disk.Expose(chosen, pending.Partitions)
	}
	return s.commit()
}

func (s *step) commit() error {
	if s.written == nil {
		return errNoImage
	}
	if s.written.committed {
		return nil
	}
	err := s.written.pending.Commit()
	s.written.committed = err == nil
	return err
}

func (s *step) writeSeed(ctx context.Context) error {
	if s.written == nil {
		return errNoImage
	}
	seed, err := s.client.Seed(ctx)
	if err != nil {
		return err
	}
	mountPoint, err := os.MkdirTemp("", "root")
	if err != nil {
		return err
	}
	defer os.Remove(mountPoint)
	partition, unmount, err := disk.MountRoot(s.written.disk, s.written.pending.Partitions, mountPoint)
	if err != nil {
		return err
	}
	s.note(ctx, "the root filesystem is on partition %d", partition.Number)
	return errors.Join(s.plant(ctx, mountPoint, seed), unmount())
}

func (s *step) plant(ctx context.Context, mountPoint string, seed protocol.Seed) error {
	// os.Root keeps a link in the image from leading a write out of it.
	root, err := os.OpenRoot(mountPoint)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := plantSeed(root, seed); err != nil {
		return err
	}
	if err := plantReporter(root, s.client.Delegate(seed.FirstBootToken)); err != nil {
		s.note(ctx, "the first boot will not be reported: %v", err)
		return removeReporter(root)
	}
	return nil
}

// onlyNoCloud keeps cloud-init from probing for a cloud's metadata service.
const onlyNoCloud = "datasource_list: [NoCloud]\nmanage_etc_hosts: localhost\n"

func plantSeed(root *os.Root, seed protocol.Seed) error {
	if _, err := root.Stat("etc/cloud/cloud.cfg"); err != nil {
		return fmt.Errorf("the image has no cloud-init, so nothing would start the node; use one from `ingot image build`: %w", err)
	}
	for name, content := range map[string][]byte{
		"var/lib/cloud/seed/nocloud/user-data":      seed.UserData,
		"var/lib/cloud/seed/nocloud/meta-data":      seed.MetaData,
		"var/lib/cloud/seed/nocloud/network-config": seed.NetworkConfig,
		// Of these files the last by name wins, and images bring their own 99-*.
		"etc/cloud/cloud.cfg.d/zz-ingot.cfg": []byte(onlyNoCloud),
	} {
		if err := root.MkdirAll(path.Dir(name), 0o755); err != nil {
			return err
		}
		// A file that the image brought would keep its mode, and the seed holds the cluster's keys.
		if err := root.RemoveAll(name); err != nil {
			return err
		}
		if err := root.WriteFile(name, content, 0o600); err != nil {
			return err
		}
	}
	return nil
}
