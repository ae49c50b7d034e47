package timeline

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"github.com/dustin/go-humanize"
)

// indent lines up what follows an event's first line.
const indent = "\n        "

// Describe returns an event as text: machine, stage and detail, and under them the advice.
func Describe(event Event) string {
	var text strings.Builder
	if event.Machine != "" {
		fmt.Fprintf(&text, "%s  %-7s  ", Printable(event.MachineID()), event.Stage)
	}
	switch event.Kind {
	case Warning, Failed, Stalled:
		fmt.Fprintf(&text, "%s: ", event.Kind)
	}
	text.WriteString(strings.ReplaceAll(Detail(event), "\n", indent))
	if event.Total > 0 {
		fmt.Fprintf(&text, ": %s of %s", byteCount(event.Done), byteCount(event.Total))
	} else if event.Done > 0 {
		fmt.Fprintf(&text, ": %s", byteCount(event.Done))
	}
	for i, advice := range event.Advice {
		fmt.Fprintf(&text, "%s%d. %s", indent, i+1, Printable(advice))
	}
	return text.String()
}

// Detail returns an event's own words, made Printable.
func Detail(event Event) string {
	if event.FromIPXE {
		event.Detail += " (iPXE)"
	}
	return Printable(strings.TrimRight(event.Detail, "\n"))
}

func byteCount(n int64) string { return humanize.IBytes(uint64(max(n, 0))) }

// escapes matches ECMA-48's control sequences, which colours are among, its commands such as links, and its short escapes.
var escapes = regexp.MustCompile(`\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\a\x1b\n]*(?:\a|\x1b\\)|[ -/]*[0-~])`)

// WithoutEscapes takes out whole what a program wrote for a terminal. It must come before
// control characters are taken out, which would leave the rest of each sequence as text.
func WithoutEscapes(text string) string { return escapes.ReplaceAllString(text, "") }

// Printable keeps what a machine sent from steering the terminal. Line breaks stay.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if r != '\n' && unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}
