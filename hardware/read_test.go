package hardware

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/ingot/ingot/internal/base/finding"
)

const (
	header = "hostname,bmc_ip,bmc_username,bmc_password,mac,ip_address,netmask,gateway,nameservers,labels,disk,vlan_id,arch"
	first  = "edge-01,192.0.2.201,admin,Tr0ub4dor&3,02:00:5e:10:00:0a,192.0.2.11,255.255.255.0,192.0.2.1,192.0.2.1|192.0.2.2,type=cp|rack=a,/dev/sda,10,"
	second = "edge-02,192.0.2.202,admin,Tr0ub4dor&4,02:00:5e:10:00:0b,192.0.2.12,255.255.255.0,192.0.2.1,192.0.2.1,type=worker,/dev/sda,,"
)

func lines(rows ...string) string { return strings.Join(rows, "\n") + "\n" }

// with returns row with cells replaced, given as column, value, column, value...
func with(row string, changes ...string) string {
	cells := strings.Split(row, ",")
	for change := range slices.Chunk(changes, 2) {
		cells[slices.Index(strings.Split(header, ","), change[0])] = change[1]
	}
	return strings.Join(cells, ",")
}

func report(findings Findings) string {
	var text strings.Builder
	for _, f := range findings {
		fmt.Fprintln(&text, f)
	}
	return text.String()
}

func diffMachines(want, got any) string {
	return cmp.Diff(want, got, cmpopts.EquateComparable(netip.Addr{}, netip.Prefix{}), cmpopts.IgnoreFields(Machine{}, "Line"),
		cmpopts.IgnoreFields(BMC{}, "File"), cmp.Transformer("Reveal", Password.Reveal))
}

func TestFormsOfOneRow(t *testing.T) {
	want := []Machine{{
		Hostname: "edge-01", MAC: net.HardwareAddr{2, 0, 0x5e, 0x10, 0, 0x0a},
		Address: netip.MustParsePrefix("192.0.2.11/24"), Gateway: netip.MustParseAddr("192.0.2.1"),
		Nameservers: []netip.Addr{netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("192.0.2.2")},
		Labels:      map[string]string{"type": "cp", "rack": "a"}, Disk: "/dev/sda", VLAN: 10, Arch: ArchX86_64,
		BMC: &BMC{Host: "192.0.2.201", Username: "admin", Password: NewPassword("Tr0ub4dor&3")},
	}}
	plain := lines(header, first)
	for name, text := range map[string]string{
		"plain":                 plain,
		"separator hint":        "sep=;\n" + strings.ReplaceAll(plain, ",", ";"),
		"tabs":                  strings.ReplaceAll(plain, ",", "\t"),
		"spaces after commas":   strings.ReplaceAll(plain, ",", ", "),
		"all quoted":            lines(`"`+strings.ReplaceAll(header, ",", `","`)+`"`, `"`+strings.ReplaceAll(first, ",", `","`)+`"`),
		"headings in words":     lines(strings.ToUpper(strings.ReplaceAll(header, "_", " ")), first),
		"commented header":      lines("# "+header, first),
		"header in a comment":   lines("# "+header, header, first),
		"title with a quote":    lines(`19" rack`, header, first),
		"comments":              lines(header, `# the 19" rack`, first, "#"+second, `"# a, b",,`),
		"header again":          lines(header, first, header),
		"markdown fence":        lines("```csv", header, first, "```"),
		"empty first column":    lines(","+header, ","+first),
		"numbered with #":       lines("no,"+header, "#1,"+first),
		"empty cells added":     lines(header+",,", first+",,,,"),
		"empty cell dropped":    lines(header, strings.TrimSuffix(first, ",")),
		"invisible characters":  lines(header, with(first, colHostname, "\u200bedge-01\u00a0")),
		"bare MAC":              lines(header, with(first, colMAC, "02005E10000A")),
		"prefix in the address": lines(header, with(first, colAddress, "192.0.2.11/24", colNetmask, "")),
		"decimals":              lines(header, with(first, colNetmask, "24.0", colVLAN, `"10,00"`)),
		"VLAN is not octal":     lines(header, with(first, colVLAN, "010")),
		"loose lists":           lines(header, with(first, colLabels, "type = cp | rack=a|", colNameservers, `"192.0.2.1, 192.0.2.2"`)),
	} {
		t.Run(name, func(t *testing.T) {
			got, findings := parse("h.csv", text)
			if diff := diffMachines(want, got); diff != "" || findings.HasErrors() {
				t.Errorf("(-want +got):\n%s%s", diff, report(findings))
			}
		})
	}
}

