//go:build e2e

package agent

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/ingot/ingot/workflows/internal/protocol"
)

// usedDisk is a disk that some OS has been put on.
type usedDisk struct {
	*testing.T
	file, device string
}

// newUsedDisk runs prepare, and then fill in a new filesystem at the disk's eighth MiB. Both get the disk as $0.
func newUsedDisk(t *testing.T, prepare, filesystem, fill string) usedDisk {
	file := filepath.Join(t.TempDir(), "disk")
	shell(t, `truncate -s 400M "$0"; `+prepare+`
		loop=$(losetup --find --show --offset 8M --sizelimit 320M "$0"); trap 'losetup --detach $loop' EXIT
		mkfs.$1 -q $loop; mkdir "$0.d"; mount $loop "$0.d"
		put() { for name; do mkdir -p "$(dirname "$name")"; echo text > "$name"; done; }
		(cd "$0.d"; `+fill+`) || failed=yes; umount "$0.d"; test -z "${failed-}"`, file, filesystem)
	return usedDisk{t, file, ""}
}

const (
	onePartition = `sgdisk -n 1:8M:+320M "$0"`
	// cutPower keeps the disk as it is while it is mounted, with a file that is deleted and still open.
	cutPower = `; exec 3> orphan; rm orphan; sync -f .; cp --sparse=always "$0" "$0.cut"; mv "$0.cut" "$0"`
	seeded   = `put etc/os-release etc/cloud/cloud.cfg.d/zz-ingot.cfg usr/bin/kubelet var/lib/cloud/seed/nocloud/meta-data
		echo '{"instance-id": "old"}' > var/lib/cloud/seed/nocloud/meta-data`
)

// try runs an action in a new boot, and tells whether it has changed the disk.
func (d *usedDisk) try(action func(device string) protocol.Action, known ...string) (result protocol.Result, changed bool) {
	if d.device == "" {
		d.device = attach(d.T, d.file)
		shell(d.T, `partx --update "$0" || true`, d.device)
	}
	before := checksum(d.T, d.file)
	k := newTask(d.T)
	k.knownInstalls = known
	result = k.try(action(d.device))
	k.close()
	return result, checksum(d.T, d.file) != before
}

func (d *usedDisk) wantKept(action func(device string) protocol.Action, known ...string) {
	d.Helper()
	result, changed := d.try(action, known...)
	if wantRefused(d.T, result); changed {
		d.Fatal("the disk has changed")
	}
}

func (d *usedDisk) wantErased(action func(device string) protocol.Action, known ...string) {
	d.Helper()
	if result, changed := d.try(action, known...); result.Failed || !changed {
		d.Errorf("got %+v, and the disk has changed: %t", result, changed)
	}
}

func newInstall(device string) protocol.Action { return install("new/1", device) }

// inLVM makes a volume group whose one volume starts at the disk's eighth MiB. Its metadata is LVM's own work.
func inLVM(options string) string {
	return fmt.Sprintf(`sgdisk -n 1:7M:+380M "$0"; pv=$(losetup --find --show --offset 7M --sizelimit 380M "$0")
		lvm() { LVM_SYSTEM_DIR="$(dirname "$0")" command lvm "$@" --driverloaded=n --devices $pv \
			--config 'devices/obtain_device_list_from_udev=0 global/activation=0' || failed=yes; }
		lvm vgcreate vg $pv; lvm lvcreate -an -Zn -n root %s; losetup --detach $pv; test -z "${failed-}"`, options)
}

func TestANodeIsKnownByWhatIsOnItsDisk(t *testing.T) {
	const kubeadm = `put etc/os-release etc/kubernetes/kubelet.conf`
	for name, test := range map[string]struct{ prepare, filesystem, fill string }{
		"kubeadm":                {onePartition, "ext4", kubeadm},
		"kubeadm on an MBR":      {`echo 16384,655360 | sfdisk -q "$0"`, "xfs", kubeadm},
		"in a logical partition": {`printf '2048,,5\n16384,655360\n' | sfdisk -q "$0"`, "ext4", kubeadm},
		"k3s":                    {onePartition, "ext4", `put var/lib/rancher/k3s/agent/kubelet.kubeconfig`},
		"RKE2 with its own /var": {onePartition, "xfs", `put lib/rancher/rke2/server/db/etcd/name`},
		"Talos":                  {onePartition, "xfs", `put lib/kubelet/pki/kubelet.crt`},
		"Bottlerocket's data":    {onePartition, "xfs", `put var/lib/kubelet/cpu_manager_state`},
		"CoreOS":                 {onePartition, "xfs", `put ostree/deploy/fedora-coreos/var/lib/kubelet/pods/1-2/etc-hosts`},
		"a Btrfs subvolume": {onePartition, "btrfs", `btrfs subvolume create var; put var/lib/kubelet/config.yaml
			btrfs subvolume create other; btrfs subvolume set-default other`},
		"etcd's own disk":       {onePartition, "ext4", `put member/wal/0.wal`},
		"ext4 that lost power":  {onePartition, "ext4", kubeadm + cutPower},
		"XFS, known to its log": {onePartition, "xfs", `put usr/bin/kubelet; cd /; umount "$0.d"; mount $loop "$0.d"; cd "$0.d"; ` + kubeadm + cutPower},
		"in LVM":                {inLVM("-L 320M vg"), "ext4", kubeadm},
		"in LVM, in pieces":     {inLVM("-L 320M vg $pv:40-79 $pv:0-39"), "ext4", kubeadm},
		"on a mirror": {`sgdisk -n 1:7M:+380M "$0"; printf '\374\116\053\251\001' | dd of="$0" bs=1 seek=7344128 conv=notrunc
			for field in '72 \001' '129 \010' '144 \010'; do
				printf "${field#* }" | dd of="$0" bs=1 seek=$((7344128 + ${field% *})) conv=notrunc; done`, "ext4", kubeadm},
		"encrypted, so who knows": {`sgdisk -n 1:1M:+4M "$0"; printf 'LUKS\272\276' | dd of="$0" bs=1M seek=1 conv=notrunc`, "ext4", "true"},
	} {
		t.Run(name, func(t *testing.T) {
			d := newUsedDisk(t, test.prepare, test.filesystem, test.fill)
			d.wantKept(newInstall, "other/1")
			d.wantErased(func(device string) protocol.Action { return install("new/1", device, "REIMAGE", "true") })
		})
	}
}

