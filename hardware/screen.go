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
	nameShape    = regexp.MustCompile(`^[\pL\w. -]+$`)
	// These two tell a hostname from a password with which it has changed places.
	plainWord    = regexp.MustCompile(`^[a-z0-9]+$`)
	numberedName = regexp.MustCompile(`^[a-z][a-z0-9]*(?:[-.][a-z0-9.-]+|\d)$`)

	shapes = map[string]*regexp.Regexp{
		colMAC:         regexp.MustCompile(`^(?:\w{1,2}(?:[:. -]\w{0,3}){4,}|[0-9a-fA-F]{4}(?:\.\w{3,5}){2}|\d[.,]\d+E\+\d+)$`),
		colAddress:     addressShape,
		colNetmask:     regexp.MustCompile(`^/?\d{1,2}$|` + addressShape.String()),
		colGateway:     addressShape,
		colNameservers: addressShape,
		colLabels:      labelShape,
		colDisk:        regexp.MustCompile(`^(?:/dev/|serial:|wwn:|auto$|[sv]d[a-z]\d?$|nvme\d)`),
		colBMCAddress:  regexp.MustCompile(`^\w+://[^@?]*$|` + addressShape.String()),
		colVLAN:        regexp.MustCompile(`^\d{1,4}$`),
		colArch:        regexp.MustCompile(`(?i)^(?:x86|amd64|arm|aarch)[\w-]{0,3}$`),
	}
)

// screen decides which values a finding may quote. A lost or stray separator
// moves a password into another column, where it is the very value at fault.
type screen struct {
	active    bool
	passwords map[string]bool
}

func newScreen(t *table, all []cells) screen {
	s := screen{active: t.holdsSecrets, passwords: map[string]bool{}}
	for i := range all {
		s.passwords[all[i].BMCPassword] = true
	}
	return s
}

// mayQuote reports whether a cell is safe to show: it has its column's shape, or
// it is the only odd cell in a row whose password is where it belongs.
func (r row) mayQuote(column string) bool {
	if !r.screen.active {
		return true
	}
	index := slices.Index(r.table.columns, column)
	if index < 0 || column == colBMCUsername || column == colBMCPassword {
		return false
	}
	cell, password := r.record[index], r.cells.BMCPassword
	if r.screen.passwords[cell] || strings.Contains(cell, "@") || len(password) > 3 && strings.Contains(cell, password) {
		return false
	}
	noLogin := r.cells.BMCUsername == "" && password == ""
	if column == colHostname {
		maybeSwapped := numberedName.MatchString(password) ||
			plainWord.MatchString(password) && !numberedName.MatchString(strings.ReplaceAll(cell, "_", "-"))
		return nameShape.MatchString(cell) && r.othersInShape(column) && (noLogin || r.passwordInPlace() && !maybeSwapped)
	}
	// A password of digits has a VLAN's shape.
	if shapes[column].MatchString(cell) && (column != colVLAN || noLogin || r.passwordInPlace()) {
		return true
	}
	// Half of a password that holds the separator lands next door, and makes the row longer.
	distance := slices.Index(r.table.layout, column) - slices.Index(r.table.layout, colBMCPassword)
	return distance != 1 && distance != -1 && !r.table.overlong[r.line] && r.passwordInPlace() && r.othersInShape(column)
}

// passwordInPlace reports whether neither cell of the login holds another column's
// value. A user name that has slid along passes for a password, but leaves such a value behind.
func (r row) passwordInPlace() bool {
	user, password := r.cells.BMCUsername, r.cells.BMCPassword
	return user != "" && password != "" && !hasAShape(user) && !hasAShape(password)
}

func hasAShape(cell string) bool {
	for _, shape := range shapes {
		if shape.MatchString(cell) {
			return true
		}
	}
	return false
}

func (r row) othersInShape(except string) bool {
	for i, column := range r.table.columns {
		shape, cell := shapes[column], r.record[i]
		switch {
		case column == except:
		case column == colHostname && hasAShape(cell):
			return false
		case shape == nil:
		case cell == "" && (column == colLabels || !slices.Contains(requiredColumns, column)):
		case column == colBMCAddress && numberedName.MatchString(cell):
		case !shape.MatchString(cell):
			return false
		}
	}
	return true
}
