package bounded

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode/utf8"
)

// maxPattern bounds the time to parse one: a range of letters in either case can take milliseconds.
const maxPattern = 2 << 10

var errCostlyRegex = errors.New("a regular expression takes too long on its text: simplify it, or give it less text")

// payForSearch makes the search that a function is about to make, and pays for each character
// as it is read. No estimate would do: each of many matches may read the whole text, or hardly any.
// It returns the number of matches, which is at most 1 unless all are asked for.
func (b *budget) payForSearch(pattern, text string, all bool) (matches int, err error) {
	if len(pattern) > maxPattern {
		return 0, fmt.Errorf("a regular expression has %d bytes, and may have %d", len(pattern), maxPattern)
	}
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return 0, err
	}
	size := programSize(parsed)
	if size*nodeCost > b.left {
		return 0, errCostlyRegex
	}
	b.left -= size * nodeCost
	first, firstErr := regexp.Compile(pattern)
	// A later search starts a character early, so that ^ and \b see what they see in the whole text.
	later, laterErr := regexp.Compile(`(?s:.)(?:` + closeQuote(pattern) + `)`)
	if err := errors.Join(firstErr, laterErr); err != nil {
		return 0, err
	}
	// Each state of the search carries a copy of the groups.
	reader := &tollReader{budget: b, cost: size * (1 + parsed.MaxCap()/16)}
	for search, start := first, 0; ; search = later {
		reader.text.Reset(text[start:])
		match := search.FindReaderIndex(reader)
		if reader.spent {
			return 0, errCostlyRegex
		}
		if match == nil {
			return matches, nil
		}
		matches++
		end := start + match[1]
		if !all || end == len(text) {
			return matches, nil
		}
		_, width := utf8.DecodeLastRuneInString(text[:end])
		if search == later && end-width <= start {
			// The match was empty, so the next search starts one character on.
			width = 0
		}
		start = end - width
	}
}

// closeQuote ends a \Q that would run on past the pattern's end.
func closeQuote(pattern string) string {
	if _, err := syntax.Parse(pattern+`\E`, syntax.Perl); err == nil {
		return pattern + `\E`
	}
	return pattern
}

// programSize is about how many instructions a pattern compiles to.
func programSize(pattern *syntax.Regexp) int {
	size := 1
	if pattern.Op == syntax.OpLiteral {
		size = len(pattern.Rune)
	}
	for _, part := range pattern.Sub {
		size += programSize(part)
	}
	return size * max(1, pattern.Min, pattern.Max)
}

// tollReader ends its text early once the budget is spent.
type tollReader struct {
	text   strings.Reader
	budget *budget
	cost   int
	spent  bool
}

func (r *tollReader) ReadRune() (char rune, size int, err error) {
	if r.spent = r.spent || r.cost > r.budget.left; r.spent {
		return 0, 0, errCostlyRegex
	}
	r.budget.left -= r.cost
	return r.text.ReadRune()
}