func TestSpellingsOfAnArchitecture(t *testing.T) {
	for cell, want := range map[string]string{"": ArchX86_64, "AMD64": ArchX86_64, "x86-64": ArchX86_64, "arm64": ArchAArch64, " AArch64 ": ArchAArch64} {
		got, findings := parse("h.csv", lines(header, with(first, colArch, cell)))
		if len(findings) > 0 || got[0].Arch != want || got[0].ArchGiven != (cell != "") {
			t.Errorf("%q: got %+v, want %s\n%s", cell, got, want, report(findings))
		}
	}
}

func TestEachFaultGetsOneFinding(t *testing.T) {
	row := func(changes ...string) string { return lines(header, first, with(second, changes...)) }
	for _, test := range []struct{ text, want string }{
		{" \n", "h.csv: error: is empty"},
		{lines(first), "has no header row"},
		{"apiVersion: v1\n", "is YAML"},
		{lines(header), "h.csv:1: error: no machine is listed"},
		{lines(second, header, first), "h.csv:1: error: this looks like a machine's row"},
		{lines(header+",MAC", first), "mac: is the name of columns 5 and 14"},
		{lines(strings.Replace(header, "gateway", "gatewya", 1), first), "rename it to gateway"},
		{lines(strings.Replace(header, "nameservers", "DNS", 1), first), "rename it to nameservers"},
		{lines(strings.Replace(header, "vlan_id", "vlan", 1), first), "if you meant vlan_id"},
		{lines(strings.Replace(header, "disk", "", 1), first), "disk: the header has no such column"},
		{lines(strings.Replace(header, "arch", "rack", 1), first), "warning: column \"rack\": is not one that Ingot reads, so it is ignored\n    fix: keep it"},
		{lines(header, first, "Total: 1"), ":3: error: only one cell"},
		{lines(header, first, "edge-02,192.0.2.202,admin"), "a cell is missing"},
		{lines(header, first, second+",x"), "there is an extra cell"},
		{lines(header+",notes", first+`,"two`, `lines"`, with(second, colDisk, "")), ":4: error: disk: is empty"},
		{row(colBMCPassword, `a"b`), ":3: error: a cell has a double quote"},
		{row(colBMCPassword, `"ab`), ":3: error: a quoted cell in this row is never closed"},
		{row(colBMCPassword, "ab "), "warning: bmc_password: the spaces around it are dropped"},
		{row(colHostname, "Edge_02"), "fix: write edge-02"},
		{row(colHostname, strings.Repeat("a", 64)), "63 characters"},
		{row(colHostname, "edge-01"), `hostname "edge-01": lines 2 and 3`},
		{row(colMAC, "02:00:5e:10:00"), `mac "02:00:5e:10:00": is not a MAC`},
		{row(colMAC, "02:00:5e:10:00:0b:00:00"), "six pairs"},
		{row(colMAC, "2.005E+10"), "by a spreadsheet"},
		{row(colMAC, "00:00:00:00:00:00"), "any network port"},
		{row(colMAC, "01:00:5e:10:00:0b"), "warning: mac"},
		{row(colAddress, "192.0.2.012"), "leading zeros"},
		{row(colAddress, "2001:db8::1"), `"2001:db8::1": is an IPv6 address`},
		{row(colAddress, "192.0.2.255"), "first or last address of 192.0.2.0/24"},
		{row(colAddress, "192.0.2.12/16"), "disagrees with netmask"},
		{row(colAddress, "192.0.2.11"), "lines 2 and 3 have the same address"},
		{row(colAddress, "192.0.2.1", colGateway, "192.0.2.254"), "is the gateway on line 2"},
		{row(colAddress, "192.0.2.201"), "is the BMC's address on line 2"},
		{row(colNetmask, "33"), `netmask "33"`},
		{row(colNetmask, "25"), "192.0.2.0/25, which lies inside 192.0.2.0/24 of line 2"},
		{row(colGateway, "192.0.2.11"), "is the address of the machine on line 2"},
		{row(colGateway, "192.0.2.0"), "no router may have"},
		{row(colNameservers, "|"), "nameservers: is empty"},
		{row(colNameservers, "dns.example.com"), `"dns.example.com": is not a server's IP address`},
		{row(colLabels, `"type=cp,rack=a"`), "vertical bar"},
		{row(colLabels, "type=cp,rack=a"), "the extra cell is a second label"},
		{row(colLabels, "type=cp|type=worker"), "gives one key two values"},
		{row(colLabels, "worker"), `labels "worker": is not a key=value pair`},
		{row(colLabels, "rack=a b"), "is not a Kubernetes label"},
		{row(colDisk, "mirror:serial:A|serial:a"), "disk \"mirror:serial:A|serial:a\": is a mirror of one disk twice\n    fix: name two different"},
		{lines(header+",volume_disk", first+",/dev/sdb"), "volume_disk \"/dev/sdb\": may mean another disk at each boot"},
		{lines(header+",volume_disk", with(first, colDisk, "mirror:serial:A|serial:B")+",serial:B"), "volume_disk \"serial:B\": is erased by the install"},
		{row(colDisk, "sda"), "disk \"sda\": does not name a disk\n    fix: use a device"},
		{row(colDisk, "/dev/mmcblk0p1"), "use /dev/mmcblk0,"},
		{row(colDisk, "/dev/nvme0"), "fix: use /dev/nvme0n1"},
		{row(colVLAN, "4095"), `vlan_id "4095"`},
		{row(colVLAN, "1.000"), "is not a VLAN id"},
		{row(colArch, "riscv64"), `arch "riscv64"`},
		{row(colBMCAddress, ""), "the row has a BMC login"},
		{row(colBMCAddress, "192.0.2.201"), "the same BMC"},
		{row(colBMCAddress, "192.0.2.300"), "is not the address of a BMC"},
		{row(colBMCAddress, "https://192.0.2.201/redfish/v1/Systems/1"), "the same BMC"},
		{row(colBMCAddress, "ipmi://bmc-2/redfish/v1/Systems/1"), "is not the address of a BMC"},
		{row(colBMCAddress, "https://bmc-2/redfish/v1/Managers/1"), "is not the address of a BMC"},
		{row(colBMCAddress, "https://bmc-2/redfish/v1/Systems/1/Bios"), "is not the address of a BMC"},
		{row(colBMCAddress, "bmc-2:70000"), "is not the address of a BMC"},
		{row(colBMCAddress, "https://root:calvin@bmc"), "error: bmc_ip: holds a login"},
		{row(colBMCPassword, ""), "warning: bmc_ip: comes without"},
		{row(colBMCPassword, "env:INGOT_TEST_UNSET"), "variable INGOT_TEST_UNSET is unset"},
		{row(colBMCPassword, "file:/dev/zero"), "/dev/zero is not a regular file"},
		{row(colBMCPassword, "file:no/such"), "no/such cannot be read"},
	} {
		_, findings := parse("h.csv", test.text)
		findings = slices.DeleteFunc(findings, func(f Finding) bool { return f.Value == "notes" })
		if got := report(findings); len(findings) != 1 || !strings.Contains(got, test.want) {
			t.Errorf("%sgot:\n%swant one finding with %q", test.text, got, test.want)
		}
	}
}

