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
	quotingFix = `put the whole cell in double quotes and double each quote inside it, as in "a ""b"" c"`
	labelsFix  = "separate labels with a vertical bar, as in type=cp|rack=a"
)

var macInText = regexp.MustCompile(`(?i)\b[0-9a-f]{2}([:-][0-9a-f]{2}){5}\b`)

// table finds the header and the machines' rows among what spreadsheets and
// people put around them. Its findings never quote a row.
type table struct {
	path     string
	findings Findings

	// columns has the column at each position of the header, or "" for one that is ignored.
	columns []string
	// holdsSecrets says that some heading suggests passwords.
	holdsSecrets bool

	records []record
	// passwords has the cells of bmc_password.
	passwords map[string]bool
}

// record is a machine's row, whose fields line up with the header. It may have
// fewer than the header, or more that are empty.
type record struct {
	line   int
	fields []string
}

// GetCSVRows makes a table a gocsv.Decoder.
func (t *table) GetCSVRows() ([][]string, error) {
	rows := [][]string{t.columns}
	for _, r := range t.records {
		rows = append(rows, r.fields)
	}
	return rows, nil
}

func (t *table) at(line int) finding.Place { return finding.Place{File: t.path, Line: line} }

// read reports whether there are records to check.
func (t *table) read(text string) bool {
	separator, headerLine := findHeader(text)
	if headerLine == 0 {
		problem := "has no header row that is separated by commas, semicolons or tabs"
		if tidy(text) == "" {
			problem = "is empty"
		} else if strings.Contains(text, "apiVersion:") {
			t.findings.Add(t.at(0).Error("is YAML, and the list of machines must be CSV", "give the cluster file with -f, and hardware.csv with --hardware-csv"))
			return false
		}
		t.findings.Add(t.at(0).Error(problem, "start it with the line "+strings.Join(requiredColumns, ",")))
		return false
	}
	if strings.Count(text, string(separator))+strings.Count(text, "\n") > maxCells {
		t.findings.Add(t.at(0).Error("has more than the limit of 5,000,000 cells", "delete the empty rows and the columns that Ingot does not read"))
		return false
	}
	source := strings.Split(text, "\n")
	for i, line := range source[:headerLine-1] {
		if macInText.MatchString(line) && !strings.HasPrefix(line, "#") {
			t.findings.Add(t.at(i+1).Error(fmt.Sprintf("this looks like a machine's row, but is above the header on line %d", headerLine), "move the header to the top"))
		}
	}

	t.passwords = map[string]bool{}
	reader := newCSVReader(text, separator)
	for rows := 0; ; {
		fields, err := reader.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		if fault, ok := errors.AsType[*csv.ParseError](err); ok {
			if fault.StartLine > headerLine {
				t.findings.Add(t.quotingFault(fault))
				rows++
			}
		} else if line, _ := reader.FieldPos(0); line == headerLine {
			if fields = withoutEmptyTail(fields); len(fields) > maxColumns {
				t.findings.Add(t.at(line).Error("has more than the limit of 1,000 columns", "delete the columns that Ingot does not read"))
				return false
			}
			t.nameColumns(fields, line)
			if t.firstColumnIsTyped() {
				reader.Comment = '#'
			}
		} else if line > headerLine && !t.isFiller(fields) {
			t.add(fields, line, func(i int) (before, from string) {
				line, column := reader.FieldPos(i)
				return source[line-1][:column-1], source[line-1][column-1:]
			})
			rows++
		}
		if rows > maxRows {
			t.findings = Findings{t.at(0).Error("has more than the limit of 100,000 rows", "list only the machines that this cluster may use")}
			return false
		}
	}
	if len(t.records) == 0 && !t.findings.HasErrors() {
		t.findings.Add(t.at(headerLine).Error("no machine is listed below the header", "add one row for each machine"))
	}
	return len(t.records) > 0
}

func (t *table) quotingFault(fault *csv.ParseError) Finding {
	if errors.Is(fault.Err, csv.ErrBareQuote) {
		return t.at(fault.StartLine).Error("a cell has a double quote in it, but is not itself in quotes", quotingFix)
	}
	return t.at(fault.StartLine).Error("a quoted cell in this row is never closed, or has something after its closing quote", quotingFix)
}

