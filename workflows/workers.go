package workflows

import (
	"context"
	"net"
	"slices"
	"strings"

	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
)

// hardwareByAgentID indexes the Hardware that has an agentID.
const hardwareByAgentID = "hardwareByAgentID"

func agentIDOf(object client.Object) []string {
	if id := object.(*tinkv1.Hardware).Spec.AgentID; id != "" {
		return []string{workerKey(id)}
	}
	return nil
}

// workerKey is the same for every spelling of a MAC.
func workerKey(worker string) string {
	if mac, err := net.ParseMAC(strings.TrimSpace(worker)); err == nil {
		return mac.String()
	}
	return worker
}

// macOfWorker returns the MAC under which a task's worker will enrol, or nil.
// own is the Workflow's Hardware, which the cache may not have yet.
func (st *store) macOfWorker(ctx context.Context, workflow *tinkv1.Workflow, own *tinkv1.Hardware, worker string) net.HardwareAddr {
	key := workerKey(worker)
	var named tinkv1.HardwareList
	// The cache fails only while the manager stops.
	_ = st.client.List(ctx, &named, client.InNamespace(workflow.Namespace), client.MatchingFields{hardwareByAgentID: key})
	if slices.Contains(agentIDOf(own), key) {
		named.Items = []tinkv1.Hardware{*own}
	}
	if len(named.Items) == 1 && !slices.Contains(macsOf(&named.Items[0]), key) {
		return bootMAC(&named.Items[0])
	}
	mac, _ := net.ParseMAC(key)
	return mac
}

// bootMAC returns the MAC of the first interface that may netboot, or else of
// the first that gets DHCP, or nil.
func bootMAC(hardware *tinkv1.Hardware) (first net.HardwareAddr) {
	for _, nic := range hardware.Spec.Interfaces {
		mac, err := net.ParseMAC(ptr.Deref(nic.DHCP, tinkv1.DHCP{}).MAC)
		switch {
		case err != nil || nic.DisableDHCP:
		case allowsNetboot(nic):
			return mac
		case first == nil:
			first = mac
		}
	}
	return first
}

func allowsNetboot(nic tinkv1.Interface) bool {
	return nic.Netboot != nil && ptr.Deref(nic.Netboot.AllowPXE, false)
}
