package cluster

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/ingot/ingot/internal/base/conflict"
	"github.com/ingot/ingot/internal/cluster/provider"
)

// waitsForApproval is the value with which a MachineDeployment is paused, which tells it from a pause of the user's.
const waitsForApproval = "waits for approval"

// Withdraw takes back the consent for every machine that has not been written to. It needs
// no controller, since those of a command that was interrupted have stopped already.
func Withdraw(ctx context.Context, store client.Client, name string) error {
	return conflict.Retry(retry.DefaultBackoff, func() error {
		s, err := ReadState(ctx, store, nil, name)
		if err != nil || s.Object.UID == "" {
			return err
		}
		// This comes first, and is not held to the version that was read, since a busy controller would always be ahead.
		const patch = `{"status": {"permits": null, "consent": {"grants": null, "requested": null, "withdrawn": true}}}`
		if err := store.Status().Patch(ctx, &s.Object, client.RawPatch(types.MergePatchType, []byte(patch))); err != nil {
			return err
		}
		for _, n := range s.Nodes {
			if n.Workflow.UID == "" || n.Installed() || n.installFailed() || provider.HasBegunWriting(&n.Hardware, &n.Workflow) {
				continue
			}
			err := store.Delete(ctx, &n.Workflow, client.Preconditions{ResourceVersion: &n.Workflow.ResourceVersion})
			if client.IgnoreNotFound(err) != nil {
				return err
			}
		}
		return holdRollouts(ctx, store, s.groups()...)
	})
}

// holdRollouts keeps Cluster API from going on to the next node of these groups, once the consent for that is gone.
func holdRollouts(ctx context.Context, store client.Client, groups ...storedGroup) error {
	for _, g := range groups {
		isDue := func(n *Node) bool { return g.isOutdated(n) && !n.Leaving() }
		if g.workers == nil || !slices.ContainsFunc(g.nodes, isDue) || metav1.HasAnnotation(g.workers.ObjectMeta, clusterv1.PausedAnnotation) {
			continue
		}
		patch := client.MergeFrom(g.workers.DeepCopy())
		metav1.SetMetaDataAnnotation(&g.workers.ObjectMeta, clusterv1.PausedAnnotation, waitsForApproval)
		if err := store.Patch(ctx, g.workers, patch); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

// endPause leaves a pause of the user's.
func endPause(owner metav1.Object) {
	if why := owner.GetAnnotations()[clusterv1.PausedAnnotation]; why == waitsForApproval || why == changedInPlace {
		delete(owner.GetAnnotations(), clusterv1.PausedAnnotation)
	}
}
