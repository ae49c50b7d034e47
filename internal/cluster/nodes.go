package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	anywherev1 "github.com/ingot/ingot/api/anywhere/v1alpha1"
	"github.com/ingot/ingot/internal/cluster/provider"
	"github.com/ingot/ingot/internal/machine/timeline"
)

const (
	// shortagePatience lets Hardware that is being stored or released reach the provider.
	shortagePatience = 20 * time.Second
	// verdictPatience is how long the first boot's report and the API server may
	// disagree before the API server is believed. The reporter may have given up, or
	// the machine restarted, while Ingot was stopped.
	verdictPatience = 3 * time.Minute
	tokenInterval   = time.Minute
)

// followed is what the controller remembers of one node.
type followed struct {
	// last is the node as it was last seen with its Hardware.
	last *Node
	// isSettled is set once it is a node in use. If it goes down later, that holds up no change to the others.
	isSettled bool
	// wasReady and wasLeaving are set once the timeline has been told so, as it has been of obstacle.
	wasReady, wasLeaving bool
	obstacle             string
	// stuckSince is when the provider began to wait for the user, and doubtSince when
	// the first boot's report and the cluster began to disagree.
	stuckSince, doubtSince time.Time
	tokenChecked           time.Time
}

// failure is something that only the user can mend.
type failure struct {
	message string
	// refused is the machine that the message tells the user to name with --reimage, if any.
	refused string
	// isFatal ends the wait for the other nodes.
	isFatal bool
}

// observation is what a round has found of the nodes and the add-ons.
type observation struct {
	live    map[string]*corev1.Node
	liveErr error
	// isServed says that a node has finished its first boot, so that the API server can be used.
	isServed      bool
	networkFailed bool
	// awaited is what is on its way, and notReady the nodes that do not work now.
	awaited  []string
	notReady map[Role][]string
	failures []failure
}

func (o *observation) waitFor(what string) { o.awaited = append(o.awaited, what) }
func (o *observation) fail(f failure)      { o.failures = append(o.failures, f) }

// nodeOf returns nil unless the cluster has a Node for n.
func (o *observation) nodeOf(n *Node) *corev1.Node {
	return o.live[cmp.Or(n.Owner.Status.NodeRef.Name, n.Hardware.Name)]
}

func (r *round) followNodes(ctx context.Context) *observation {
	seen := &observation{live: map[string]*corev1.Node{}, notReady: map[Role][]string{}}
	if r.Initialized() {
		asker := cmp.Or(r.plan, &Plan{State: r.State})
		var nodes []corev1.Node
		nodes, seen.liveErr = asker.LiveNodes(ctx)
		for i := range nodes {
			seen.live[nodes[i].Name] = &nodes[i]
		}
	}
	r.noteDepartures()
	r.keepLabels(ctx, seen)
	for _, n := range r.Nodes {
		name := cmp.Or(n.Hardware.Name, n.Owner.Name)
		if n.Leaving() {
			seen.waitFor(name + " to leave")
			continue
		}
		m := r.machines[n.Owner.UID]
		r.keepToken(ctx, n, m)
		isReady, fault := r.follow(n, m, seen)
		if !isReady {
			seen.notReady[n.Role()] = append(seen.notReady[n.Role()], name)
		}
		switch {
		case fault != nil && !r.IsToGo(n):
			fault.isFatal = n.IsControlPlane()
			seen.fail(*fault)
		case !m.isSettled && !r.lacksPermit(n), n.Joined() && AwaitsClusterAPI(seen.nodeOf(n)):
			seen.waitFor(name)
		}
	}
	return seen
}

// lacksPermit tells whether the node gets no further until a plan is approved.
func (r *round) lacksPermit(n *Node) bool {
	reason := n.readiness().Reason
	return r.status.Plan != nil && (reason == provider.ReasonAwaitingApproval || reason == provider.ReasonNoHardware)
}

