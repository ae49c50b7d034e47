package workflows

import (
	"cmp"
	"context"
	"net"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
)

// hardwareByMAC indexes Hardware by the MAC of each interface.
const hardwareByMAC = "hardwareByMAC"

func macsOf(object client.Object) (macs []string) {
	for _, nic := range object.(*tinkv1.Hardware).Spec.Interfaces {
		if nic.DHCP == nil {
			continue
		}
		if mac, err := net.ParseMAC(nic.DHCP.MAC); err == nil {
			macs = append(macs, mac.String())
		}
	}
	return macs
}

// hardwareName returns the name of the Hardware that a session's machine is, or "".
// A Workflow's hardwareRef names one machine at most, and its tasks may name several.
func (e *Engine) hardwareName(s session) string {
	var listed tinkv1.HardwareList
	// The cache fails only while the manager stops.
	_ = e.client.List(context.Background(), &listed, client.InNamespace(s.workflow.Namespace),
		client.MatchingFields{hardwareByMAC: s.mac.String()}, client.UnsafeDisableDeepCopy)
	switch len(listed.Items) {
	case 0:
		return ""
	case 1:
		return listed.Items[0].Name
	}
	return s.workflow.Spec.HardwareRef
}

func (e *Engine) machineName(s session) string { return cmp.Or(e.hardwareName(s), s.mac.String()) }

// hardwareOfAgent returns Hardware that has the session's MAC, or empty Hardware and an error.
func (e *Engine) hardwareOfAgent(ctx context.Context, s session) (*tinkv1.Hardware, error) {
	// The cache may not have seen new Hardware yet.
	if name := cmp.Or(e.hardwareName(s), s.workflow.Spec.HardwareRef); name != "" {
		hardware := &tinkv1.Hardware{}
		err := e.live.Get(ctx, client.ObjectKey{Namespace: s.workflow.Namespace, Name: name}, hardware)
		if err != nil || slices.Contains(macsOf(hardware), s.mac.String()) {
			return hardware, err
		}
	}
	return &tinkv1.Hardware{}, apierrors.NewNotFound(tinkv1.GroupVersion.WithResource("hardware").GroupResource(), s.mac.String())
}