func TestBMCAddresses(t *testing.T) {
	for text, want := range map[string]BMC{
		"192.0.2.9:8443":                              {Host: "192.0.2.9", Port: 8443},
		"2001:db8::9":                                 {Host: "2001:db8::9"},
		"BMC-1.example.com":                           {Host: "bmc-1.example.com"},
		"ipmi://bmc-1:6230":                           {Scheme: "ipmi", Host: "bmc-1", Port: 6230},
		"https://[2001:db8::9]:1/redfish/v1/":         {Scheme: "https", Host: "2001:db8::9", Port: 1},
		"https://bmc-1/redfish/v1/Systems":            {Scheme: "https", Host: "bmc-1"},
		"bmc-1/redfish/v1/Systems/System.Embedded.1/": {Host: "bmc-1", System: "System.Embedded.1"},
	} {
		if diff := diffMachines(&want, parseBMCAddress(text)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", text, diff)
		}
	}
}

func TestARowMayNameASystem(t *testing.T) {
	machines, findings := parse("h.csv", lines(
		"hostname,mac,ip_address,netmask,gateway,nameservers,labels,disk,bmc_ip,bmc_username,bmc_password",
		"n1,02:00:5e:10:00:01,192.0.2.11,24,192.0.2.1,192.0.2.1,type=cp,/dev/sda,https://192.0.2.201/redfish/v1/Systems/1,admin,example"))
	if len(findings) > 0 {
		t.Fatal(report(findings))
	}
	object, _ := machines[0].BMCObjects()
	if got := object.Spec.Connection; got.Host != "192.0.2.201" || got.ProviderOptions.Redfish.SystemName != "1" {
		t.Errorf("got the host %s and %+v, want 192.0.2.201 and the system 1", got.Host, got.ProviderOptions.Redfish)
	}
}

