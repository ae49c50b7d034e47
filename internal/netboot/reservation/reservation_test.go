package reservation

import (
	"fmt"
	"strings"
	"testing"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
)

func TestParse(t *testing.T) {
	nic, err := Parse(&tinkv1.DHCP{
		MAC: "02:00:5e:10:00:0a", VLANID: "120",
		IP:                    &tinkv1.IP{Address: "192.0.2.11", Netmask: "255.255.255.128", Gateway: "192.0.2.1"},
		NameServers:           []string{"192.0.2.2", "192.0.2.3"},
		TimeServers:           []string{"192.0.2.4"},
		ClasslessStaticRoutes: []tinkv1.ClasslessStaticRoute{{DestinationDescriptor: "10.0.0.0/8", Router: "192.0.2.5"}},
	})
	const want = "{02:00:5e:10:00:0a [] 192.0.2.11/25 192.0.2.1 [192.0.2.2 192.0.2.3] [192.0.2.4] [{10.0.0.0/8 192.0.2.5}] 120  0 invalid Prefix invalid IP}"
	if got := fmt.Sprint(nic); err != nil || got != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}

func TestParseNamesEveryFault(t *testing.T) {
	_, err := Parse(&tinkv1.DHCP{MAC: "eth0", VLANID: "4095", IP: &tinkv1.IP{Address: "2001:db8::1", Netmask: "255.0.255.0"}})
	for _, want := range []string{`"eth0"`, `"4095"`, `"2001:db8::1"`, `"255.0.255.0"`} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want it to name %s", err, want)
		}
	}
}

func TestBadOptionalValuesAreLeftOut(t *testing.T) {
	nic, findings := Read(&tinkv1.DHCP{
		MAC: "02:00:5e:10:00:0a", VLANID: "120,130",
		IP:          &tinkv1.IP{Address: "192.0.2.11", Netmask: "255.255.255.0", Gateway: "192.0.2.300"},
		NameServers: []string{"dns", "127.0.0.53", "192.0.2.3"},
		TimeServers: []string{"ntp.example.com"},
		ClasslessStaticRoutes: []tinkv1.ClasslessStaticRoute{
			{DestinationDescriptor: "10.0.0.0", Router: "192.0.2.5"}, {DestinationDescriptor: "10.0.0.0/8", Router: "router"},
		},
	})
	const want = "{02:00:5e:10:00:0a [] 192.0.2.11/24 invalid IP [192.0.2.3] [] [] 120  0 invalid Prefix invalid IP}"
	if got := fmt.Sprint(nic); got != want || findings.HasErrors() || len(findings) != 7 {
		t.Errorf("got %s with %v; want %s with 7 warnings", got, findings, want)
	}
}
