package clusterfile

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/ingot/ingot/internal/base/finding"
)

// maxListedFields keeps the kubelet's hundred fields out of a finding.
const maxListedFields = 30

// node is a place in a document, whether or not anything is written there.
type node struct {
	*reader
	// yaml is nil for a value that is left out or null.
	yaml  *yaml.Node
	field string
	line  int
	// lenient is set in the kinds in which EKS Anywhere lets unknown fields pass.
	lenient bool
	// muted is set below a value of the wrong type, so that it gets one finding.
	muted bool
}

// entry is one key of a mapping.
type entry struct {
	key string
	node
}

func (n node) child(field string, y *yaml.Node, line int) node {
	if y != nil && y.Alias != nil {
		y = y.Alias
	}
	if y != nil && y.ShortTag() == "!!null" {
		y = nil
	}
	n.yaml, n.field, n.line = y, field, line
	return n
}

func (n node) fieldOf(key string) string { return strings.TrimPrefix(n.field+"."+key, ".") }

func (n node) is(kind yaml.Kind) bool { return n.yaml != nil && n.yaml.Kind == kind }

// blank reports whether n asks for nothing: it is left out, empty or false.
func (n node) blank() bool {
	return n.yaml == nil || len(n.yaml.Content) == 0 && (n.yaml.Value == "" || strings.EqualFold(n.yaml.Value, "false"))
}

// place quotes n's value, if it is a single one.
func (n node) place() finding.Place {
	if n.is(yaml.ScalarNode) {
		return n.placeShowing(n.yaml.Value)
	}
	return n.placeShowing("")
}

func (n node) placeShowing(value string) finding.Place {
	at := n.at(n.line)
	at.Field, at.Value = n.field, value
	return at
}

func (n node) fail(problem, fix string) {
	at := n.place()
	if strings.ContainsAny(at.Value, "“”‘’„") {
		fix = `replace the curly quotes, which a word processor makes, with plain ones (")`
	}
	n.report(at.Error(problem, fix))
}

func (n node) report(f finding.Finding) {
	if !n.muted {
		n.findings.Add(f)
	}
}

// expect reports whether n is of the given kind, and finds fault with any other.
func (n node) expect(kind yaml.Kind) bool {
	if n.yaml == nil || n.is(kind) {
		return n.yaml != nil
	}
	names := map[yaml.Kind]string{yaml.ScalarNode: "a single value", yaml.SequenceNode: "a list", yaml.MappingNode: "a block of fields"}
	fixes := map[yaml.Kind]string{
		yaml.ScalarNode:   "write one value after the colon, in quotes if it has braces or a colon",
		yaml.SequenceNode: `start each item on a line of its own with "- "`,
		yaml.MappingNode:  `write indented "name: value" lines below it, with a space after each colon`,
	}
	n.report(n.placeShowing("").Error(fmt.Sprintf("is %s, but must be %s", names[n.yaml.Kind], names[kind]), fixes[kind]))
	return false
}

// text returns a value as it was written, so that 1.30 does not become 1.3.
func (n node) text() string {
	if !n.expect(yaml.ScalarNode) {
		return ""
	}
	return strings.TrimSpace(n.yaml.Value)
}

func (n node) requiredText(fix string) string {
	text := n.text()
	if text == "" && (n.yaml == nil || n.is(yaml.ScalarNode)) {
		n.fail("is missing", fix)
	}
	return text
}

// number returns fallback for a value that is left out, and false for a faulty one.
func (n node) number(fallback, lowest, highest int) (int, bool) {
	if !n.expect(yaml.ScalarNode) {
		return fallback, n.yaml == nil
	}
	value, err := strconv.Atoi(n.text())
	if err != nil || value < lowest || value > highest {
		n.fail("is not a number that this field allows", fmt.Sprintf("give a whole number from %d to %d", lowest, highest))
		return 0, false
	}
	return value, true
}

func (n node) items() []node {
	if !n.expect(yaml.SequenceNode) {
		return nil
	}
	items := make([]node, len(n.yaml.Content))
	for i, y := range n.yaml.Content {
		items[i] = n.child(fmt.Sprintf("%s[%d]", n.field, i), y, y.Line)
	}
	return items
}

// entries returns a mapping's own keys, and then those that "<<" merges in.
func (n node) entries() []entry {
	if !n.expect(yaml.MappingNode) {
		return nil
	}
	var entries, merged []entry
	lines := map[string]int{}
	for pair := range slices.Chunk(n.yaml.Content, 2) {
		key, value := pair[0], pair[1]
		if key.ShortTag() == "!!merge" {
			sources := []node{n.child(n.field, value, key.Line)}
			if sources[0].is(yaml.SequenceNode) {
				sources = sources[0].items()
			}
			for _, source := range sources {
				source.field = n.field
				merged = append(merged, source.entries()...)
			}
			continue
		}
		name := n.child(n.field, key, key.Line).text()
		child := n.child(n.fieldOf(name), value, key.Line)
		if earlier := lines[name]; earlier != 0 {
			n.report(child.placeShowing("").Error(fmt.Sprintf("is already set on line %d", earlier), "keep one of them; if a new document starts here, put a line of --- above it"))
			continue
		}
		lines[name] = key.Line
		entries = append(entries, entry{name, child})
	}
	for _, e := range merged {
		if lines[e.key] == 0 {
			lines[e.key] = e.line
			entries = append(entries, e)
		}
	}
	return entries
}

// object is a mapping whose keys are field names.
type object struct {
	node
	fields map[string]node
}

// object reads a mapping that may have the named fields, and those that Ingot
// does not act on. It reports the latter, and every other key.
func (n node) object(unused []unusedField, names ...string) object {
	entries := n.entries()
	n.muted = n.muted || n.yaml != nil && !n.is(yaml.MappingNode)
	o := object{n, map[string]node{}}
	names = slices.Clone(names)
	for _, u := range unused {
		if !slices.Contains(names, u.name) {
			names = append(names, u.name)
		}
	}
	var unknown []entry
	for _, e := range entries {
		if slices.Contains(names, e.key) {
			o.fields[e.key] = e.node
		} else {
			unknown = append(unknown, e)
		}
	}
	for _, e := range unknown {
		o.addUnknown(e, names)
	}
	for _, u := range unused {
		u.report(o.get(u.name))
	}
	return o
}

// addUnknown reports a key, and reads a misspelt one as the field that was meant.
// It shows no value, since it cannot know that the value is no secret.
func (o object) addUnknown(e entry, names []string) {
	at := e.placeShowing("")
	meant, near := finding.Nearest(e.key, names)
	_, taken := o.fields[meant]
	switch {
	case near && !taken && strings.EqualFold(meant, e.key):
		// EKS Anywhere's decoder ignores case.
		o.report(at.Warning("is read as "+meant, "write "+meant))
	case near:
		o.report(at.Error("is not a field", "did you mean "+meant+"?"))
	default:
		severity := finding.Error
		if o.lenient {
			severity = finding.Warning
		}
		fix := "check its indentation, or delete it"
		if len(names) <= maxListedFields {
			fix += "; the fields here are " + strings.Join(names, ", ")
		}
		o.report(at.Finding(severity, "is not a field here", fix))
	}
	if near && !taken {
		o.fields[meant] = e.node
	}
}

// get returns a field. One that is left out has its block's line.
func (o object) get(name string) node {
	if field, ok := o.fields[name]; ok {
		return field
	}
	return o.child(o.fieldOf(name), nil, o.line)
}