// firstColumnIsTyped reports whether no machine's row can start with "#".
func (t *table) firstColumnIsTyped() bool {
	return len(t.columns) > 0 && !slices.Contains([]string{"", colBMCUsername, colBMCPassword}, t.columns[0])
}

// isFiller reports whether a record is empty, a Markdown fence, a comment or the header again.
func (t *table) isFiller(fields []string) bool {
	fields = withoutEmptyTail(fields)
	switch {
	case len(fields) == 0, len(fields) == 1 && strings.HasPrefix(fields[0], "```"):
		return true
	case strings.HasPrefix(fields[0], "#") && (len(fields) == 1 || t.firstColumnIsTyped()):
		return true
	}
	for i, column := range t.columns {
		if column != "" && (i >= len(fields) || columnNamed(fields[i]) != column) {
			return false
		}
	}
	return true
}

// add tidies and keeps a record whose cells line up with the header. split cuts
// the source line at the start of a cell.
func (t *table) add(fields []string, line int, split func(cell int) (before, from string)) {
	if fault, found := t.shapeFault(fields, line); found {
		t.findings.Add(fault)
		return
	}
	for i, column := range t.columns[:min(len(fields), len(t.columns))] {
		cell, at := fields[i], finding.Place{File: t.path, Line: line, Field: column}
		if column != "" && len(cell) > maxCellBytes {
			t.findings.Add(at.Error("is longer than the limit of 4,096 bytes", "shorten it"))
			return
		}
		fields[i] = tidy(cell)
		if column != colBMCPassword || fields[i] == "" {
			continue
		}
		// encoding/csv does not say whether a cell was in quotes.
		if before, from := split(i); strings.HasPrefix(from, `"`) {
			fields[i] = cell
		} else if fields[i] != cell || strings.HasSuffix(before, " ") {
			t.findings.Add(at.Warning("the spaces around it are dropped",
				"delete them, or put the cell in double quotes if they are part of the password"))
		}
		t.passwords[fields[i]] = true
	}
	t.records = append(t.records, record{line, fields})
}

// shapeFault finds a record with too many or too few cells. Editors drop and add
// empty cells at the end of a row, so those do not count.
func (t *table) shapeFault(fields []string, line int) (Finding, bool) {
	filled := withoutEmptyTail(fields)
	counts := fmt.Sprintf("the row has %s, and the header has %d", finding.Plural(len(fields), "cell"), len(t.columns))
	spills := func(column string, shape *regexp.Regexp) bool {
		next := slices.Index(t.columns, column) + 1
		return len(fields) > len(t.columns) && next > 0 && shape.MatchString(tidy(fields[next]))
	}
	switch {
	case !slices.ContainsFunc(filled[:len(filled)-1], func(cell string) bool { return tidy(cell) != "" }):
		return t.at(line).Error("only one cell of this row is filled", "complete the row with the header's separator, delete it, or start it with # if it is a note"), true
	case spills(colLabels, labelShape):
		return t.at(line).Error(counts+": the extra cell is a second label", labelsFix), true
	case len(filled) > len(t.columns) && spills(colNameservers, addressShape):
		return t.at(line).Error(counts+": the extra cell is a second nameserver", "separate nameservers with a vertical bar"), true
	case len(filled) > len(t.columns):
		return t.at(line).Error(counts+": there is an extra cell", "put a cell that holds the separator in double quotes, separate labels and nameservers with a vertical bar, and give every column a heading"), true
	case slices.ContainsFunc(t.columns[min(len(fields), len(t.columns)):], func(column string) bool {
		return column != colLabels && slices.Contains(requiredColumns, column)
	}):
		return t.at(line).Error(counts+": a cell is missing", "give every column a cell, even an empty one"), true
	}
	return Finding{}, false
}

// tidy drops the spaces and invisible characters that pasting leaves around a cell.
func tidy(cell string) string {
	return strings.TrimFunc(cell, func(r rune) bool { return unicode.IsSpace(r) || r > unicode.MaxASCII && unicode.Is(unicode.Cf, r) })
}

func withoutEmptyTail(fields []string) []string {
	for len(fields) > 0 && tidy(fields[len(fields)-1]) == "" {
		fields = fields[:len(fields)-1]
	}
	return fields
}
