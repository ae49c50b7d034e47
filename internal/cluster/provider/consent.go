package provider

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
)

// ApproveEraseAnnotation on a Cluster names, between commas, the machines that it may
// take although they hold an install. A name is taken out when its machine is claimed.
const ApproveEraseAnnotation = "ingot/approve-erase"

// HoldsInstall tells whether erasing the machine would lose an OS that this store put there.
func HoldsInstall(hardware *tinkv1.Hardware) bool {
	return slices.ContainsFunc(hardware.Installs(), func(install tinkv1.Install) bool { return install.Finished })
}

// DescribeInstalls says what a machine that HoldsInstall stands to lose.
func DescribeInstalls(hardware *tinkv1.Hardware) string {
	for _, install := range slices.Backward(hardware.Installs()) {
		if install.Finished && install.Cluster != "" {
			return "the data of a node of " + install.Cluster
		}
	}
	return "an earlier install"
}

func entries(cluster *clusterv1.Cluster, annotation string) []string {
	return strings.FieldsFunc(cluster.Annotations[annotation], func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}

// mayReimage goes by the UID, so that a copy of the Cluster in another store is no consent.
func mayReimage(cluster *clusterv1.Cluster, hardware *tinkv1.Hardware) bool {
	return slices.Contains(entries(cluster, tinkv1.ReimageAnnotation), string(hardware.UID))
}

// mayErase takes a machine's listing for consent, unless it holds an install.
func mayErase(cluster *clusterv1.Cluster, hardware *tinkv1.Hardware) bool {
	approved := slices.Contains(entries(cluster, ApproveEraseAnnotation), hardware.Name)
	return !HoldsInstall(hardware) || approved || mayReimage(cluster, hardware)
}

func awaitsApproval(cluster *clusterv1.Cluster, hardware *tinkv1.Hardware) progress {
	return progress{ReasonAwaitingApproval, fmt.Sprintf("%s holds %s, which would be lost. To erase it, annotate the Cluster %s with %s=%[1]s",
		hardware.Name, DescribeInstalls(hardware), cluster.Name, ApproveEraseAnnotation)}
}

// useUp takes one machine's entry out of a consent on the Cluster.
func (p *provider) useUp(ctx context.Context, cluster *clusterv1.Cluster, annotation, entry string) error {
	given := entries(cluster, annotation)
	if !slices.Contains(given, entry) {
		return nil
	}
	left := slices.DeleteFunc(given, func(other string) bool { return other == entry })
	return p.change(ctx, cluster, func() { metav1.SetMetaDataAnnotation(&cluster.ObjectMeta, annotation, strings.Join(left, ",")) })
}

// InstallsOfNode returns the installs of Hardware that is a node of cluster. The record of an earlier
// release names no cluster. A node that was restored from an export has none, and gets one that vouches for no id.
func InstallsOfNode(hardware *tinkv1.Hardware, cluster string) []tinkv1.Install {
	installs := slices.Clone(hardware.Installs())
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
