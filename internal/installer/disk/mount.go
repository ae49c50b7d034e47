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

// BottlerocketPrivate is the GPT type of the partition that holds Bottlerocket's settings.
const BottlerocketPrivate = "440408bb-eb0b-4328-a6e5-a29038fad706"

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

// MountType mounts the one partition of d that has a GPT type on dir, for
// writing. It opens no other partition.
func MountType(d Disk, partitions []Partition, gptType, dir string) (found Partition, unmount func() error, err error) {
	matches := slices.DeleteFunc(slices.Clone(partitions), func(p Partition) bool { return p.Type != gptType })
	if len(matches) != 1 {
		return Partition{}, nil, fmt.Errorf("the image on %s has %d partitions of the type %s, and needs one", d.Path, len(matches), gptType)
	}
	found = matches[0]
	nodeOf, err := exposeNodes(d, partitions)
	if err != nil {
		return Partition{}, nil, err
	}
	if _, err := mountByContent(nodeOf(found), dir, inert); err != nil {
		return Partition{}, nil, fmt.Errorf("partition %d of the image on %s: %w", found.Number, d.Path, err)
	}
	return found, func() error { return unmountFolder(dir) }, nil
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
	return func(p Partition) string { return nodes[p.asShown()] }, nil
}

// mountByContent returns the kind of filesystem that it found.
func mountByContent(node, dir string, flags uintptr) (kind string, err error) {
	var device *os.File
	if err := persist(func() (err error) { device, err = os.Open(node); return err }); err != nil {
		return "", err
	}
	kind = Filesystem(device)
	device.Close()
	if kind == "" {
		return "", errors.New("not ext4, XFS or Btrfs")
	}
	return kind, mount(node, dir, kind, flags)
}

func mountIfRoot(node, dir string) (kind string, err error) {
	if kind, err = mountByContent(node, dir, readOnly); err != nil || isRoot(dir) {
		return kind, err
	}
	return "", cmp.Or(unmountFolder(dir), fmt.Errorf("%s without /etc/os-release", kind))
}

func isRoot(dir string) bool {
	return slices.ContainsFunc(RootMarkers(), func(name string) bool {
		_, err := os.Lstat(filepath.Join(dir, name))
		return err == nil
	})
}

// RootMarkers returns the paths of which a root filesystem has at least one.
func RootMarkers() []string { return []string{"etc/os-release", "etc/fstab"} }

// noRecovery keeps a read-only mount from replaying a journal, which is a write.
var noRecovery = map[string]string{"ext3": "norecovery", "ext4": "norecovery", "xfs": "norecovery", "btrfs": "rescue=nologreplay"}

func mount(node, dir, kind string, flags uintptr) error {
	// FAT has neither owners nor modes, and would refuse them.
	options := map[string]string{"vfat": "quiet"}
	if flags&unix.MS_RDONLY != 0 {
		options = noRecovery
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
