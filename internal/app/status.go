package app

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/app/stack"
	"github.com/ingot/ingot/internal/cluster"
	"github.com/ingot/ingot/internal/cluster/certificates"
	"github.com/ingot/ingot/internal/machine/journal"
	"github.com/ingot/ingot/internal/machine/timeline"
)

// MachineStatus is a machine's news, with what it is now.
type MachineStatus struct {
	journal.Entry
	Phase             tinkv1.Phase `json:"phase,omitempty"`
	Address           string       `json:"address,omitempty"`
	Cluster           string       `json:"cluster,omitempty"`
	Role              cluster.Role `json:"role,omitempty"`
	Endpoint          string       `json:"endpoint,omitempty"`
	KubernetesVersion string       `json:"kubernetesVersion,omitempty"`
	Power             string       `json:"power,omitempty"`
	Node              string       `json:"node,omitempty"`
}

// Status returns the news of each machine that has any, and of each cluster's certificates.
// A node's is what its cluster and its BMC have just said. Any other's is its last event, with the time of that.
func (r Report) Status(history []journal.Entry, now time.Time) []MachineStatus {
	news := []MachineStatus{}
	// A timeline leaves out Ingot's own namespace.
	keyOf := func(namespace, name string) string { return cmp.Or(namespace, stack.Namespace) + "/" + name }
	last := map[string]journal.Entry{}
	for _, entry := range journal.Latest(history) {
		last[keyOf(entry.Namespace, entry.Machine)] = entry
	}
	for _, m := range r.Machines {
		key := keyOf(m.Namespace, m.Name)
		entry, hasNews := last[key]
		delete(last, key)
		if !hasNews {
			entry = journal.Entry{At: now, Machine: m.Name, MAC: m.MAC, Stage: timeline.Power, Detail: "not heard from"}
		}
		news = append(news, m.status(entry, now))
	}
	for _, entry := range journal.Latest(history) {
		if _, isLeft := last[keyOf(entry.Namespace, entry.Machine)]; isLeft {
			news = append(news, MachineStatus{Entry: inThePast(entry)})
		}
	}
	for _, c := range r.Clusters {
		if c.CertificatesExpire != nil {
			entry := journal.EntryOf(certificates.Describe(c.Name, c.CertificatesExpire.Time, now))
			news = append(news, MachineStatus{Entry: entry, Cluster: c.Name, Endpoint: c.Endpoint, KubernetesVersion: c.KubernetesVersion})
		}
	}
	return news
}

func (m MachineReport) status(last journal.Entry, now time.Time) MachineStatus {
	entry := journal.Entry{At: now, Machine: m.Name, Namespace: last.Namespace, MAC: m.MAC, Stage: timeline.Ready}
	switch {
	case m.Node == string(corev1.NodeReady):
		entry.Detail = "the node is Ready"
	case m.Node != "":
		entry.Kind, entry.Detail = timeline.Warning, m.Problem
	case m.Cluster != "":
		entry = inThePast(last)
	default:
		// A user's own Workflow ends in the stage Ready, and stays succeeded.
		entry = last
	}
	return MachineStatus{
		Entry: entry, Phase: m.Phase, Address: m.Address, Cluster: m.Cluster, Role: m.Role, Endpoint: m.Endpoint,
		KubernetesVersion: m.KubernetesVersion, Power: m.Power, Node: m.Node,
	}
}

// inThePast keeps a node that was Ready once from passing for one that is.
func inThePast(entry journal.Entry) journal.Entry {
	if entry.Stage == timeline.Ready && entry.Kind == timeline.Reached {
		entry.Kind, entry.Detail = timeline.Warning, "could not ask what it is now; at that time: "+entry.Detail
	}
	return entry
}
