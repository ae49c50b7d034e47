package workflows

import (
	"cmp"
	"context"
	"net"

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
	if len(listed.Items) != 1 {
		return s.workflow.Spec.HardwareRef
	}
	return listed.Items[0].Name
}

func (e *Engine) machineName(s session) string { return cmp.Or(e.hardwareName(s), s.mac.String()) }

// hardwareOfAgent returns empty Hardware with its error.
func (e *Engine) hardwareOfAgent(ctx context.Context, s session) (*tinkv1.Hardware, error) {
	hardware, name := &tinkv1.Hardware{}, e.hardwareName(s)
	if name == "" {
		return hardware, apierrors.NewNotFound(tinkv1.GroupVersion.WithResource("hardware").GroupResource(), s.mac.String())
	}
	return hardware, e.live.Get(ctx, client.ObjectKey{Namespace: s.workflow.Namespace, Name: name}, hardware)
}
