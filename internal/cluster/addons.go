package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	anywherev1 "github.com/ingot/ingot/api/anywhere/v1alpha1"
	"github.com/ingot/ingot/internal/cluster/addons"
)

// addOnErrors are those of one attempt. Without the network no node gets Ready, so its failure ends the wait for them.
type addOnErrors struct{ network, others error }

// wantsAddOns tells whether the add-ons have yet to be applied since the Cluster or its attachments changed, or a command asked.
func (r *round) wantsAddOns() bool {
	last := conditionOf(r.status.Conditions, anywherev1.AddOnsInstalled)
	hasChanged := last.ObservedGeneration != r.Object.Generation || r.status.InstalledAttachments != r.attachmentsVersion
	return last.Status != metav1.ConditionTrue || hasChanged || r.status.Consent.Requested
}

// keepAddOns applies them beside the rounds, since a chart may wait for workers that have yet to be installed.
func (r *round) keepAddOns(seen *observation) {
	if r.LacksFile() || !r.wantsAddOns() {
		return
	}
	r.setCondition(anywherev1.AddOnsInstalled, false, anywherev1.ReasonInProgress, "")
	if r.plan == nil || !seen.isServed {
		seen.waitFor("the add-ons")
		return
	}
	kubeconfig, set, say := r.Workload.Kubeconfig, r.addOns, r.say
	key := fmt.Sprint(r.CAPI.UID, r.Object.Generation, r.attachmentsVersion, r.attempt())
	result, isDone := r.installing.poll(r, key, func(ctx context.Context) (result addOnErrors, hasFailed bool) {
		if result.network = addons.Install(ctx, kubeconfig, set.Network, say); result.network == nil {
			result.others = addons.Install(ctx, kubeconfig, slices.Concat(set.Storage, set.Own), say)
		}
		return result, result != addOnErrors{}
	})
	switch err := cmp.Or(result.network, result.others); {
	case !isDone:
		seen.waitFor("the add-ons")
	case err == nil:
		r.status.InstalledAttachments = r.attachmentsVersion
		r.setCondition(anywherev1.AddOnsInstalled, true, "Installed", "")
	default:
		message := err.Error() + ". Mend the cause and run the same command again; no node is installed anew"
		r.setCondition(anywherev1.AddOnsInstalled, false, anywherev1.ReasonFailed, message)
		seen.fail(failure{message: message, isFatal: result.network != nil})
		seen.networkFailed = result.network != nil
	}
}
