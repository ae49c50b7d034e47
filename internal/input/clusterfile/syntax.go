package clusterfile

import (
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/ingot/ingot/internal/base/finding"
)

// maxSearchBytes bounds the text that is parsed again to find the lines of syntax errors.
const maxSearchBytes = 2 << 20

var (
	documentStart = regexp.MustCompile(`(?m)^---(\s|$)`)
	yamlErrorLine = regexp.MustCompile(`^yaml: line (\d+): `)
	tabIndent     = regexp.MustCompile(`^ *\t`)
	// lacksColon is a field with no colon, or no space after it.
	lacksColon = regexp.MustCompile(`^ *[A-Za-z]\w*(:\S|[ =])([^:]|:\S)*$`)
	opensBlock = regexp.MustCompile(`[{\[]\s*$`)
)

// splitDocuments cuts text before each "---", so that a syntax error hides one document only.
func splitDocuments(text string) []string {
	var parts []string
	start := 0
	for _, match := range documentStart.FindAllStringIndex(text, -1) {
		parts, start = append(parts, text[start:match[0]]), match[0]
	}
	return append(parts, text[start:])
}

func decode(text string) ([]*yaml.Node, error) {
	var roots []*yaml.Node
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var root yaml.Node
		if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
			return roots, nil
		} else if err != nil {
			return nil, err
		}
		roots = append(roots, root.Content...)
	}
}

func shiftLines(y *yaml.Node, by int) {
	y.Line += by
	for _, child := range y.Content {
		shiftLines(child, by)
	}
}

// syntaxFault explains an error in a document that has linesAbove it. It repeats
// nothing of the library's message, which can quote a secret.
func (r *reader) syntaxFault(err error, text string, linesAbove int) finding.Finding {
	lines := strings.SplitAfter(text, "\n")
	number := r.faultyLine(err, lines)
	at, line := r.at(linesAbove+number), lines[number-1]
	switch message := err.Error(); {
	case tabIndent.MatchString(line):
		return at.Error("this line is indented with a tab, which YAML forbids", "indent with spaces")
	case strings.Contains(message, "max depth"):
		return at.Error(errTooDeep.Error(), "check that it is the right file")
	case strings.Contains(message, "control characters"):
		return at.Error("this line has an invisible control character, as text copied from a terminal can", "type the line again")
	case strings.Contains(message, "unknown anchor"):
		return at.Error("a value starts with *, but no &name earlier in the same document matches it", "put the value in double quotes, or correct the name")
	case strings.Contains(message, "cannot start any token"):
		return at.Error("a value starts with a character that YAML reserves, such as @ or %", "put the value in double quotes")
	case strings.Count(line, `"`)%2 == 1 || strings.Contains(message, "end of stream"):
		return at.Error("a quote opens on this line and is not closed", "end the value with the same kind of quote")
	case strings.Count(line, "[")+strings.Count(line, "{") > strings.Count(line, "]")+strings.Count(line, "}"):
		return at.Error("a bracket opens on this line and is not closed", "close it, and put commas between the items")
	case lacksColon.MatchString(line):
	case number > 1 && lacksColon.MatchString(lines[number-2]):
		// As the first of its block, such a line passes for a value.
		at.Line--
	}
	return at.Error("this line is not valid YAML, or does not line up with those above it", `write each field as "name: value", with a space after the colon, and indent the fields of one block alike`)
}

// faultyLine returns the line after the longest start of a document that parses.
// The library's own line is often that of the enclosing block, and is the fallback.
func (r *reader) faultyLine(err error, lines []string) int {
	for good := len(lines) - 1; good >= 0 && r.searchedBytes < maxSearchBytes; good-- {
		start := strings.Join(lines[:good], "")
		r.searchedBytes += len(start)
		if _, err := decode(start); err != nil {
			continue
		}
		// Nothing inside brackets parses until they close, as in a JSON document.
		if !opensBlock.MatchString(lines[good]) {
			return good + 1
		}
		break
	}
	if match := yamlErrorLine.FindStringSubmatch(err.Error()); match != nil {
		line, _ := strconv.Atoi(match[1]) // The pattern admits digits only.
		return max(1, min(line, len(lines)))
	}
	return 1
}
