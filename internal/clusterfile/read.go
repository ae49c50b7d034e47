package clusterfile

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/ingot/ingot/internal/finding"
	"github.com/ingot/ingot/internal/textfile"
)

// The limits that docs/input-files.md states.
const (
	maxFileBytes = 1 << 20
	maxDepth     = 64
	// maxValues and maxExpandedBytes count an alias as what it stands for.
	maxValues        = 100_000
	maxExpandedBytes = 8 << 20
	maxWorkerGroups  = 100
	// maxConditions bounds the work of matching one machine against every selector.
	maxConditions = 500
)

var (
	yamlErrorLine = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
	tabIndent     = regexp.MustCompile(`(?m)^ *\t[ \t]*[^\s#]`)
	markdownFence = regexp.MustCompile("(?m)^```.*$")
	pastedIndent  = regexp.MustCompile(`(?m)^[ -]*\x{a0}|^[ -]*\w+:\x{a0}`)
)

// reader holds what the reading of one file shares.
type reader struct {
	path     string
	findings finding.List

	documents []*document
	// cutShort says that a syntax error hides the rest of the file.
	cutShort bool

	values, expandedBytes, conditions int
}

// ReadFile reads a cluster file and reports all its faults. The Cluster is nil
// if the file has none that can be read.
func ReadFile(path string) (*Cluster, finding.List) {
	text, findings := textfile.Read(path, maxFileBytes)
	if findings != nil {
		return nil, findings
	}
	return parse(path, text)
}

func parse(path, text string) (*Cluster, finding.List) {
	r := &reader{path: path}
	if line := firstLine(pastedIndent, text); line != 0 {
		return nil, finding.List{r.at(line).Error("this line has a no-break space, as text copied from a web page does, and YAML does not take it for a space", "replace every no-break space in the file with a plain one")}
	}
	decoder := yaml.NewDecoder(strings.NewReader(markdownFence.ReplaceAllString(text, "")))
	for {
		var root yaml.Node
		if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			r.findings.Add(r.syntaxFault(err, text))
			r.cutShort = true
			break
		}
		if err := r.measure(&root, 0); err != nil {
			return nil, finding.List{r.at(root.Line).Error(err.Error(), "check that it is the right file, and that no alias refers to itself")}
		}
		for _, content := range root.Content {
			r.addDocument(content)
		}
	}
	cluster := r.cluster()
	if cluster != nil {
		r.reportUnreferenced()
	}
	return cluster, r.findings
}

func (r *reader) at(line int) finding.Place { return finding.Place{File: r.path, Line: line} }

func firstLine(pattern *regexp.Regexp, text string) int {
	match := pattern.FindStringIndex(text)
	if match == nil {
		return 0
	}
	return 1 + strings.Count(text[:match[0]], "\n")
}

func (r *reader) syntaxFault(err error, text string) finding.Finding {
	// A tab is lawful inside a block of text, so it is blamed only for an error about a character.
	if line := firstLine(tabIndent, text); line != 0 && strings.Contains(err.Error(), "character") {
		return r.at(line).Error("this line is indented with a tab, which YAML forbids", "indent with spaces")
	}
	// The library gives the line only in its message, and leaves out the first.
	line, problem := 1, err.Error()
	if match := yamlErrorLine.FindStringSubmatch(problem); match != nil {
		problem = problem[len(match[0]):]
		if n, err := strconv.Atoi(match[1]); err == nil {
			line = n
		}
	}
	return r.at(line).Error("is not valid YAML here or in the block that follows: "+problem, "check the indentation, the quotes and brackets, and that a space follows each colon")
}

// measure walks a document as if its aliases were written out, and stops at the first limit.
func (r *reader) measure(y *yaml.Node, depth int) error {
	r.values++
	r.expandedBytes += len(y.Value)
	switch {
	case depth > maxDepth:
		return fmt.Errorf("nests deeper than the limit of %d levels", maxDepth)
	case r.values > maxValues:
		return errors.New("has more than the limit of 100,000 keys and values once its aliases are expanded")
	case r.expandedBytes > maxExpandedBytes:
		return errors.New("is larger than the limit of 8 MiB once its aliases are expanded")
	case y.Alias != nil:
		return r.measure(y.Alias, depth)
	}
	for _, child := range y.Content {
		if err := r.measure(child, depth+1); err != nil {
			return err
		}
	}
	return nil
}
