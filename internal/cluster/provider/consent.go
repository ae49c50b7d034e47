package provider

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	anywherev1 "github.com/ingot/ingot/api/anywhere/v1alpha1"
	infrav1 "github.com/ingot/ingot/api/infrastructure/v1beta1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/base/conflict"
	"github.com/ingot/ingot/internal/machine/phase"
)

// IsManaged tells whether a Cluster's controller keeps the cluster. Otherwise its objects were applied by hand.
func IsManaged(cluster *clusterv1.Cluster) bool {
	return cluster.Labels[anywherev1.ManagedByLabel] == anywherev1.ManagedBy && cluster.Labels[anywherev1.NamespaceLabel] != ""
}

// TargetOf returns the machine as a consent names it.
func TargetOf(hardware *tinkv1.Hardware) anywherev1.Target {
	target := anywherev1.Target{Machine: hardware.Name, MAC: ptr.Deref(bootNIC(hardware), tinkv1.DHCP{}).MAC}
	for _, install := range hardware.Status.Installs {
		if install.Finished {
			target.Install = install.ID
		}
	}
	return target
}

// Approvals returns the machines that an object's annotation names.
func Approvals(object metav1.Object) []string {
	isSeparator := func(r rune) bool { return r == ',' || unicode.IsSpace(r) }
	return strings.FieldsFunc(object.GetAnnotations()[anywherev1.ApproveEraseAnnotation], isSeparator)
}

// UseUpApprovals takes names out of an object's annotation.
func UseUpApprovals(ctx context.Context, store client.Client, object client.Object, names ...string) error {
	given := Approvals(object)
	left := slices.DeleteFunc(slices.Clone(given), func(name string) bool { return slices.Contains(names, name) })
	if len(left) == len(given) {
		return nil
	}
	return conflict.Change(ctx, store, object, func() {
		object.GetAnnotations()[anywherev1.ApproveEraseAnnotation] = strings.Join(left, ",")
		if len(left) == 0 {
			delete(object.GetAnnotations(), anywherev1.ApproveEraseAnnotation)
		}
	})
}

// consent says which machines one TinkerbellMachine may erase.
type consent struct {
	cluster *clusterv1.Cluster
	// permits are those that the Cluster's controller has given the machine's group. Only a managed cluster has any.
	permits []anywherev1.Permit
}

func (p *provider) readConsent(ctx context.Context, cluster *clusterv1.Cluster, machine *infrav1.TinkerbellMachine) (consent, error) {
	if !IsManaged(cluster) {
		return consent{cluster: cluster}, nil
	}
	var object anywherev1.Cluster
	err := p.live.Get(ctx, client.ObjectKey{Namespace: cluster.Labels[anywherev1.NamespaceLabel], Name: cluster.Name}, &object)
	group := cmp.Or(machine.Labels[clusterv1.MachineDeploymentNameLabel], cluster.Name)
	permits := slices.DeleteFunc(object.Status.Permits, func(permit anywherev1.Permit) bool { return permit.Group != group })
	return consent{cluster, permits}, client.IgnoreNotFound(err)
}

// permit tells whether the machine may be erased. To a cluster that was applied by
// hand a machine's listing is consent, unless it holds an install and is not approved.
func (c consent) permit(hardware *tinkv1.Hardware) (permit anywherev1.Permit, isGiven bool) {
	if !IsManaged(c.cluster) {
		return permit, phase.IsClaimed(hardware) || !phase.HoldsInstall(hardware) || slices.Contains(Approvals(c.cluster), hardware.Name)
	}
	for _, permit := range c.permits {
		if permit.Machine == hardware.Name && permit.Target == TargetOf(hardware) {
			return permit, true
		}
	}
	return permit, false
}

// await says what a machine that has no permit waits for.
func (c consent) await(hardware *tinkv1.Hardware) progress {
	if IsManaged(c.cluster) {
		const text = "%s may not be erased until the plan of the Cluster %s says so: see that Cluster's status"
		return progress{ReasonAwaitingApproval, fmt.Sprintf(text, hardware.Name, c.cluster.Name)}
	}
	const text = "%s holds %s, which would be lost. To erase it, annotate the Cluster %s with %s=%[1]s"
	message := fmt.Sprintf(text, hardware.Name, phase.DescribeInstalls(hardware), c.cluster.Name, anywherev1.ApproveEraseAnnotation)
	return progress{ReasonAwaitingApproval, message}
}

// HasBegunWriting tells whether a Workflow has begun to erase a disk of the machine.
func HasBegunWriting(hardware *tinkv1.Hardware, workflow *tinkv1.Workflow) bool {
	isOwn := func(install tinkv1.Install) bool { return install.Workflow() == workflow.UID }
	return workflow.UID != "" && slices.ContainsFunc(hardware.Status.Installs, isOwn)
}
