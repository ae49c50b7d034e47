package hardware

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	bmcv1 "github.com/ingot/ingot/api/bmc/v1alpha1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
)

func TestObjects(t *testing.T) {
	machines, _ := parse("h.csv", lines(header,
		with(first, colBMCAddress, "http://bmc-1:8000", colNetmask, "23"),
		with(second, colBMCAddress, "", colBMCUsername, "", colBMCPassword, "")))

	hardware := machines[0].Hardware()
	want := &tinkv1.DHCP{
		MAC: "02:00:5e:10:00:0a", Hostname: "edge-01", LeaseTime: 4294967294, Arch: "x86_64", UEFI: true, VLANID: "10",
		NameServers: []string{"192.0.2.1", "192.0.2.2"},
		IP:          &tinkv1.IP{Address: "192.0.2.11", Netmask: "255.255.254.0", Gateway: "192.0.2.1", Family: 4},
	}
	if diff := cmp.Diff(want, hardware.Spec.Interfaces[0].DHCP); diff != "" {
		t.Errorf("dhcp (-want +got):\n%s", diff)
	}
	bmc, secret := machines[0].BMCObjects()
	if bmc.Name != hardware.Spec.BMCRef.Name || bmc.Spec.Connection.AuthSecretRef.Name != secret.Name {
		t.Errorf("the references do not lead from %s to %s and %s", hardware.Name, bmc.Name, secret.Name)
	}
	if c := bmc.Spec.Connection; c.Host != "http://bmc-1" || !cmp.Equal(c.ProviderOptions.Redfish, &bmcv1.RedfishOptions{Port: 8000}) {
		t.Errorf("got the connection %+v", c)
	}
	if got := string(secret.Data["password"]); got != "Tr0ub4dor&3" {
		t.Errorf("got the password %q", got)
	}

	if bmc, secret := machines[1].BMCObjects(); bmc != nil || secret != nil || machines[1].Hardware().Spec.BMCRef != nil {
		t.Error("a row without a BMC got BMC objects")
	}
}
