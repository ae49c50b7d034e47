package hardware

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/ingot/ingot/internal/base/finding"
)

const (
	colHostname    = "hostname"
	colMAC         = "mac"
	colAddress     = "ip_address"
	colNetmask     = "netmask"
	colGateway     = "gateway"
	colNameservers = "nameservers"
	colLabels      = "labels"
	colDisk        = "disk"
	colBMCAddress  = "bmc_ip"
	colBMCUsername = "bmc_username"
	colBMCPassword = "bmc_password"
	colVLAN        = "vlan_id"
	colArch        = "arch"
	colOtherMACs   = "other_macs"
	colBondMACs    = "bond_macs"
	colBondMode    = "bond_mode"
	colMTU         = "mtu"
	colIPv6Address = "ipv6_address"
	colIPv6Gateway = "ipv6_gateway"

	// The header must end within this many bytes, and have this many of our names.
	maxHeaderOffset = 64 << 10
	minHeaderNames  = 3
)

var (
	requiredColumns = []string{colHostname, colMAC, colAddress, colNetmask, colGateway, colNameservers, colLabels, colDisk}
	allColumns      = append(slices.Clone(requiredColumns), colBMCAddress, colBMCUsername, colBMCPassword, colVLAN, colArch, colOtherMACs, colVolumeDisk,
		colBondMACs, colBondMode, colMTU, colIPv6Address, colIPv6Gateway)

	// otherWords are suggested, not accepted: EKS Anywhere ignores such columns,
	// so a working file may use them for something else.
	otherWords = map[string]string{
		"host": colHostname, "name": colHostname, "macaddress": colMAC, "ip": colAddress, "address": colAddress,
		"mask": colNetmask, "subnetmask": colNetmask, "defaultgateway": colGateway, "dns": colNameservers,
		"dnsservers": colNameservers, "vlan": colVLAN, "architecture": colArch, "bmc": colBMCAddress,
		"bmcuser": colBMCUsername, "username": colBMCUsername, "bmcpass": colBMCPassword, "password": colBMCPassword,
		"bond": colBondMACs, "ipv6": colIPv6Address, "gateway6": colIPv6Gateway,
	}
	secretHeading = regexp.MustCompile(`(?i)bmc|pass|pw|secret`)
)

// squash reduces "IP Address" and "ip_address" to one spelling.
func squash(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}

// columnNamed returns the column that a heading names, or "".
func columnNamed(heading string) string {
	heading = squash(heading)
	for _, column := range allColumns {
		if heading == strings.ReplaceAll(column, "_", "") {
			return column
		}
	}
	return ""
}

func newCSVReader(text string, separator rune) *csv.Reader {
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma = separator
	reader.FieldsPerRecord = -1
	// A tab counts as a space here, so trimming would swallow empty cells.
	reader.TrimLeadingSpace = separator != '\t'
	return reader
}

// findHeader returns the separator and the line of the record that names the
// most columns. The line is 0 if there is none.
func findHeader(text string) (separator rune, line int) {
	most := minHeaderNames - 1
	for _, candidate := range ",;\t" {
		reader := newCSVReader(text[:min(len(text), maxHeaderOffset)], candidate)
		for {
			record, err := reader.Read()
			if errors.Is(err, io.EOF) {
				break
			}
			if err != nil {
				continue
			}
			names := map[string]bool{"": true}
			for _, cell := range record {
				names[columnNamed(cell)] = true
			}
			count := len(names) - 1
			if strings.HasPrefix(record[0], "#") {
				count-- // A comment that repeats the header loses to the header.
			}
			if count > most {
				most, separator = count, candidate
				line, _ = reader.FieldPos(0)
			}
		}
	}
	return separator, line
}

// nameColumns fills t.columns from the header's cells.
func (t *table) nameColumns(headings []string, line int) {
	at := func(field, value string) finding.Place {
		return finding.Place{File: t.path, Line: line, Field: field, Value: value}
	}
	t.columns = make([]string, len(headings))
	var unknown []int
	for i, heading := range headings {
		t.holdsSecrets = t.holdsSecrets || secretHeading.MatchString(heading)
		switch column := columnNamed(heading); {
		case column == "":
			unknown = append(unknown, i)
		case slices.Contains(t.columns, column):
			t.findings.Add(at(column, "").Error(fmt.Sprintf("is the name of columns %d and %d", slices.Index(t.columns, column)+1, i+1), "delete or rename one of them"))
		default:
			t.columns[i] = column
		}
	}
	absent := slices.DeleteFunc(slices.Clone(allColumns), func(column string) bool { return slices.Contains(t.columns, column) })
	for _, i := range unknown {
		heading := tidy(headings[i])
		if heading == "" {
			continue
		}
		switch meant := meantColumn(heading, absent); {
		case meant == "":
			t.findings.Add(at("column", heading).Warning("is not one that Ingot reads, so it is ignored", "keep it for your own notes, or delete it"))
		case slices.Contains(requiredColumns, meant):
			t.findings.Add(at("column", heading).Error("is not one that Ingot reads, and "+meant+" is missing", "rename it to "+meant))
			// Its cells can be checked in this run too.
			t.columns[i] = meant
			absent = slices.DeleteFunc(absent, func(column string) bool { return column == meant })
		default:
			t.findings.Add(at("column", heading).Warning("is not one that Ingot reads, so it is ignored", "if you meant "+meant+", rename it"))
		}
	}
	for _, column := range absent {
		if slices.Contains(requiredColumns, column) && (column != colMAC || slices.Contains(absent, colBMCAddress)) {
			t.findings.Add(at(column, "").Error("the header has no such column", "add it; the file needs "+strings.Join(requiredColumns, ", ")))
		}
	}
}

// meantColumn returns the absent column that an unknown heading most likely stands for, or "".
func meantColumn(heading string, absent []string) string {
	if column := otherWords[squash(heading)]; slices.Contains(absent, column) {
		return column
	}
	// Without the test of the first letter, "rack" would be a misspelt "mac".
	if column, found := finding.Nearest(heading, absent); found && strings.EqualFold(column[:1], heading[:1]) {
		return column
	}
	return ""
}
