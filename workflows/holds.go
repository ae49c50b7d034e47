package workflows

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/ingot/ingot/api/infrastructure/v1beta1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/machine/phase"
)

// The reasons of the condition Waiting.
const (
	reasonClaimed    = "HardwareClaimed"
	reasonReleased   = "HardwareJustReleased"
	reasonNotClaimed = "HardwareNotClaimed"
	reasonNotAllowed = "WorkflowNotAllowed"
	// reasonWrongHardware fails a Workflow, since no change to a machine would mend it.
	reasonWrongHardware = "WrongHardware"
)

// reclaimTime is how long a cluster has to claim again a machine that it has released, as it does to reinstall one.
const reclaimTime = 30 * time.Second

// hold is why a Workflow must leave its machines alone: their power, their allowPXE and their disks.
type hold struct {
	reason, message string
	// mac is that of the machine in question.
	mac string
}

// findHold returns nil if a rendered Workflow may go on. Every step that touches a machine asks it first.
// from reads the Hardware and its claim, and must be the store itself where a machine is about to be touched.
func (l ledger) findHold(ctx context.Context, from client.Reader, workflow *tinkv1.Workflow) (*hold, error) {
	own, err := hardwareOf(ctx, from, workflow)
	if client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	// A cluster replaces its own Workflow when a machine's MAC is corrected.
	if state := workflow.Status.State; state == tinkv1.WorkflowStatePending && !isClusters(workflow) {
		if err := l.checkHardwareRef(ctx, &workflow.Status, own); err != nil {
			return &hold{reasonWrongHardware, err.Error(), workflow.Status.AgentID}, nil //nolint:nilerr // The fault is the Workflow's.
		}
	}
	for _, mac := range machinesAhead(workflow) {
		listed, err := l.hardwareWithMAC(ctx, from, mac, own)
		if err != nil {
			return nil, err
		}
		for _, hardware := range listed {
			if found, err := l.holdOn(ctx, from, workflow, hardware, mac); found != nil || err != nil {
				return found, err
			}
		}
	}
	return nil, nil
}

// machinesAhead returns the MACs of the machines that the Workflow has yet to touch.
func machinesAhead(workflow *tinkv1.Workflow) (macs []string) {
	for _, task := range workflow.Status.Tasks {
		isDone := len(task.Actions) > 0 && task.Actions[len(task.Actions)-1].State == tinkv1.WorkflowStateSuccess
		if (!isDone || workflow.Status.State == tinkv1.WorkflowStatePost) && !slices.Contains(macs, task.AgentID) {
			macs = append(macs, task.AgentID)
		}
	}
	return macs
}

func (l ledger) holdOn(ctx context.Context, from client.Reader, workflow *tinkv1.Workflow,
	hardware *tinkv1.Hardware, mac string,
) (*hold, error) {
	machine, err := l.claimant(ctx, from, hardware)
	name := client.ObjectKeyFromObject(hardware)
	isOwn := name == client.ObjectKey{Namespace: workflow.Namespace, Name: workflow.Spec.HardwareRef}
	switch {
	case err != nil:
		return nil, err
	case machine != nil && !isFirstInstall(workflow, hardware, machine):
		message := fmt.Sprintf("Hardware %s belongs to %s, and is left alone until it is released", name, describeClaimant(machine))
		return &hold{reasonClaimed, message, mac}, nil
	case machine == nil && isOwn && isClusters(workflow):
		message := fmt.Sprintf("the Workflow was made for a cluster's machine, which has not claimed Hardware %s: delete the Workflow", name)
		return &hold{reasonNotClaimed, message, mac}, nil
	case !hardware.AllowsWorkflow(mac):
		message := fmt.Sprintf("Hardware %s has allowWorkflow: false, and is left alone until that is true", name)
		return &hold{reasonNotAllowed, message, mac}, nil
	}
	return nil, nil
}

// findReclaim holds a Workflow that has waited behind a cluster a little longer, if that cluster goes on.
// It returns how long. Otherwise it would start to erase a machine that is free only between two Machines.
func (l ledger) findReclaim(ctx context.Context, stored *tinkv1.WorkflowStatus) (*hold, time.Duration, error) {
	waiting, left := stored.Condition(tinkv1.Waiting), reclaimTime
	switch {
	case waiting == nil || waiting.Time == nil:
		return nil, 0, nil
	case waiting.Reason == reasonReleased:
		left -= time.Since(waiting.Time.Time)
	case waiting.Reason != reasonClaimed:
		return nil, 0, nil
	}
	listed, err := l.hardwareWithMAC(ctx, l.live, stored.AgentID, &tinkv1.Hardware{})
	if err != nil || left <= 0 {
		return nil, 0, err
	}
	for _, hardware := range listed {
		installs := hardware.Status.Installs
		if len(installs) == 0 || installs[len(installs)-1].Cluster == "" {
			continue
		}
		cluster := &metav1.PartialObjectMetadata{}
		cluster.SetGroupVersionKind(clusterv1.GroupVersion.WithKind("Cluster"))
		err := l.live.Get(ctx, client.ObjectKey{Namespace: hardware.Namespace, Name: installs[len(installs)-1].Cluster}, cluster)
		if client.IgnoreNotFound(err) != nil {
			return nil, 0, err
		}
		if err == nil && cluster.DeletionTimestamp == nil {
			message := fmt.Sprintf("the cluster %s has released Hardware %s, and has %.0f seconds to claim it again",
				cluster.Name, hardware.Name, reclaimTime.Seconds())
			return &hold{reasonReleased, message, stored.AgentID}, left, nil
		}
	}
	return nil, 0, nil
}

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
func (st *store) claimant(ctx context.Context, from client.Reader, hardware *tinkv1.Hardware) (*infrav1.TinkerbellMachine, error) {
	key := client.ObjectKey{
		Namespace: cmp.Or(hardware.Labels[tinkv1.OwnerNamespaceLabel], hardware.Namespace),
		Name:      hardware.Labels[tinkv1.OwnerNameLabel],
	}
	if key.Name == "" {
		var machines infrav1.TinkerbellMachineList
		err := st.client.List(ctx, &machines, client.InNamespace(hardware.Namespace), client.MatchingFields{machineByHardware: hardware.Name})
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
