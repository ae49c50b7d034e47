package hardware

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"os"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/ingot/ingot/internal/base/textfile"
)

// Sheet is a hardware.csv to which rows are added. No byte that it has is ever changed.
type Sheet struct {
	// Machines are the rows that could be read when it was opened.
	Machines []Machine

	path   string
	layout Layout
	// text is all that it holds, with its comments.
	text    string
	newline string
	encoder *encoding.Encoder
}

// Login is a BMC's cells, as they are typed.
type Login struct{ Address, Username, Password string }

func (l Login) cells() map[string]string {
	return map[string]string{colBMCAddress: l.Address, colBMCUsername: l.Username, colBMCPassword: l.Password}
}

// OpenSheet takes a file that does not exist yet too.
func OpenSheet(path string) (*Sheet, Findings) {
	s := &Sheet{path: path, newline: "\n", encoder: encoding.Nop.NewEncoder()}
	s.layout = newLayout(append(slices.Clone(requiredColumns), colArch, colBMCAddress, colBMCUsername, colBMCPassword))
	if info, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0 {
		return s, nil
	}
	var findings Findings
	if s.text, findings = textfile.Read(path, maxFileBytes); findings != nil {
		return nil, findings
	}
	// A faulty row is no reason not to add another.
	s.Machines, findings = parse(path, s.text)
	if s.layout = ReadLayout(path); s.layout.Unwritten {
		return nil, findings
	}
	raw, _ := os.ReadFile(path) // It has just been read.
	if bytes.ContainsRune(raw, '\r') {
		s.newline = "\r\n"
	}
	for mark, order := range map[string]unicode.Endianness{"\xff\xfe": unicode.LittleEndian, "\xfe\xff": unicode.BigEndian} {
		if bytes.HasPrefix(raw, []byte(mark)) {
			s.encoder = unicode.UTF16(order, unicode.IgnoreBOM).NewEncoder()
		}
	}
	return s, nil
}

// Mentions tells whether a name or an address is anywhere in the file as a whole word, if only in a comment.
func (s *Sheet) Mentions(word string) bool {
	return regexp.MustCompile(`(?i)(^|[^\w.-])` + regexp.QuoteMeta(word) + `($|[^\w.-])`).MatchString(s.text)
}

// MACs returns those of the rows, and all others that the file mentions.
func (s *Sheet) MACs() (macs []net.HardwareAddr) {
	for _, m := range s.Machines {
		macs = append(macs, m.NIC().Ports()...)
	}
	for _, text := range macInText.FindAllString(s.text, -1) {
		mac, _ := net.ParseMAC(text)
		macs = append(macs, mac)
	}
	return macs
}

// ReadLogin returns the BMC that a row with these cells would have, or the faults that it would be told.
func (s *Sheet) ReadLogin(login Login) (*BMC, Findings) {
	t := &table{path: s.path, columns: []string{colBMCAddress, colBMCUsername, colBMCPassword}}
	if slices.ContainsFunc(t.columns, func(column string) bool { return !slices.Contains(s.layout.columns, column) }) {
		return nil, Findings{t.at(0).Error("lacks the columns for a BMC", "add "+strings.Join(t.columns, ", ")+" to its header")}
	}
	typed := &cells{BMCAddress: login.Address, BMCUsername: login.Username, BMCPassword: login.Password}
	found := row{table: t, cells: typed, record: record{fields: []string{login.Address, login.Username, login.Password}}}.bmc()
	return found, t.findings
}

// Entry is one machine for a Sheet.
type Entry struct {
	Machine Machine
	Login   Login
	// Notes go above the row, as comments. Each is one line.
	Notes []string
	// IsComment keeps the row from counting until the user takes its # away.
	IsComment bool
}

// Add appends an entry to the file, and returns its row.
func (s *Sheet) Add(entry Entry) (row string, err error) {
	var lines []string
	if s.text == "" {
		lines = append(lines, s.layout.Header)
	} else if !strings.HasSuffix(s.text, "\n") {
		lines = append(lines, "")
	}
	for _, note := range entry.Notes {
		lines = append(lines, s.comment(note))
	}
	known := entry.Machine.cells()
	maps.Copy(known, entry.Login.cells())
	if row = s.layout.row(known); entry.IsComment {
		row = s.comment(row)
	}
	lines = append(lines, row, "")
	encoded, err := s.encoder.String(strings.Join(lines, s.newline))
	if err != nil {
		return "", fmt.Errorf("adding to %s: %w", s.path, err)
	}
	// It may come to hold passwords.
	file, err := os.OpenFile(s.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return "", err
	}
	_, err = file.WriteString(encoded)
	s.text += strings.Join(lines, "\n")
	return row, errors.Join(err, file.Close())
}

// comment makes text one cell where a row of several that starts with # could be a machine's.
func (s *Sheet) comment(text string) string {
	if (&table{columns: s.layout.columns}).firstColumnIsTyped() {
		return "# " + text
	}
	return s.layout.line([]string{"# " + text})
}
