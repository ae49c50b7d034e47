// Package mirror makes of an installed disk and a second one a RAID 1 that boots from either alone.
//
// Each disk has all of the image's partitions, and the roots are the array's members. Their superblocks have md's format 1.0,
// which lies at the end, so that firmware and GRUB read a member as a plain filesystem. It takes no md driver and no mdadm.
package mirror

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"

	"github.com/dustin/go-humanize"

	"github.com/ingot/ingot/internal/installer/disk"
	"github.com/ingot/ingot/internal/installer/nodeprogram"
)

const (
	// reserve is the end of a member, which holds the superblock and the bitmap.
	reserve = 1 << 20
	// Drives that are sold as one size differ a little. So this share stays unused, up to maxSlack, and a smaller one can step in.
	slackShare, maxSlack = 200, 256 << 20

	imageFix = "use an image from `ingot image build`, or name one disk"
)

// DataSize returns how much of a member the filesystem may fill.
func DataSize(member disk.Partition) int64 { return (member.Size - reserve) / reserve * reserve }

// Span returns how much of each of two disks an image with that table is to take, or why they cannot be its mirror.
func Span(table *disk.Table, a, b disk.Disk) (int64, error) {
	switch {
	case a.Path == b.Path:
		return 0, fmt.Errorf("both names of the mirror mean %s: name two different disks", a)
	case a.SectorSize() != b.SectorSize():
		return 0, fmt.Errorf("%s has sectors of %d bytes and %s of %d: a mirror needs two alike", a, a.SectorSize(), b, b.SectorSize())
	case !table.IsGPT():
		return 0, refusal("it has no GPT")
	}
	own, err := table.For(a.SectorSize())
	if err != nil {
		return 0, err
	}
	size := min(a.Size, b.Size)
	span := (size - min(size/slackShare, maxSlack)) / reserve * reserve
	if least := max(table.DiskSize, own.DiskSize) + 4*reserve; span < least {
		return 0, fmt.Errorf("the image needs %s of each disk of a mirror, and %s and %s have %s for it: use larger disks",
			humanize.IBytes(uint64(least)), a, b, humanize.IBytes(uint64(span)))
	}
	return span, nil
}

func refusal(reason string) error {
	return fmt.Errorf("the image cannot boot from a mirror, since %s: %s", reason, imageFix)
}

var (
	kernelRoot  = regexp.MustCompile(`(?m)^\s*linux\w*\s.*\sroot=(\S+)`)
	contentName = regexp.MustCompile(`^(UUID|LABEL)=`)
)

// CheckImage refuses an OS that would not start the array, and so would run on one member alone. root is nil unless it is ext4.
func CheckImage(root fs.FS, isLastPartition bool) error {
	if root == nil || !isLastPartition {
		return refusal("its root is not ext4 on its last partition")
	}
	// The package puts mdadm and the driver into the initramfs.
	if _, err := fs.Stat(root, "usr/share/initramfs-tools/hooks/mdadm"); err != nil {
		return refusal("it lacks the package mdadm")
	}
	menu, _ := fs.ReadFile(root, "boot/grub/grub.cfg") // Without it there is no entry.
	entries := kernelRoot.FindAllSubmatch(menu, -1)
	if len(entries) == 0 {
		return refusal("its root has no /boot/grub/grub.cfg that starts a kernel")
	}
	for _, entry := range entries {
		if !contentName.Match(entry[1]) {
			return refusal(fmt.Sprintf("it finds its root by %.80q, which means one disk", entry[1]))
		}
	}
	return nil
}

const watchUnit = `[Unit]
Description=Tell the cluster whether the system disk's mirror is whole
ConditionPathExists=` + nodeprogram.Path + `
StartLimitIntervalSec=0

[Service]
ExecStart=` + nodeprogram.Path + ` watch-mirror
Restart=always
RestartSec=10
CapabilityBoundingSet=
NoNewPrivileges=yes
ProtectSystem=strict
ProtectHome=yes
PrivateDevices=yes
`

// Adapt readies an OS for life on a mirror.
func Adapt(root *os.Root) error {
	const units, watch = "etc/systemd/system/", "ingot-node-mirror.service"
	link := func(target, name string) error {
		return errors.Join(root.MkdirAll(path.Dir(name), 0o755), root.RemoveAll(name), root.Symlink(target, name))
	}
	return errors.Join(
		// A member that grew would lose the superblock at its end, so neither systemd nor cloud-init may grow one.
		link("/dev/null", units+"systemd-repart.service"),
		root.WriteFile("etc/growroot-disabled", nil, 0o644),
		root.WriteFile(units+watch, []byte(watchUnit), 0o644),
		link("../"+watch, units+"multi-user.target.wants/"+watch),
	)
}
