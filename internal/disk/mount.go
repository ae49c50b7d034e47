package disk

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// bottlerocketRoot is ext4 under dm-verity: a mount that changed a byte of it
// would keep it from booting.
const bottlerocketRoot = "5526016a-1a97-4ea4-b39a-b7c8c6ca4502"

var errVerity = errors.New("it is protected by dm-verity")

// Flags for mount.
const (
	inert    = unix.MS_NODEV | unix.MS_NOSUID
	readOnly = inert | unix.MS_RDONLY
)

// MountRoot mounts the root filesystem of d on dir, for writing. The root is
// the largest ext2, ext3, ext4, XFS or Btrfs filesystem that has /etc/os-release
// or /etc/fstab. Others are only ever mounted read-only.
func MountRoot(d Disk, partitions []Partition, dir string) (root Partition, unmount func() error, err error) {
	root, node, kind, err := findRoot(d, partitions, dir)
	if err != nil {
		return Partition{}, nil, err
	}
	if err := unmountFolder(dir); err != nil {
		return Partition{}, nil, err
	}
	if err := mount(node, dir, kind, inert); err != nil {
		return Partition{}, nil, fmt.Errorf("the root filesystem on %s cannot be written to: %w", node, err)
	}
	return root, func() error { return unmountFolder(dir) }, nil
}

// findRoot leaves the root filesystem mounted on dir, read-only.
func findRoot(d Disk, partitions []Partition, dir string) (root Partition, node, kind string, err error) {
	nodeOf, err := exposeNodes(d, partitions)
	if err != nil {
		return Partition{}, "", "", err
	}
	var reasons []string
	for _, p := range slices.SortedStableFunc(slices.Values(partitions), func(a, b Partition) int { return cmp.Compare(b.Size, a.Size) }) {
		err := errVerity
		if p.Type != bottlerocketRoot {
			kind, err = mountIfRoot(nodeOf(p), dir)
		}
		if err == nil {
			return p, nodeOf(p), kind, nil
		}
		reasons = append(reasons, fmt.Sprintf("partition %d: %v", p.Number, err))
	}
	return Partition{}, "", "", fmt.Errorf("the image on %s has no root filesystem that Ingot can write to (%s): use an image with its root on a plain partition, such as one from `ingot image build`",
		d.Path, strings.Join(reasons, "; "))
}

// exposeNodes is Expose, and tells each partition's device node. Their names
// come from the kernel, since each kind of disk spells them its own way.
func exposeNodes(d Disk, partitions []Partition) (nodeOf func(Partition) string, err error) {
	if err := Expose(d, partitions); err != nil {
		return nil, err
	}
	sysfs, err := sysfsFolder(d.Path)
	if err != nil {
		return nil, err
	}
	nodes := shownPartitions(sysfs)
	return func(p Partition) string { return nodes[Partition{Number: p.Number, Start: p.Start, Size: p.Size}] }, nil
}

func mountIfRoot(node, dir string) (kind string, err error) {
	var device *os.File
	if err := persist(func() (err error) { device, err = os.Open(node); return err }); err != nil {
		return "", err
	}
	kind = Filesystem(device)
	device.Close()
	if kind == "" {
		return "", errors.New("not ext4, XFS or Btrfs")
	}
	if err := mount(node, dir, kind, readOnly); err != nil {
		return "", err
	}
	for _, name := range RootMarkers() {
		if _, err := os.Lstat(filepath.Join(dir, name)); err == nil {
			return kind, nil
		}
	}
	return "", cmp.Or(unmountFolder(dir), fmt.Errorf("%s without /etc/os-release", kind))
}

// RootMarkers returns the paths of which a root filesystem has at least one.
func RootMarkers() []string { return []string{"etc/os-release", "etc/fstab"} }

func mount(node, dir, kind string, flags uintptr) error {
	// FAT has neither owners nor modes, and would refuse them.
	options := map[string]string{"vfat": "quiet"}
	if flags&unix.MS_RDONLY != 0 {
		// The kernel would still replay a journal, which is a write.
		options = map[string]string{"ext3": "norecovery", "ext4": "norecovery", "xfs": "norecovery", "btrfs": "rescue=nologreplay"}
	}
	err := unix.Mount(node, dir, kind, flags|unix.MS_NOATIME, options[kind])
	if errors.Is(err, unix.ENODEV) {
		return fmt.Errorf("the kernel has no %s driver loaded", kind)
	} else if err != nil {
		return fmt.Errorf("mount %s: %w", kind, err)
	}
	return nil
}

func unmountFolder(dir string) error {
	mounted, err := os.Open(dir)
	if err != nil {
		return err
	}
	// Unmounting flushes too, but does not report a write that failed.
	syncErr := os.NewSyscallError("syncfs", unix.Syncfs(int(mounted.Fd())))
	mounted.Close()
	if err := errors.Join(syncErr, persist(func() error { return unix.Unmount(dir, 0) })); err != nil {
		return fmt.Errorf("unmount %s: %w", dir, err)
	}
	return nil
}

// Filesystem returns the kernel's name for the driver that mounts a partition:
// "ext4", "xfs" or "btrfs", and "" for anything else.
func Filesystem(partition io.ReaderAt) string {
	for _, known := range []struct {
		name, magic string
		offset      int64
	}{{"xfs", "XFSB", 0}, {"btrfs", "_BHRfS_M", 0x10040}, {"ext4", "\x53\xef", 0x438}} {
		found := make([]byte, len(known.magic))
		if _, err := partition.ReadAt(found, known.offset); err == nil && string(found) == known.magic {
			return known.name
		}
	}
	return ""
}
