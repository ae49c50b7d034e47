// Package finding describes what is wrong with the input files or the host, and
// prints all of it as one report.
package finding

import (
	"fmt"
	"slices"
	"strings"
)

// Severity says whether a finding stops the command.
type Severity int

// The zero Severity is Error, so that a finding nobody graded is not passed over.
const (
	Error Severity = iota
	Warning
)

func (s Severity) String() string {
	if s == Warning {
		return "warning"
	}
	return "error"
}

// MarshalText writes "error" or "warning".
func (s Severity) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads what MarshalText wrote.
func (s *Severity) UnmarshalText(text []byte) error {
	switch string(text) {
	case "error":
		*s = Error
	case "warning":
		*s = Warning
	default:
		return fmt.Errorf("unknown severity %q", text)
	}
	return nil
}

// Finding is one fault and its remedy. It prints as
//
//	File:Line: Severity: Field "Value": Problem
//	    fix: Fix
//
// with the empty parts left out.
type Finding struct {
	Severity Severity `json:"severity"`
	// File is empty for a finding about the host.
	File string `json:"file,omitempty"`
	// Line counts from 1. It is 0 for a finding about a whole file.
	Line int `json:"line,omitempty"`
	// Field is a CSV column, a YAML path, or the name of a host check.
	Field string `json:"field,omitempty"`
	// Value is what the user wrote. It never holds a secret.
	Value   string `json:"value,omitempty"`
	Problem string `json:"problem"`
	Fix     string `json:"fix,omitempty"`
}

// Place is where a value was written.
type Place struct {
	File         string
	Line         int
	Field, Value string
}

// Error returns an error at p.
func (p Place) Error(problem, fix string) Finding { return p.Finding(Error, problem, fix) }

// Warning returns a warning at p.
func (p Place) Warning(problem, fix string) Finding { return p.Finding(Warning, problem, fix) }

// Finding returns a finding of the given severity at p.
func (p Place) Finding(severity Severity, problem, fix string) Finding {
	return Finding{Severity: severity, File: p.File, Line: p.Line, Field: p.Field, Value: p.Value, Problem: problem, Fix: fix}
}

// List is the findings of one run, in any order.
type List []Finding

// Add appends findings to l.
func (l *List) Add(findings ...Finding) { *l = append(*l, findings...) }

// AsWarnings returns the same findings, of which none stops the command.
func (l List) AsWarnings() List {
	warnings := slices.Clone(l)
	for i := range warnings {
		warnings[i].Severity = Warning
	}
	return warnings
}

// HasErrors reports whether any finding should stop the command.
func (l List) HasErrors() bool {
	return slices.ContainsFunc(l, func(f Finding) bool { return f.Severity == Error })
}

// Count returns how many findings have the given severity.
func (l List) Count(severity Severity) int {
	n := 0
	for _, f := range l {
		if f.Severity == severity {
			n++
		}
	}
	return n
}

// WithoutRepeats returns the first of each finding.
func (l List) WithoutRepeats() List {
	seen := map[Finding]bool{}
	return slices.DeleteFunc(slices.Clone(l), func(f Finding) bool {
		isRepeat := seen[f]
		seen[f] = true
		return isRepeat
	})
}

// ErrorText returns the errors alone, each from a new line.
func (l List) ErrorText() string {
	var lines []string
	for _, f := range l {
		if f.Severity == Error {
			lines = append(lines, f.String())
		}
	}
	return strings.Join(lines, "\n")
}
