package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	anywherev1 "github.com/ingot/ingot/api/anywhere/v1alpha1"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/cluster/certificates"
)

const (
	reasonCNISkipped = "SkipUpgradesForDefaultCNIConfigured"
	lacksFile        = "the store does not have the cluster's file, so nothing is changed: apply it to " + anywherev1.SystemNamespace + ", or run `ingot upgrade cluster`"
	// certificateInterval is how often the control plane is asked when its certificates expire.
	certificateInterval = time.Hour
	// maxNamed keeps a rack's names, and maxMessageRunes its faults, within what a status holds.
	maxNamed        = 10
	maxMessageRunes = 8000
)

// observe follows the nodes and the add-ons, sets their conditions, and returns where the cluster stands.
func (r *round) observe(ctx context.Context, steered standing) standing {
	seen := r.followNodes(ctx)
	r.keepAddOns(seen)
	r.describeGroups(seen)
	r.status.KubernetesVersion, r.status.Endpoint = r.KubernetesVersion(), r.CAPI.Spec.ControlPlaneEndpoint.Host
	if seen.isServed && len(seen.notReady[ControlPlane]) == 0 && time.Since(r.certificatesChecked) > certificateInterval {
		r.certificatesChecked, r.expiries = time.Now(), r.CertificatesExpire(ctx)
		r.status.CertificatesExpire = cmp.Or(r.expiries.First(), r.status.CertificatesExpire)
	}

	r.learnAdminGroup(ctx, seen)
	r.status.RefusedMachines = nil
	isFatal := slices.ContainsFunc(seen.failures, func(f failure) bool { return f.isFatal })
	switch {
	case steered.reason != "":
		return steered
	case len(seen.failures) > 0 && (isFatal || len(seen.awaited) == 0):
		// After a worker's failure the others are seen through first, since they need Ingot to go on.
		return r.describeFailures(seen.failures)
	case r.status.Plan != nil && r.plan != nil && (len(seen.awaited) == 0 || r.lacksPermit(r.firstOrdered())):
		return standing{reason: anywherev1.ReasonAwaitingApproval, message: r.plan.describeWait()}
	case r.LacksFile() && slices.ContainsFunc(r.Nodes, (*Node).waitsForUser):
		return failed(clusterInvalid, lacksFile)
	case len(seen.awaited) > 0:
		return inProgress("waiting for " + some(seen.awaited))
	case !r.HasItsShape():
		r.next = min(r.next, busyInterval)
		return inProgress("waiting for Cluster API to bring each group to its count")
	}
	// A cluster that does not answer stays as it was carried out, and gets its copy later.
	if seen.liveErr == nil && r.Initialized() {
		if err := r.keepRecord(ctx); err != nil {
			r.next = min(r.next, 5*busyInterval)
			return inProgress("giving the cluster a copy of its objects: " + err.Error())
		}
	}
	return standing{}
}

// learnAdminGroup asks again for each command, since another store may have revoked the one that this knows.
func (r *round) learnAdminGroup(ctx context.Context, seen *observation) {
	isKnown := r.status.AdminGroup != "" && !r.Object.Status.Consent.Requested
	if isKnown || seen.liveErr != nil || !r.Initialized() || !r.Exists() || r.IsForeign() {
		return
	}
	var err error
	if r.status.AdminGroup, err = certificates.AdminGroup(ctx, r.Workload.Shell); err != nil {
		r.next = min(r.next, busyInterval)
		seen.waitFor("the rights of the kubeconfig: " + err.Error())
	}
}

func (r *round) describeFailures(failures []failure) standing {
	var messages []string
	for _, f := range failures {
		messages = append(messages, f.message)
		if f.refused != "" && len(strings.Join(messages, "\n")) <= maxMessageRunes {
			r.status.RefusedMachines = append(r.status.RefusedMachines, f.refused)
		}
	}
	return failed(machineInvalid, strings.Join(messages, "\n"))
}

func some(names []string) string {
	if len(names) > maxNamed {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxNamed], ", "), len(names)-maxNamed)
	}
	return strings.Join(names, ", ")
}

