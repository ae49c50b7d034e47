package workflows

import (
	"cmp"
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/ingot/ingot/api/infrastructure/v1beta1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/machine/phase"
)

const (
	machineKind = "TinkerbellMachine"
	// machineByHardware indexes TinkerbellMachines by the Hardware that they have claimed.
	machineByHardware = "machineByHardware"
)

func claimedHardwareOf(object client.Object) []string {
	if spec := object.(*infrav1.TinkerbellMachine).Spec; spec.ProviderID != "" {
		return []string{spec.HardwareName}
	}
	return nil
}

// claimant returns the TinkerbellMachine that has claimed hardware, or nil. One that the store lacks has only its name.
// The claim is in the Hardware's labels and in the machine's spec. Either counts, since `kubectl replace` drops labels.
func (e *Engine) claimant(ctx context.Context, from client.Reader, hardware *tinkv1.Hardware) (*infrav1.TinkerbellMachine, error) {
	key := client.ObjectKey{
		Namespace: cmp.Or(hardware.Labels[tinkv1.OwnerNamespaceLabel], hardware.Namespace),
		Name:      hardware.Labels[tinkv1.OwnerNameLabel],
	}
	if key.Name == "" {
		var machines infrav1.TinkerbellMachineList
		err := e.client.List(ctx, &machines, client.InNamespace(hardware.Namespace), client.MatchingFields{machineByHardware: hardware.Name})
		if err != nil || len(machines.Items) == 0 {
			return nil, err
		}
		return &machines.Items[0], nil
	}
	machine := &infrav1.TinkerbellMachine{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
	return machine, client.IgnoreNotFound(from.Get(ctx, key, machine))
}

// describeClaimant names a machine's cluster, as far as it is known.
func describeClaimant(machine *infrav1.TinkerbellMachine) string {
	if cluster := machine.Labels[clusterv1.ClusterNameLabel]; cluster != "" {
		return "the cluster " + cluster
	}
	return "the cluster of the TinkerbellMachine " + machine.Name
}

// isClusters tells whether the Workflow was made for a cluster's machine.
func isClusters(workflow *tinkv1.Workflow) bool {
	return slices.ContainsFunc(workflow.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.Kind == machineKind })
}

// isFirstInstall tells whether the Workflow installs the machine that has claimed hardware, and has yet to.
// It goes by the owner's UID, which no Workflow from another store has.
func isFirstInstall(workflow *tinkv1.Workflow, hardware *tinkv1.Hardware, machine *infrav1.TinkerbellMachine) bool {
	return metav1.IsControlledBy(workflow, machine) && !phase.IsProvisioned(hardware) && !machine.Status.Initialization.Provisioned
}