// follow tells whether the node works now, or else what has failed, if anything has.
func (r *round) follow(n *Node, m *followed, seen *observation) (isReady bool, fault *failure) {
	if !m.isSettled {
		if fault = cmp.Or(r.stuck(n, m), installFailure(n, n == r.First())); fault != nil || !n.Installed() {
			return false, fault
		}
		// The first boot's news comes through the store, so nothing is polled until it is over.
		isKnown := r.Initialized() && (n.Joined() || n == r.First())
		if isOver, fault := m.firstBootIsOver(n, isKnown, time.Now()); !isOver {
			return false, fault
		}
		r.next = min(r.next, busyInterval)
	}
	seen.isServed = r.Initialized() && r.Workload != nil
	if obstacle := r.obstacle(n, seen); obstacle != "" {
		r.next = min(r.next, 2*busyInterval)
		// A change in place takes things down on purpose, and tells its own news.
		if !m.isSettled || !r.IsChangingInPlace() {
			r.tell(n, m, obstacle)
			m.wasReady = false
		}
		return false, nil
	}
	if !m.wasReady {
		r.Events.Record(n.event(timeline.Ready, timeline.Reached, r.describeReady(n)))
	}
	m.isSettled, m.wasReady, m.obstacle = true, true, ""
	return true, nil
}

func (r *round) describeReady(n *Node) string {
	state := "Ready"
	if !r.hasPodNetwork() {
		state = "registered"
	}
	if n.IsControlPlane() {
		return "the node is " + state + ", its Machine is Running and the control plane is Available"
	}
	return "the node is " + state + ", and its Machine is Running"
}

// hasPodNetwork goes by what the status last said while there is no plan.
func (r *round) hasPodNetwork() bool {
	if r.plan != nil {
		return r.plan.hasPodNetwork()
	}
	return conditionOf(r.status.Conditions, anywherev1.DefaultCNIConfigured).Reason != reasonCNISkipped
}

// stuck returns what the user has to mend before the provider can order an install.
func (r *round) stuck(n *Node, m *followed) *failure {
	ready := n.readiness()
	switch {
	case !n.waitsForUser() || r.lacksPermit(n) || r.plan == nil || slices.ContainsFunc(r.Nodes, (*Node).Leaving):
		m.stuckSince = time.Time{}
		return nil
	case m.stuckSince.IsZero():
		m.stuckSince = time.Now()
	}
	if left := shortagePatience - time.Since(m.stuckSince); left > 0 {
		r.next = min(r.next, left)
		return nil
	}
	switch {
	case n.IsControlPlane() && !n.Chosen() && r.Initialized() && r.plan.groups[0].Count == 1:
		return &failure{message: "the Machine of the only control plane node was deleted, and no other machine has the cluster's data: " +
			"to install anew, delete the cluster"}
	case ready.Reason == provider.ReasonNoHardware:
		return &failure{message: "no free machine matches the selector for " + n.Owner.Name +
			": add a row to hardware.csv, or lower the count, and run `ingot upgrade cluster`"}
	}
	return &failure{message: fmt.Sprintf("%s cannot be installed: %s", cmp.Or(n.Hardware.Name, n.Owner.Name), ready.Message)}
}

// installFailure returns nil unless the install or the first boot has failed.
func installFailure(n *Node, isFirst bool) *failure {
	name := n.Hardware.Name
	switch {
	case n.Installed() && !n.firstBootIs(metav1.ConditionFalse), !n.Installed() && !n.installFailed():
		return nil
	case provider.WasRefused(&n.Workflow):
		const text = "%s is left as it is: %s\nIf all on its disk may go, run the same command with %s"
		return &failure{message: fmt.Sprintf(text, name, provider.FailureOf(&n.Workflow), ReimageFlag(name)), refused: name}
	case !n.Installed():
		const text = "%s could not be installed: %s\nMend the cause and run the same command again; `ingot logs %[1]s` has the machine's output"
		return &failure{message: fmt.Sprintf(text, name, provider.FailureOf(&n.Workflow))}
	case n.Joined() && !isFirst:
		const text = "%s has joined, but its first boot then failed: %s\n`ingot logs %[1]s` has all its output. " +
			"Mend it in place; or mend its settings, and `ingot upgrade cluster` replaces it"
		return &failure{message: fmt.Sprintf(text, name, n.firstBoot().Message)}
	}
	const text = "the first boot of %s failed: %s\n`ingot logs %[1]s` has all its output. Mend the cause and run the same command with %[3]s"
	return &failure{message: fmt.Sprintf(text, name, n.firstBoot().Message, ReimageFlag(name)), refused: name}
}

