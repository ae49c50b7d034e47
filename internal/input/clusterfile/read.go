package clusterfile

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/base/textfile"
)

// The limits that docs/input-files.md states.
const (
	maxFileBytes = 1 << 20
	maxDepth     = 64
	// maxValues and maxExpandedBytes count an alias as what it stands for.
	maxValues        = 100_000
	maxExpandedBytes = 8 << 20
	maxDocuments     = 1000
	maxWorkerGroups  = 100
	// maxConditions bounds the work of matching one machine against every selector.
	maxConditions = 500
)

var (
	errTooDeep = fmt.Errorf("nests deeper than the limit of %d levels", maxDepth)

	// notContent is a Markdown fence, or a directive, which splitting would part from its document.
	notContent   = regexp.MustCompile("(?m)^(```|%YAML ).*$")
	pastedIndent = regexp.MustCompile(`(?m)^[ -]*\x{a0}|^[ -]*\w+:\x{a0}`)
)

// reader holds what the reading of one file shares.
type reader struct {
	path     string
	findings finding.List
	// stored is nil for a file. Otherwise each document counts as one line.
	stored      []Document
	attachments *Attachments
	// folder is where relative paths start, and usesFolder says that there is one.
	folder     string
	usesFolder bool

	documents []*document
	// unreadable says that a syntax error hides a document.
	unreadable bool

	values, expandedBytes, conditions, searchedBytes int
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
	r := &reader{path: path, folder: filepath.Dir(path), attachments: &Attachments{}}
	if line := firstLine(pastedIndent, text); line != 0 {
		return nil, finding.List{r.at(line).Error("this line has a no-break space, as text copied from a web page does, and YAML does not take it for a space", "replace every no-break space in the file with a plain one")}
	}
	parts := splitDocuments(notContent.ReplaceAllString(text, ""))
	if len(parts) > maxDocuments {
		return nil, finding.List{r.at(0).Error("has more than the limit of 1,000 documents", "keep only the objects of one cluster in it")}
	}
	linesAbove := 0
	for _, part := range parts {
		roots, err := decode(part)
		if err != nil {
			r.findings.Add(r.syntaxFault(err, part, linesAbove))
			r.unreadable = true
		}
		for _, root := range roots {
			shiftLines(root, linesAbove)
			if err := r.add(root); err != nil {
				return nil, finding.List{r.at(root.Line).Error(err.Error(), "check that it is the right file, and that no alias refers to itself")}
			}
		}
		linesAbove += strings.Count(part, "\n")
	}
	return r.finish()
}

func (r *reader) add(root *yaml.Node) error {
	err := r.measure(root, 1)
	if err == nil {
		r.addDocument(root)
	}
	return err
}

func (r *reader) finish() (*Cluster, finding.List) {
	cluster := r.cluster()
	if cluster == nil {
		return nil, r.findings
	}
	r.reportUnreferenced()
	if r.usesFolder {
		cluster.Choices.Folder = r.beside(".")
	}
	return cluster, r.findings
}

func (r *reader) at(line int) finding.Place {
	if r.stored == nil {
		return finding.Place{File: r.path, Line: line}
	}
	d := r.stored[max(line, 1)-1]
	return finding.Place{File: d.Kind + " " + d.Name}
}

func firstLine(pattern *regexp.Regexp, text string) int {
	match := pattern.FindStringIndex(text)
	if match == nil {
		return 0
	}
	return 1 + strings.Count(text[:match[0]], "\n")
}

// measure walks a document as if its aliases were written out, and stops at the first limit.
func (r *reader) measure(y *yaml.Node, depth int) error {
	r.reveal(y)
	r.values++
	r.expandedBytes += len(y.Value)
	switch {
	case depth > maxDepth:
		return errTooDeep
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
