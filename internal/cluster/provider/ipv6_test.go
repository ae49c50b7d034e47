package provider_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/ingot/ingot/internal/cluster/provider"
)

func TestAMachineWithNoIPv6AddressIsNotErasedForADualStackCluster(t *testing.T) {
	s := newSite(t, startProviders(t))
	s.patch(&corev1.Secret{ObjectMeta: s.meta("bootstrap")}, `{"stringData": {"value": "at `+provider.IPv6Placeholder+`"}}`)
	hardware, machine := s.hardware("h", nil), s.machine("m", nil)
	s.awaitReason(machine, provider.ReasonBadBootstrapData)
	if ordered := s.workflows(); len(ordered) > 0 {
		t.Fatalf("got the Workflows %v", ordered)
	}
	s.patch(hardware, `{"spec": {"interfaces": [{"dhcp": {"mac": "`+testMAC+`", "ip": {"address": "192.0.2.10"}, "ipv6": {"address": "fd00:1::10/64"}}}]}}`)
	s.awaitWorkflow(machine)
	if must(t, s.get(hardware)); *hardware.Spec.UserData != "at fd00:1::10" {
		t.Errorf("got the user data %q", *hardware.Spec.UserData)
	}
}
