package app

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/ingot/ingot/internal/app/stack"
	"github.com/ingot/ingot/internal/cluster/certificates"
	"github.com/ingot/ingot/internal/cluster/provider"
	"github.com/ingot/ingot/internal/machine/journal"
	"github.com/ingot/ingot/internal/machine/kubeevents"
	"github.com/ingot/ingot/internal/machine/timeline"
	"github.com/ingot/ingot/internal/store/state"
)

// History is what a management cluster knows in place of a state folder's journal.
type History struct {
	// Entries are the machines' Events, oldest first. Those expire, so the objects speak for a node that has none.
	Entries []journal.Entry
	// Expiries tell when each cluster's certificates expire.
	Expiries []timeline.Event
}

// ReadHistory needs no `ingot serve` to be running.
func ReadHistory(ctx context.Context, kubeconfig string) (h History, err error) {
	store, err := state.Connect(kubeconfig)
	if err != nil {
		return h, err
	}
	if h.Entries, err = kubeevents.Read(ctx, store, stack.Namespace); err != nil {
		return h, err
	}
	var clusters clusterv1.ClusterList
	if err := store.List(ctx, &clusters, client.InNamespace(stack.Namespace)); err != nil {
		return h, err
	}
	for _, cluster := range clusters.Items {
		f, err := readFleet(ctx, store, cluster.Name)
		if err != nil {
			return h, err
		}
		for _, n := range f.where((*node).chosen) {
			h.add(n)
		}
		if note, noted := cluster.Annotations[expiryAnnotation]; noted {
			h.Expiries = append(h.Expiries, certificates.Describe(cluster.Name, note, time.Now()))
		}
	}
	return h, nil
}

// add also speaks for a node that came to its end while no command was following it, or so long ago that the Event is gone.
func (h *History) add(n *node) {
	event, ended := n.standing(), true
	switch {
	case n.owner.Status.GetTypedPhase() == clusterv1.MachinePhaseRunning:
		event = n.event(timeline.Ready, timeline.Reached, "its Machine is Running")
	case n.installFailed():
		event = n.event(timeline.Action, timeline.Failed, provider.FailureOf(&n.workflow))
	case n.firstBootIs(metav1.ConditionFalse):
		event = n.event(timeline.Kubeadm, timeline.Failed, n.firstBoot().Message)
	default:
		ended = false
	}
	if !slices.ContainsFunc(h.Entries, func(e journal.Entry) bool {
		// Older ones are of the machine's last cluster.
		return e.Machine == event.Machine && !e.At.Before(n.owner.CreationTimestamp.Time) && (!ended || e.Stage == event.Stage && e.Kind == event.Kind)
	}) {
		event.At = time.Now()
		h.Entries = append(h.Entries, journal.EntryOf(event))
	}
}
