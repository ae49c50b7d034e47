package hardware

import (
	"regexp"
	"slices"
	"strings"
)

// A shape is what a column's values look like, mistyped ones included.
var (
	addressShape = regexp.MustCompile(`^(?:(?:\d[\dOolx]{0,3}(?:[.,][\dOolx]{0,4}){2,}|[0-9a-fA-F]{0,4}(?::[0-9a-fA-F]{0,4}){2,})(?:[/:]\d*)?[|;, ]*)+$`)
	labelShape   = regexp.MustCompile(`^(?:[\w./-]+ *= *[\w.-]+[|;, ]*)+$`)
	macShape     = regexp.MustCompile(`^(?:\w{1,2}(?:[:. -]\w{0,3}){4,}|[0-9a-fA-F]{4}(?:\.\w{3,5}){2}|\d[.,]\d+E\+\d+)$`)
	macsShape    = regexp.MustCompile(`^(?:\w{2}(?:[:-]\w{0,3}){4,}[|;, ]*)+$|` + macShape.String())
	numberShape  = regexp.MustCompile(`^\d{1,4}$`)
	nameShape    = regexp.MustCompile(`^[\pL\w. -]+$`)
	plainWord    = regexp.MustCompile(`^[a-z0-9]+$`)
	// numberedName is a machine's name as most sites give them, such as node-a or node1.
	numberedName = regexp.MustCompile(`^[a-z][a-z0-9]*(?:[-.][a-z0-9.-]+|\d)$`)

	shapes = map[string]*regexp.Regexp{
		colMAC:         macShape,
		colAddress:     addressShape,
		colNetmask:     regexp.MustCompile(`^/?\d{1,2}$|` + addressShape.String()),
		colGateway:     addressShape,
		colNameservers: addressShape,
		colLabels:      labelShape,
		colDisk:        regexp.MustCompile(`^(?:/dev/|serial:|wwn:|mirror:|auto$|[sv]d[a-z]\d?$|nvme\d)`),
		colVolumeDisk:  regexp.MustCompile(`^(?:/dev/|serial:|wwn:|mirror:|auto$)`),
		colBMCAddress:  regexp.MustCompile(`^\w+://[^@?]*$|` + addressShape.String()),
		colVLAN:        numberShape,
		colMTU:         numberShape,
		colOtherMACs:   macsShape,
		colBondMACs:    macsShape,
		colBondMode:    regexp.MustCompile(`(?i)^(?:802\.3ad|lacp|active.?backup|balance-[a-z]{2,3})$`),
		colIPv6Address: addressShape,
		colIPv6Gateway: addressShape,
		colArch:        regexp.MustCompile(`(?i)^(?:x86|amd64|arm|aarch)[\w-]{0,3}$`),
	}
)

// mayQuote reports whether a finding may repeat a cell. A lost or stray separator moves a password into
// another column, where it is the very value at fault. So of a row that has lost its shape, only
// the cells that are plainly their own column's are quoted.
func (r row) mayQuote(column string) bool {
	if !r.table.holdsSecrets {
		return true
	}
	cell, password := r.cell(column), r.cells.BMCPassword
	holdsLogin := r.table.passwords[cell] || strings.Contains(cell, "@") || len(password) > 3 && strings.Contains(cell, password)
	if holdsLogin || column == colHostname && mayBeSwapped(cell, password) {
		return false
	}
	// A password of digits has the shape of a VLAN or an MTU.
	plain := shapes[column] != nil && shapes[column] != numberShape && shapes[column].MatchString(cell)
	return plain || r.keptShape()
}

// cell returns "" for a column that is ignored, or that the row does not have.
func (r row) cell(column string) string {
	if i := slices.Index(r.table.columns, column); column != "" && i >= 0 && i < len(r.fields) {
		return r.fields[i]
	}
	return ""
}

// mayBeSwapped reports whether a hostname and a password may have changed places, which leaves the row its shape.
func mayBeSwapped(hostname, password string) bool {
	if !nameShape.MatchString(hostname) || numberedName.MatchString(password) {
		return true
	}
	return plainWord.MatchString(password) && !numberedName.MatchString(strings.ReplaceAll(hostname, "_", "-"))
}

// keptShape reports whether each cell seems to be in its own column. A cell that
// looks like no column's value is a typing mistake only if the whole login is in its place.
func (r row) keptShape() bool {
	user, password := r.cells.BMCUsername, r.cells.BMCPassword
	if (user == "") != (password == "") {
		return false
	}
	passwordAt := slices.Index(r.table.columns, colBMCPassword)
	for i, column := range r.table.columns {
		// Half of a password that holds the separator lands next door, and makes the row longer.
		mayBePassword := password == "" || i == passwordAt-1 || i == passwordAt+1 || len(r.fields) > len(r.table.columns)
		if cell := r.cell(column); !fits(column, cell) && (mayBePassword || hasAShape(cell)) {
			return false
		}
	}
	return true
}

// fits reports whether a cell looks like a value of its column.
func fits(column, cell string) bool {
	switch {
	case cell == "", column == colBMCAddress && numberedName.MatchString(cell):
		return true
	case shapes[column] != nil:
		return shapes[column].MatchString(cell)
	}
	return !hasAShape(cell)
}

func hasAShape(cell string) bool {
	for _, shape := range shapes {
		if shape.MatchString(cell) {
			return true
		}
	}
	return false
}