// describeGroups sets the conditions that EKS Anywhere has, with its reasons.
func (r *round) describeGroups(seen *observation) {
	if r.Initialized() {
		r.setCondition(anywherev1.ControlPlaneInitialized, true, "Initialized", "")
	} else {
		r.setCondition(anywherev1.ControlPlaneInitialized, false, "ControlPlaneInitializationInProgress", "")
	}
	reason, message := r.groupsObstacle(ControlPlane, seen)
	r.setCondition(anywherev1.ControlPlaneReady, reason == "", cmp.Or(reason, anywherev1.Ready), message)
	reason, message = r.groupsObstacle(Worker, seen)
	r.setCondition(anywherev1.WorkersReady, reason == "", cmp.Or(reason, anywherev1.Ready), message)
	switch {
	case !r.hasPodNetwork():
		r.setCondition(anywherev1.DefaultCNIConfigured, false, reasonCNISkipped, "the pod network is the user's to install")
	case seen.networkFailed:
		r.setCondition(anywherev1.DefaultCNIConfigured, false, anywherev1.ReasonFailed, "see the condition "+anywherev1.AddOnsInstalled)
	case !meta.IsStatusConditionTrue(r.status.Conditions, anywherev1.ControlPlaneReady):
		r.setCondition(anywherev1.DefaultCNIConfigured, false, "ControlPlaneNotReady", "")
	default:
		r.setCondition(anywherev1.DefaultCNIConfigured, true, "Configured", "")
	}
}

// groupsObstacle returns no reason if the groups of that role have their counts of nodes that work.
func (r *round) groupsObstacle(role Role, seen *observation) (reason, message string) {
	if !r.Initialized() {
		return "ControlPlaneNotInitialized", ""
	}
	for _, g := range r.groups() {
		counts := fmt.Sprintf("%s has %d of %s", g.name, len(g.nodes), finding.Plural(g.count, "node"))
		switch {
		case (g.workers == nil) != (role == ControlPlane):
		case slices.ContainsFunc(g.nodes, r.isChanging):
			return "InPlaceUpgradeInProgress", g.name + " has a node that is being changed"
		case slices.ContainsFunc(g.nodes, g.isOutdated):
			return "RollingUpgradeInProgress", g.name + " has nodes that are to be replaced"
		case len(g.nodes) < g.count:
			return "ScalingUp", counts
		case len(g.nodes) > g.count:
			return "ScalingDown", counts
		}
	}
	switch names := seen.notReady[role]; {
	case seen.liveErr != nil:
		return "NodesNotReady", "the cluster does not answer: " + seen.liveErr.Error()
	case len(names) > 0:
		return "NodesNotReady", "not Ready: " + some(names)
	}
	return "", ""
}

// conclude sets the conditions Reconciled and Ready.
func (r *round) conclude(s standing) {
	if r.status.ObservedGeneration == 0 {
		r.distrustNewcomer()
	}
	if s.reason == anywherev1.ReasonPaused {
		// No plan stands meanwhile, so an approval that comes now is for none.
		r.status.Consent.SeenApprovals = r.approvals()
	}
	r.status.ObservedGeneration = r.Object.Generation
	r.status.FailureReason, r.status.FailureMessage = s.failure, ""
	if s.failure != "" {
		r.status.FailureMessage = clip(s.message)
	}
	if s.reason != "" {
		r.setCondition(anywherev1.Reconciled, false, s.reason, s.message)
		if r.status.Plan != nil && r.plan != nil && s.reason == anywherev1.ReasonInProgress {
			s = standing{reason: anywherev1.ReasonAwaitingApproval, message: r.plan.describeWait()}
		}
		r.setCondition(anywherev1.Ready, false, s.reason, s.message)
		return
	}

	note := ""
	if r.LacksFile() {
		note = lacksFile
	}
	r.setCondition(anywherev1.Reconciled, true, anywherev1.Reconciled, note)
	r.status.ReconciledGeneration, r.status.ChildrenReconciledGeneration = r.Object.Generation, r.configGenerations
	// The plan is carried out, so what was agreed to it, or withdrawn from it, is over.
	r.status.Consent.Grants, r.status.Consent.Withdrawn, r.status.Consent.Takeover = nil, false, nil
	for _, name := range []string{anywherev1.ControlPlaneReady, anywherev1.WorkersReady} {
		if part := conditionOf(r.status.Conditions, name); part.Status != metav1.ConditionTrue {
			r.setCondition(anywherev1.Ready, false, part.Reason, part.Message)
			return
		}
	}
	r.setCondition(anywherev1.Ready, true, anywherev1.Ready, "")
}

func (r *round) setCondition(name string, holds bool, reason, message string) {
	status := metav1.ConditionFalse
	if holds {
		status = metav1.ConditionTrue
	}
	meta.SetStatusCondition(&r.status.Conditions, metav1.Condition{
		Type: name, Status: status, Reason: reason, Message: clip(message), ObservedGeneration: r.Object.Generation,
	})
}

func clip(message string) string { return fmt.Sprintf("%.*s", maxMessageRunes, message) }

// firstOrdered returns the control plane's node for which all others wait. It is empty once the cluster has started.
func (s *State) firstOrdered() *Node {
	if s.Initialized() || len(s.Nodes) == 0 {
		return &Node{}
	}
	return s.Nodes[0]
}
