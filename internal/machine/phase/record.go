package phase

import (
	"context"
	"net"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
)

// IsClaimed tells whether a cluster's machine owns hardware.
func IsClaimed(hardware *tinkv1.Hardware) bool { return hardware.Labels[tinkv1.OwnerNameLabel] != "" }

// IsProvisioned tells whether the install that hardware's owner ordered has finished.
func IsProvisioned(hardware *tinkv1.Hardware) bool {
	return hardware.Annotations[tinkv1.ProvisionedAnnotation] == "true"
}

// HoldsInstall tells whether erasing the machine would lose an OS that this store put there.
func HoldsInstall(hardware *tinkv1.Hardware) bool {
	return slices.ContainsFunc(hardware.Status.Installs, func(install tinkv1.Install) bool { return install.Finished })
}

// DescribeInstalls says what a machine that HoldsInstall stands to lose.
func DescribeInstalls(hardware *tinkv1.Hardware) string {
	for _, install := range slices.Backward(hardware.Status.Installs) {
		if install.Finished && install.Cluster != "" {
			return "the data of a node of " + install.Cluster
		}
	}
	return "an earlier install"
}

// InstallsOfNode returns the installs of Hardware that is a node of cluster. The record of an earlier
// release names no cluster. A node that was restored from an export has none, and gets one that vouches for no id.
func InstallsOfNode(hardware *tinkv1.Hardware, cluster string) []tinkv1.Install {
	installs := slices.Clone(hardware.Status.Installs)
	if slices.ContainsFunc(installs, func(install tinkv1.Install) bool { return install.Finished && install.Cluster == cluster }) {
		return installs
	}
	for i, install := range slices.Backward(installs) {
		if install.Finished && install.Cluster == "" {
			installs[i].Cluster = cluster
			return installs
		}
	}
	unrecorded := tinkv1.Install{Cluster: cluster, Finished: true}
	if len(hardware.Spec.Disks) > 0 {
		unrecorded.Device = hardware.Spec.Disks[0].Device
	}
	return append(installs, unrecorded)
}

// ChangeStatus stores what edit does to the Hardware's status. It fails when someone
// else has changed the Hardware since it was read.
func ChangeStatus(ctx context.Context, store client.Client, hardware *tinkv1.Hardware, edit func(*tinkv1.HardwareStatus)) error {
	before := hardware.DeepCopy()
	edit(&hardware.Status)
	if equality.Semantic.DeepEqual(before.Status, hardware.Status) {
		return nil
	}
	return store.Status().Patch(ctx, hardware, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

// WipeOrder names the Workflow with which a command erases a machine that is in no cluster.
func WipeOrder(hardware *tinkv1.Hardware) client.ObjectKey {
	return client.ObjectKey{Namespace: hardware.Namespace, Name: "wipe-" + string(hardware.UID)}
}

// MACs returns those of the machine's NICs, spelt as in a Workflow's status.
func MACs(hardware *tinkv1.Hardware) (macs []string) {
	for _, nic := range hardware.Spec.Interfaces {
		if nic.DHCP == nil {
			continue
		}
		if mac, err := net.ParseMAC(nic.DHCP.MAC); err == nil {
			macs = append(macs, mac.String())
		}
	}
	return macs
}
