package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	anywherev1 "github.com/ingot/ingot/api/anywhere/v1alpha1"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/cluster/addons"
	"github.com/ingot/ingot/internal/cluster/nodesettings"
	"github.com/ingot/ingot/internal/input/clusterfile"
)

// addOnErrors are those of one attempt. Without the network no node gets Ready, so its failure ends the wait for them.
type addOnErrors struct{ network, usable, others error }

// fileForAddOns returns the cluster file with the pod network that is Ingot's to install now.
func (p *Plan) fileForAddOns() *clusterfile.Cluster {
	// A cluster that is recovered or restored has its network already.
	isMade := !p.Exists() && p.consent.Takeover == nil
	if isMade || meta.IsStatusConditionFalse(p.Object.Status.Conditions, anywherev1.CiliumInstalled) {
		return p.File.AtCreation()
	}
	return p.File
}

// CheckAddOns attaches the charts and manifests to the cluster file, and looks for the images of Cilium and kube-vip.
func (p *Plan) CheckAddOns(ctx context.Context, from Sources) finding.List {
	file := p.fileForAddOns()
	set, findings := addons.Fetch(ctx, file, from.CacheDir, from.Registries)
	p.fetched = set
	pulls, more := set.NetworkPulls(ctx, file)
	if plane := p.groups[0]; plane.Holder == nodesettings.ByKubeVIP && (!p.Initialized() || plane.beginsToShare()) {
		pulls = append(pulls, addons.Pull{
			Image: cmp.Or(file.Choices.KubeVIPImage, nodesettings.KubeVIPImage),
			At:    plane.At.Count,
			Fix:   "copy kube-vip's image to the mirror, or name another with --kube-vip-image",
		})
	}
	pulls = slices.DeleteFunc(pulls, func(pull addons.Pull) bool { return p.isPreloaded(pull.Image) })
	return slices.Concat(findings, more, addons.CheckPulls(ctx, file, from.Registries, p.Inputs.ArchFor(file.ControlPlane.NodeGroup), pulls))
}

// noteFirstAddOns stores, before a cluster is made, that it has yet to be usable, and whether it is to get a Cilium that nothing installs later.
func (r *round) noteFirstAddOns(ctx context.Context, p *Plan) error {
	meta.RemoveStatusCondition(&r.status.Conditions, anywherev1.CiliumInstalled)
	meta.RemoveStatusCondition(&r.status.Conditions, anywherev1.Usable)
	if p.consent.Takeover != nil {
		return nil
	}
	r.setCondition(anywherev1.Usable, false, anywherev1.ReasonInProgress, "")
	if p.File.AtCreation().CNI != p.File.CNI {
		r.setCondition(anywherev1.CiliumInstalled, false, anywherev1.ReasonInProgress, "")
	}
	return r.save(ctx)
}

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
	// Only a new cluster is asked, since the user's own policies may later keep a probe out.
	var needs addons.Needs
	isNew := meta.IsStatusConditionFalse(r.status.Conditions, anywherev1.Usable)
	if isNew {
		needs = addons.Needs{DNS: r.plan.hasPodNetwork() || len(set.Network) > 0, LocalStorage: len(set.Storage) > 0}
	}
	result, isDone := r.installing.poll(r, key, func(ctx context.Context) (addOnErrors, bool) {
		result := installAddOns(ctx, kubeconfig, set, needs, say)
		return result, result != addOnErrors{}
	})
	if isDone && isNew && cmp.Or(result.network, result.usable) == nil {
		r.setCondition(anywherev1.Usable, true, anywherev1.Usable, "")
	}
	if isDone && result.network == nil && meta.IsStatusConditionFalse(r.status.Conditions, anywherev1.CiliumInstalled) {
		r.setCondition(anywherev1.CiliumInstalled, true, "Installed", "")
	}
	switch err := cmp.Or(result.network, result.usable, result.others); {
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

// installAddOns ends at the first failure. The user's own come once the cluster can serve their pods.
func installAddOns(ctx context.Context, kubeconfig []byte, set addons.Set, needs addons.Needs, say func(string, ...any)) addOnErrors {
	if err := addons.Install(ctx, kubeconfig, set.Network, say); err != nil {
		return addOnErrors{network: err}
	}
	err := addons.Install(ctx, kubeconfig, set.Storage, say)
	if err == nil {
		err = addons.AwaitUsable(ctx, kubeconfig, needs, say)
	}
	if err != nil {
		return addOnErrors{usable: err}
	}
	return addOnErrors{others: addons.Install(ctx, kubeconfig, slices.Concat(set.Removals, set.Own, set.Metrics), say)}
}
