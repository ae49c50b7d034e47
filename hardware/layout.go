package hardware

import (
	"encoding/csv"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/ingot/ingot/internal/base/ipv4"
	"github.com/ingot/ingot/internal/base/textfile"
)

// Layout is the columns and the separator of one hardware.csv, for writing a row that fits it.
type Layout struct {
	// Header is the file's own.
	Header string
	// Unwritten is set if no file has this header, so that a row is of use only together with it.
	Unwritten bool
	separator rune
	columns   []string
}

// ReadLayout returns the layout of the file at path, or the usual one if there is no header to be read there.
func ReadLayout(path string) Layout {
	var text string
	// A pipe has been read already.
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		text, _ = textfile.Read(path, maxFileBytes) // ReadFile reports the faults.
	}
	separator, line := findHeader(text)
	if line == 0 {
		return newLayout(append(slices.Clone(requiredColumns), colArch))
	}
	t := &table{path: path}
	t.read(text)
	return Layout{Header: strings.Split(text, "\n")[line-1], separator: separator, columns: t.columns}
}

// Draft returns a row with all that m has but its BMC, and the columns that it leaves for the user to fill.
// An address that is a whole subnet gives only the netmask.
func (l Layout) Draft(m Machine) (row string, blanks []string) {
	known := m.cells()
	for _, column := range l.columns {
		if known[column] == "" && slices.Contains(requiredColumns, column) {
			blanks = append(blanks, column)
		}
	}
	return l.row(known), blanks
}

func (l Layout) row(known map[string]string) string {
	cells := make([]string, len(l.columns))
	for i, column := range l.columns {
		cells[i] = known[column]
	}
	return l.line(cells)
}

func (l Layout) line(cells []string) string {
	var text strings.Builder
	writer := csv.NewWriter(&text)
	writer.Comma = l.separator
	_ = writer.WriteAll([][]string{cells}) // A Builder takes all.
	return strings.TrimSuffix(text.String(), "\n")
}

// Text returns a file that lists the machines, without their BMCs.
func Text(machines []Machine) string {
	l := newLayout(allColumns)
	lines := []string{l.Header}
	for _, m := range machines {
		lines = append(lines, l.row(m.cells()))
	}
	return strings.Join(lines, "\n") + "\n"
}

func newLayout(columns []string) Layout {
	return Layout{Header: strings.Join(columns, ","), Unwritten: true, separator: ',', columns: columns}
}

// cells returns the machine's row by column.
func (m Machine) cells() map[string]string {
	known := map[string]string{
		colHostname: m.Hostname, colMAC: m.MAC.String(), colOtherMACs: list(m.OtherPorts), colArch: m.Arch,
		colNameservers: list(m.Nameservers), colDisk: m.Disk, colVolumeDisk: m.VolumeDisk,
	}
	if m.Address.IsValid() {
		known[colNetmask] = m.NIC().Netmask()
	}
	if m.Address.IsValid() && !ipv4.Reserved(m.Address, m.Address.Addr()) {
		known[colAddress] = m.Address.Addr().String()
	}
	if m.Gateway.IsValid() {
		known[colGateway] = m.Gateway.String()
	}
	if m.VLAN != 0 {
		known[colVLAN] = strconv.Itoa(m.VLAN)
	}
	if m.Bond != "" {
		known[colOtherMACs], known[colBondMACs], known[colBondMode] = "", list(m.OtherPorts), string(m.Bond)
	}
	if m.MTU != 0 {
		known[colMTU] = strconv.Itoa(m.MTU)
	}
	if m.IPv6Address.IsValid() {
		known[colIPv6Address] = m.IPv6Address.String()
	}
	if m.IPv6Gateway.IsValid() {
		known[colIPv6Gateway] = m.IPv6Gateway.String()
	}
	var labels []string
	for _, key := range slices.Sorted(maps.Keys(m.Labels)) {
		labels = append(labels, key+"="+m.Labels[key])
	}
	known[colLabels] = strings.Join(labels, "|")
	return known
}

func list[T fmt.Stringer](values []T) string {
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i] = value.String()
	}
	return strings.Join(texts, "|")
}