func TestWhatIsNoNodeIsErased(t *testing.T) {
	const webServer = `put etc/os-release var/www/index.html; ln -s /nowhere lib`
	for name, test := range map[string]struct{ prepare, filesystem, fill string }{
		"an image that never ran": {onePartition, "ext4", seeded + `; mkdir -p etc/kubernetes/manifests var/lib/kubelet
			put var/lib/rancher/k3s/agent/images/airgap.tar`},
		"another OS":                 {onePartition, "xfs", webServer},
		"another OS that lost power": {onePartition, "ext4", webServer + cutPower},
		"another OS in Btrfs":        {onePartition, "btrfs", webServer + cutPower},
		"another OS in LVM":          {inLVM("-L 320M vg"), "ext4", webServer},
		"a write with no table yet":  {"true", "ext4", `put etc/kubernetes/kubelet.conf`},
	} {
		t.Run(name, func(t *testing.T) {
			d := newUsedDisk(t, test.prepare, test.filesystem, test.fill)
			d.wantErased(newInstall)
		})
	}
}

func TestANodeThatHasLostItsIDIsKnownByItsSeed(t *testing.T) {
	for name, action := range map[string]func(string) protocol.Action{
		"image": newInstall,
		"wipe":  func(device string) protocol.Action { return wipe(device, "old") },
		"file":  func(device string) protocol.Action { return order("writefile", device+"p1", "REIMAGE", "") },
	} {
		t.Run(name, func(t *testing.T) {
			d := newUsedDisk(t, onePartition, "ext4", seeded+`; put var/lib/cloud/instances/old/boot-finished`)
			d.wantKept(action, "older/1")
			result, changed := d.try(func(device string) protocol.Action { return install("old/1", device) })
			if !result.AlreadyInstalled || changed {
				t.Errorf("an old copy of the state: got %+v, and the disk has changed: %t", result, changed)
			}
			d.wantErased(action, "old/1")
		})
	}
}

func TestAnUnfinishedWriteOfANodesCopyIsNoNode(t *testing.T) {
	source := newUsedDisk(t, onePartition, "ext4", seeded+`; put etc/kubernetes/kubelet.conf`).file
	file := filepath.Join(t.TempDir(), "disk")
	shell(t, `truncate -s 400M "$0"`, file)
	device := attach(t, file)
	for range 2 {
		k := taskWith(t, source)
		unfinished := install("new/1", device)
		unfinished.Finishes = false
		k.do(unfinished)
		k.close()
	}
	wantRefused(t, taskWith(t, source).try(install("other/1", device)))
}

func TestListingANodesPartitionsChangesNothing(t *testing.T) {
	d := newUsedDisk(t, onePartition, "ext4", `put etc/os-release etc/kubernetes/kubelet.conf`+cutPower)
	result, changed := d.try(func(device string) protocol.Action { return order("writefile", device+"p9", "REIMAGE", "") })
	if wantFailure(t, result, "name partition 1"); changed {
		t.Error("the disk has changed")
	}
}

func TestABlankDiskProvesNoWipeWhileAnotherHoldsANode(t *testing.T) {
	m := newFileMachine(t)
	shell(t, `mkdir -p "$0.d/etc/kubernetes"; touch "$0.d/etc/kubernetes/kubelet.conf"; mkfs.ext4 -q -d "$0.d" "$0"`, m.drive("A"))
	// The agent looks into a disk through a loop device, and the machine's /dev has none.
	shell(t, `mknod /dev/loop-control c 10 237; for n in $(seq 0 127); do mknod /dev/loop$n b 7 $n; done`)
	m.plug("B", "A")
	wantFailure(t, m.leaves("A", wipe("/dev/sda", "old"), "old/1"), "serial A", "a Kubernetes node")
}
