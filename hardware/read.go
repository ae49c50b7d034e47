package hardware

import (
	"github.com/gocarina/gocsv"

	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/base/textfile"
)

// The limits that docs/input-files.md states.
const (
	maxFileBytes = 32 << 20
	maxRows      = 100_000
	maxColumns   = 1000
	maxCells     = 5_000_000
	maxCellBytes = 4096
)

// ReadFile reads hardware.csv and reports all its faults. It returns every row
// that has a usable address, and a MAC or a BMC to ask for one, so that later checks can run too; the
// fields that a finding names are then left at zero.
//
// A password written as env:NAME or file:PATH is read from there.
func ReadFile(path string) ([]Machine, Findings) {
	text, findings := textfile.Read(path, maxFileBytes)
	if findings != nil {
		return nil, findings
	}
	return parse(path, text)
}

// cells is one row, as text: gocsv would read a VLAN of 010 as octal.
type cells struct {
	Hostname    string `csv:"hostname"`
	MAC         string `csv:"mac"`
	Address     string `csv:"ip_address"`
	Netmask     string `csv:"netmask"`
	Gateway     string `csv:"gateway"`
	Nameservers string `csv:"nameservers"`
	Labels      string `csv:"labels"`
	Disk        string `csv:"disk"`
	VolumeDisk  string `csv:"volume_disk"`
	BMCAddress  string `csv:"bmc_ip"`
	BMCUsername string `csv:"bmc_username"`
	BMCPassword string `csv:"bmc_password"`
	VLAN        string `csv:"vlan_id"`
	Arch        string `csv:"arch"`
	OtherMACs   string `csv:"other_macs"`
	BondMACs    string `csv:"bond_macs"`
	BondMode    string `csv:"bond_mode"`
	MTU         string `csv:"mtu"`
	IPv6Address string `csv:"ipv6_address"`
	IPv6Gateway string `csv:"ipv6_gateway"`
}

func parse(path, text string) ([]Machine, Findings) {
	t := &table{path: path}
	if !t.read(text) {
		return nil, t.findings
	}
	var all []cells
	if err := gocsv.UnmarshalDecoder(t, &all); err != nil {
		return nil, append(t.findings, finding.Place{File: path}.Error(err.Error(), ""))
	}
	machines := make([]Machine, 0, len(all))
	seen := newLedger(len(all))
	for i := range all {
		r := row{table: t, cells: &all[i], record: t.records[i]}
		machine := r.machine()
		seen.add(r, machine)
		if (machine.MAC != nil || r.leavesMACToBMC() && machine.BMC != nil) && machine.Address.IsValid() {
			machines = append(machines, machine)
		}
	}
	return machines, append(t.findings, seen.subnetFindings(path)...)
}
