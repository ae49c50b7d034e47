package hardware

import (
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestADraftFitsTheFileOnceItsBlanksAreFilled(t *testing.T) {
	newcomer := Machine{
		Hostname: "new", MAC: net.HardwareAddr{2, 0, 0, 0, 0, 7}, Address: netip.MustParsePrefix("192.0.2.0/24"), VLAN: 12, Arch: ArchAArch64,
		Gateway: netip.MustParseAddr("192.0.2.1"), Nameservers: []netip.Addr{netip.MustParseAddr("192.0.2.2"), netip.MustParseAddr("192.0.2.3")},
	}
	for file, want := range map[string]string{
		"": "new,02:00:00:00:00:07,,255.255.255.0,192.0.2.1,192.0.2.2|192.0.2.3,,,aarch64",
		"Rack 4\nMAC;notes;Hostname;IP Address;netmask;gateway;nameservers;labels;disk;bmc_ip;bmc_username;bmc_password;vlan_id\n": "02:00:00:00:00:07;;new;;255.255.255.0;192.0.2.1;192.0.2.2|192.0.2.3;;;;;;12",
		"ip_address\tlabels\tdisk\thostname\tmac\tnetmask\tgateway\tnameservers\n":                                                 "\t\t\tnew\t02:00:00:00:00:07\t255.255.255.0\t192.0.2.1\t192.0.2.2|192.0.2.3",
	} {
		path := filepath.Join(t.TempDir(), "hardware.csv")
		if err := os.WriteFile(path, []byte(file), 0o600); err != nil {
			t.Fatal(err)
		}
		layout := ReadLayout(path)
		row, blanks := layout.Draft(newcomer)
		if row != want || !slices.Equal(blanks, []string{colAddress, colLabels, colDisk}) {
			t.Errorf("for %q got %q, with the blanks %q; want %q", file, row, blanks, want)
		}
		cells := strings.Split(row, string(layout.separator))
		for column, value := range map[string]string{colAddress: "192.0.2.12", colLabels: "type=cp", colDisk: "auto"} {
			cells[slices.Index(layout.columns, column)] = value
		}
		machines, findings := parse(path, layout.Header+"\n"+strings.Join(cells, string(layout.separator))+"\n")
		if findings.HasErrors() || len(machines) != 1 || machines[0].Address.String() != "192.0.2.12/24" {
			t.Errorf("for %q the filled row reads as %v, %v", file, machines, findings)
		}
	}
}
