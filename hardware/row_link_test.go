package hardware

import (
	"net"
	"net/netip"
	"strings"
	"testing"

	"github.com/ingot/ingot/internal/base/nic"
)

// linked returns the two usual rows, which end in these cells.
func linked(firstEnd, secondEnd string) string {
	return lines(header+",bond_macs,bond_mode,mtu,ipv6_address,ipv6_gateway,other_macs", first+","+firstEnd, second+","+secondEnd)
}

func TestABondAnMTUAndIPv6AreReadAndWrittenBack(t *testing.T) {
	machines, findings := parse("h.csv", linked("02:00:00:00:00:01|02-00-00-00-00-02,LACP,9000,FD00:1::11,fe80::1,", "02:00:00:00:00:03,,9000,,,"))
	if len(findings) > 0 {
		t.Fatal(report(findings))
	}
	want := machines[0].NIC()
	want.OtherPorts, want.Bond, want.MTU = []net.HardwareAddr{{2, 0, 0, 0, 0, 1}, {2, 0, 0, 0, 0, 2}}, nic.LACP, 9000
	want.IPv6Address, want.IPv6Gateway = netip.MustParsePrefix("fd00:1::11/64"), netip.MustParseAddr("fe80::1")
	if diff := diffMachines(want, machines[0].NIC()); diff != "" || machines[1].Bond != nic.ActiveBackup {
		t.Errorf("%s\nand the default mode is %q", diff, machines[1].Bond)
	}
	machines[0].BMC, machines[1].BMC, machines[0].ArchGiven, machines[1].ArchGiven = nil, nil, true, true
	again, findings := parse("h.csv", Text(machines))
	if diff := diffMachines(machines, again); diff != "" || len(findings) > 0 {
		t.Errorf("after writing: %s\n%s", diff, report(findings))
	}
}

func TestEachFaultOfALinkGetsOneFinding(t *testing.T) {
	const sound = "02:00:00:00:00:01,,,fd00:1::11/64,fd00:1::1,"
	for end, want := range map[string]string{
		"02:00:00:00:00:01,,,,,":                  `h.csv:3: error: bond_macs "02:00:00:00:00:01": lines 2 and 3 have the same MAC`,
		"02:00:5e:10:00:0a,,,,,":                  "lines 2 and 3 have the same MAC",
		"02:00:5e:10:00:0b,,,,,":                  "is in this row twice",
		"02:00:00:00:00,,,,,":                     `bond_macs "02:00:00:00:00": is not a MAC`,
		"02:00:00:00:00:02,balance-rr,,,,":        `bond_mode "balance-rr": is not a bond mode`,
		",802.3ad,,,,":                            "bond_macs names no port",
		"02:00:00:00:00:02,,,,,02:00:00:00:00:03": "is given beside bond_macs",
		",,1200,fd00:1::12,,":                     `mtu "1200": is too small for IPv6`,
		",,500,,,":                                "is not an MTU from 576 to 9216",
		",,jumbo,,,":                              "is not an MTU",
		",,9000,,,":                               `warning: mtu "9000": differs from that of line 2`,
		",,,192.0.2.9/24,,":                       "is not an IPv6 address",
		",,,fe80::12/64,,":                        "is a link-local",
		",,,fd00:1::/64,,":                        "is the first address",
		",,,fd00:1:0::11,,":                       "lines 2 and 3 have the same address",
		",,,fd00:1::1,,":                          "is the gateway on line 2",
		",,,fd00:1::12,fd00:2::1,":                "is outside the machine's subnet fd00:1::/64",
		",,,fd00:1::12,fd00:1::11,":               "is the address of the machine on line 2",
		",,,,fd00:1::1,":                          "ipv6_address is not",
	} {
		_, findings := parse("h.csv", linked(sound, end))
		if got := report(findings); len(findings) != 1 || !strings.Contains(got, want) {
			t.Errorf("%s: got\n%swant one finding with %q", end, got, want)
		}
	}
}
