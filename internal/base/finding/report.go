package finding

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Bounds on a report, so that a fault repeated on 100,000 rows or a pasted
// megabyte does not bury the rest.
const (
	// maxPerField is how many findings of one severity are shown for one field of one file.
	maxPerField = 20
	// maxPerFile is how many findings of one severity are shown for one file.
	maxPerFile = 200
	// Lengths in characters.
	maxValue    = 120
	maxSentence = 1000
)

// WriteText prints the report, ordered by file and line with the host's findings
// last, and a closing count. An empty list prints nothing.
func (l List) WriteText(w io.Writer) error {
	if len(l) == 0 {
		return nil
	}
	var text strings.Builder
	shown := l.shown()
	for _, f := range shown {
		fmt.Fprintln(&text, f)
	}
	fmt.Fprintf(&text, "%s, %s", Plural(l.Count(Error), "error"), Plural(l.Count(Warning), "warning"))
	if omitted := len(l) - len(shown); omitted > 0 {
		fmt.Fprintf(&text, " (%d not shown; fix those above and run again)", omitted)
	}
	_, err := fmt.Fprintln(w, text.String())
	return err
}

// WriteJSON prints the same report as one JSON object.
func (l List) WriteJSON(w io.Writer) error {
	shown := l.shown()
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(struct {
		Valid    bool `json:"valid"`
		Errors   int  `json:"errors"`
		Warnings int  `json:"warnings"`
		Omitted  int  `json:"omitted"`
		Findings List `json:"findings"`
	}{!l.HasErrors(), l.Count(Error), l.Count(Warning), len(l) - len(shown), shown})
}

// String returns the finding as the text report prints it.
func (f Finding) String() string {
	var text strings.Builder
	if f.File != "" {
		text.WriteString(printable(f.File))
		if f.Line > 0 {
			fmt.Fprintf(&text, ":%d", f.Line)
		}
		text.WriteString(": ")
	}
	fmt.Fprintf(&text, "%s: ", f.Severity)
	subject := printable(f.Field)
	if f.Value != "" {
		subject = strings.TrimSpace(subject + " " + strconv.Quote(f.Value))
	}
	if subject != "" {
		text.WriteString(subject + ": ")
	}
	text.WriteString(printable(f.Problem))
	if f.Fix != "" {
		text.WriteString("\n    fix: " + printable(f.Fix))
	}
	return text.String()
}

// shown returns the findings that a report prints, in its order.
func (l List) shown() List {
	type file struct {
		name     string
		severity Severity
	}
	type field struct {
		file
		name string
	}
	ordered := slices.Clone(l)
	slices.SortStableFunc(ordered, func(a, b Finding) int {
		if (a.File == "") != (b.File == "") {
			return cmp.Compare(b.File, a.File)
		}
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
	perFile, perField := map[file]int{}, map[field]int{}
	shown := List{}
	for _, f := range ordered {
		inFile := file{f.File, f.Severity}
		inField := field{inFile, f.Field}
		if perFile[inFile] == maxPerFile || perField[inField] == maxPerField {
			continue
		}
		perFile[inFile]++
		perField[inField]++
		f.Field, f.Value = shorten(f.Field, maxValue), shorten(f.Value, maxValue)
		f.Problem, f.Fix = shorten(f.Problem, maxSentence), shorten(f.Fix, maxSentence)
		shown = append(shown, f)
	}
	return shown
}

func shorten(text string, limit int) string {
	if short := fmt.Sprintf("%.*s", limit, text); len(short) < len(text) {
		return short + "..."
	}
	return text
}

// printable keeps a file's control characters away from the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}
