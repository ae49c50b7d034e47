package hardware

import (
	"encoding/csv"
	"os"
	"slices"
	"strconv"
	"strings"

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
		columns := append(slices.Clone(requiredColumns), colArch)
		return Layout{Header: strings.Join(columns, ","), Unwritten: true, separator: ',', columns: columns}
	}
	t := &table{path: path}
	t.read(text)
	return Layout{Header: strings.Split(text, "\n")[line-1], separator: separator, columns: t.columns}
}

// Draft returns a row with m's name, MAC, architecture and network, and the columns
// that it leaves for the user to fill. Those include its own address and its disk.
func (l Layout) Draft(m Machine) (row string, blanks []string) {
	known := map[string]string{colHostname: m.Hostname, colMAC: m.MAC.String(), colArch: m.Arch}
	if m.Address.IsValid() {
		known[colNetmask] = m.NIC().Netmask()
	}
	if m.Gateway.IsValid() {
		known[colGateway] = m.Gateway.String()
	}
	for _, server := range m.Nameservers {
		known[colNameservers] = strings.TrimPrefix(known[colNameservers]+"|"+server.String(), "|")
	}
	if m.VLAN != 0 {
		known[colVLAN] = strconv.Itoa(m.VLAN)
	}
	cells := make([]string, len(l.columns))
	for i, column := range l.columns {
		if cells[i] = known[column]; cells[i] == "" && slices.Contains(requiredColumns, column) {
			blanks = append(blanks, column)
		}
	}
	var text strings.Builder
	writer := csv.NewWriter(&text)
	writer.Comma = l.separator
	_ = writer.WriteAll([][]string{cells}) // A Builder takes all.
	return strings.TrimSuffix(text.String(), "\n"), blanks
}