func TestRowsShareABMCOnlyByDifferentSystems(t *testing.T) {
	const systems = "https://192.0.2.201/redfish/v1/Systems/"
	for other, faults := range map[string]int{systems + "2": 0, systems + "1": 1, "192.0.2.201": 1} {
		text := lines(header, with(first, colBMCAddress, systems+"1"), with(second, colBMCAddress, other))
		if _, findings := parse("h.csv", text); len(findings) != faults {
			t.Errorf("%s: got %q, want %d findings", other, report(findings), faults)
		}
	}
}

func TestPasswordsSurviveUnchanged(t *testing.T) {
	const password = ` pa,ss "1" `
	dir := t.TempDir()
	t.Setenv("INGOT_TEST_PASSWORD", password)
	write := func(name, text string) string {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	for _, cell := range []string{`" pa,ss ""1"" "`, "env:INGOT_TEST_PASSWORD", "file:secret", "file:" + write("secret", password+"\r\n")} {
		machines, findings := ReadFile(write("h.csv", lines(header, with(first, colBMCPassword, cell))))
		if len(findings) != 0 {
			t.Fatalf("%s: %s", cell, report(findings))
		}
		if got := machines[0].BMC.Password.Reveal(); got != password {
			t.Errorf("%s: got %q, want %q", cell, got, password)
		}
		if printed := fmt.Sprintf("%v %+v %#v", *machines[0].BMC, *machines[0].BMC, *machines[0].BMC); strings.Contains(printed, "pa,ss") {
			t.Errorf("fmt shows the password: %s", printed)
		}
	}
}

func manyRows(n int) string {
	var text strings.Builder
	text.WriteString(header + "\n")
	for i := range n {
		a, b, c := i/200/250, i/200%250, i%200+2
		fmt.Fprintf(&text, "n-%d,11.%d.%d.%d,admin,Pw!%d,02:00:00:%02x:%02x:%02x,10.%[2]d.%[3]d.%[4]d,24,10.%[2]d.%[3]d.1,192.0.2.1,type=cp,/dev/sda\n", i, a, b, c, i, a, b, c)
	}
	return text.String()
}

func TestLimits(t *testing.T) {
	full := manyRows(maxRows)
	if machines, findings := parse("h.csv", full); len(machines) != maxRows || len(findings) != 0 {
		t.Errorf("at the limit: got %d machines and %d findings", len(machines), len(findings))
	}
	for want, text := range map[string]string{
		"100,000 rows":    full + first,
		"5,000,000 cells": lines(header, strings.Repeat(",", maxCells)),
		"1,000 columns":   lines(header + strings.Repeat(",x", maxColumns)),
		"4,096 bytes":     lines(header, with(first, colLabels, strings.Repeat("a", maxCellBytes+1))),
	} {
		machines, findings := parse("h.csv", text)
		if len(machines) != 0 || findings.Count(finding.Error) != 1 || !strings.Contains(report(findings), want) {
			t.Errorf("got %d machines and\n%swant the limit of %s", len(machines), report(findings), want)
		}
	}
}

func BenchmarkParse(b *testing.B) {
	text := manyRows(10_000)
	for b.Loop() {
		parse("h.csv", text)
	}
}
