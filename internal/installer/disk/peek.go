package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// peek lends look the volume's filesystem, and tells it whether that has a journal to replay.
func (v volume) peek(device *os.File, look func(root fs.FS, dirty bool) error) error {
	loop, err := readOnlyLoop(device, v.start, v.size)
	if err != nil {
		return fmt.Errorf("set up a loop device: %w", err)
	}
	defer loop.Close()
	// A copy of this XFS may be mounted, and a Btrfs may show only one subvolume by default.
	options := map[string]string{"xfs": "nouuid,", "btrfs": "subvolid=5,"}[v.filesystem]
	dirty := false
	return inspect(func(root fs.FS) error { return look(root, dirty) }, func(dir string) error {
		// The kernel refuses this if it would have to replay the journal.
		if unix.Mount(loop.Name(), dir, v.filesystem, readOnly, options) == nil {
			return nil
		}
		dirty = true
		if err := unix.Mount(loop.Name(), dir, v.filesystem, readOnly, options+noRecovery[v.filesystem]); err != nil {
			return fmt.Errorf("its %s cannot be mounted: %w", v.filesystem, err)
		}
		return nil
	})
}

// mountUnchanged mounts the filesystem on node so that no byte of it can change.
func mountUnchanged(node, dir, kind string) error {
	device, err := os.Open(node)
	if err != nil {
		return err
	}
	defer device.Close()
	loop, err := readOnlyLoop(device, 0, 0)
	if err != nil {
		return fmt.Errorf("set up a loop device: %w", err)
	}
	defer loop.Close()
	return mount(loop.Name(), dir, kind, readOnly)
}

// readOnlyLoop returns a loop device for a part of backing, or with a size of 0 for the rest of it. It goes away once
// it is closed and unmounted. On a device that can be written, even a read-only mount without recovery deletes the
// files that were open when the power went.
func readOnlyLoop(backing *os.File, start, size int64) (*os.File, error) {
	control, err := os.Open("/dev/loop-control")
	if err != nil {
		return nil, err
	}
	defer control.Close()
	config := unix.LoopConfig{Fd: uint32(backing.Fd()), Info: unix.LoopInfo64{
		Offset: uint64(start), Sizelimit: uint64(size), Flags: unix.LO_FLAGS_READ_ONLY | unix.LO_FLAGS_AUTOCLEAR,
	}}
	for {
		number, err := unix.IoctlRetInt(int(control.Fd()), unix.LOOP_CTL_GET_FREE)
		if err != nil {
			return nil, err
		}
		loop, err := os.Open(fmt.Sprint("/dev/loop", number))
		if err != nil {
			return nil, err
		}
		if err = unix.IoctlLoopConfigure(int(loop.Fd()), &config); err == nil {
			return loop, nil
		}
		loop.Close()
		// Another process may have taken that device meanwhile.
		if !errors.Is(err, unix.EBUSY) {
			return nil, err
		}
	}
}