// firstBootIsOver prefers the machine's own report, because the commands after
// kubeadm still mend add-ons and flush the disk when the cluster knows the node.
func (m *followed) firstBootIsOver(n *Node, isKnown bool, now time.Time) (bool, *failure) {
	switch {
	case n.firstBootIs(metav1.ConditionTrue):
		return true, nil
	case n.firstBoot() == nil:
		// An OS that never calls is known only through the cluster.
		return isKnown, nil
	case n.firstBootRuns() && !isKnown:
		return false, nil
	case !n.firstBootRuns() && isKnown:
		// The machine restarted too late to matter.
		return true, nil
	case m.doubtSince.IsZero():
		m.doubtSince = now
	}
	if now.Sub(m.doubtSince) < verdictPatience {
		return false, nil
	}
	if name := n.Hardware.Name; !isKnown {
		const text = "%s restarted during its first boot, and is not a node. To install it again, run the same command with %s"
		return false, &failure{message: fmt.Sprintf(text, name, ReimageFlag(name)), refused: name}
	}
	return true, nil
}

// obstacle returns what keeps an installed machine from being a node in use, or "".
func (r *round) obstacle(n *Node, seen *observation) string {
	live := seen.nodeOf(n)
	switch {
	case seen.liveErr != nil:
		return "waiting for the API server: " + seen.liveErr.Error()
	case live == nil || ReadinessOf(live).Status == "":
		return "waiting for the node to report"
	}
	// A node is not Ready before it has a pod network, which may be the user's to install.
	ready := ReadinessOf(live)
	if ready.Status == corev1.ConditionUnknown || ready.Status == corev1.ConditionFalse && r.hasPodNetwork() {
		return "waiting for the node: " + ready.Message
	}
	if n.Owner.Status.GetTypedPhase() != clusterv1.MachinePhaseRunning {
		return "waiting for Cluster API to find the node"
	}
	if AwaitsClusterAPI(live) {
		return "waiting for Cluster API to let pods onto the node"
	}
	available := conditionOf(r.controlPlane.Status.Conditions, clusterv1.AvailableCondition)
	if n.IsControlPlane() && available.Status != metav1.ConditionTrue {
		return "waiting for the control plane to be Available: " + oneLine(available.Message)
	}
	return ""
}

// tell says what a machine is waiting for, once.
func (r *round) tell(n *Node, m *followed, obstacle string) {
	// A server that is stopping gets no answer from anyone.
	if obstacle != m.obstacle && obstacle != "" && r.running.Err() == nil {
		r.Events.Record(n.event(timeline.Ready, timeline.Progress, obstacle))
	}
	m.obstacle = obstacle
	r.next = min(r.next, 2*busyInterval)
}

// noteDepartures also begins to follow the nodes that are new. A machine may have left between two rounds.
func (r *round) noteDepartures() {
	present := sets.New[types.UID]()
	for _, n := range r.Nodes {
		present.Insert(n.Owner.UID)
		if r.machines[n.Owner.UID] == nil {
			r.machines[n.Owner.UID] = &followed{isSettled: n.Joined() && !n.firstBootRuns()}
		}
		m := r.machines[n.Owner.UID]
		if n.Chosen() {
			m.last = n
		}
		if n.Chosen() && n.Leaving() {
			r.announceDeparture(m)
			r.tell(n, m, n.Obstacle())
		}
	}
	for uid, m := range r.machines {
		if present.Has(uid) {
			continue
		}
		delete(r.machines, uid)
		if m.last != nil {
			r.announceDeparture(m)
			r.Events.Record(m.last.event(timeline.Power, timeline.Reached, "no longer a node of "+r.Name+", and free for another use"))
		}
	}
}

func (r *round) announceDeparture(m *followed) {
	if m.wasLeaving {
		return
	}
	m.wasLeaving = true
	r.say("%s is leaving the cluster", m.last.Hardware.Name)
	if !m.last.UsesBMC() {
		r.say("%s has no BMC: switch it off once it has left", m.last.Hardware.Name)
	}
}

// keepToken is for a machine that has yet to join a cluster that runs.
func (r *round) keepToken(ctx context.Context, n *Node, m *followed) {
	if n.Joined() || !r.Initialized() || r.Workload == nil || n == r.First() || time.Since(m.tokenChecked) < tokenInterval {
		return
	}
	m.tokenChecked = time.Now()
	if err := r.restoreToken(ctx, n); err != nil && ctx.Err() == nil {
		r.say("warning: %s may be unable to join, since its token could not be checked: %v", n.Owner.Name, err)
	}
}
