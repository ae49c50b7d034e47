package clusterfile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/utils/ptr"

	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/base/redact"
)

// hiddenPrefix starts the text that stands in a stored spec for a value that is kept among the attachments.
const hiddenPrefix = "(hidden: "

// numberSuffix ends it if the value is a number.
const numberSuffix = " as a number"

// plainInteger reads the same as a number and as text.
var plainInteger = regexp.MustCompile(`^(0|-?[1-9]\d{0,14})$`)

// Reference names one of a cluster's objects.
type Reference struct{ Kind, Name string }

// Document is one of a cluster's objects, as the store holds it.
type Document struct {
	Reference
	Spec Values
}

// referredKinds has the kind that each field of a reference leads to, by the field's name in lower case.
var referredKinds = map[string]string{
	"datacenterref": kindDatacenter, "machinegroupref": kindMachine, "templateref": kindTemplate, "identityproviderrefs": kindOIDC,
}

// References returns the objects to which the document refers.
func (d Document) References() (references []Reference) {
	eachReference(d.Spec, func(reference Reference, _ func(string)) { references = append(references, reference) })
	return references
}

// Rename gives one of the documents another name, and has the others follow.
func Rename(documents []Document, old Reference, name string) {
	for i, d := range documents {
		if d.Reference == old {
			documents[i].Name = name
		}
		eachReference(d.Spec, func(reference Reference, rename func(string)) {
			if reference == old {
				rename(name)
			}
		})
	}
}

func eachReference(tree any, visit func(to Reference, rename func(string))) {
	switch tree := tree.(type) {
	case []any:
		for _, item := range tree {
			eachReference(item, visit)
		}
	case Values:
		for _, field := range slices.Sorted(maps.Keys(tree)) {
			if kind := referredKinds[strings.ToLower(field)]; kind != "" {
				eachName(tree[field], kind, visit)
			} else if !isHelmField(field) {
				eachReference(tree[field], visit)
			}
		}
	}
}

// eachName takes a reference to an object of a kind, or a list of such.
func eachName(references any, kind string, visit func(to Reference, rename func(string))) {
	switch references := references.(type) {
	case []any:
		for _, item := range references {
			eachName(item, kind, visit)
		}
	case Values:
		for key, name := range references {
			if name != nil && strings.EqualFold(key, "name") {
				visit(Reference{kind, fmt.Sprint(name)}, func(other string) { references[key] = other })
			}
		}
	}
}

func isHelmField(name string) bool {
	return strings.EqualFold(name, "values") || strings.EqualFold(name, "helmValues")
}

// Documents returns the Cluster, with its Choices, and then the objects to which it refers. ReadStored makes the same
// cluster of them. A value that may be a secret goes among the attachments, since many may read these kinds.
func (c *Cluster) Documents() ([]Document, error) {
	var documents []Document
	for _, d := range c.read.documents {
		if !d.referenced && d.kind != kindCluster {
			continue
		}
		at := d.spec
		at.muted = true
		spec, _ := at.storedForm(d, field{}).(Values)
		stored := Document{Reference{d.kind, d.name}, spec}
		if d.kind != kindCluster {
			documents = append(documents, stored)
			continue
		}
		maps.DeleteFunc(spec, func(field string, _ any) bool { return strings.EqualFold(field, choicesField) })
		if err := stored.SetChoices(c.Choices); err != nil {
			return nil, err
		}
		documents = slices.Insert(documents, 0, stored)
	}
	return documents, nil
}

// Choices returns those of a stored Cluster. Faulty ones are left out here, and ReadStored reports them.
func (d Document) Choices() (choices Choices) {
	text, _ := json.Marshal(d.Spec[choicesField])
	_ = json.Unmarshal(text, &choices)
	return choices
}

// SetChoices replaces those of a stored Cluster.
func (d Document) SetChoices(choices Choices) error {
	text, err := json.Marshal(choices)
	if err != nil {
		return err
	}
	var block Values
	err = json.Unmarshal(text, &block)
	d.Spec[choicesField] = block
	return err
}

// HasOnlyChoices tells whether a stored Cluster has yet to be given its file, as after a migration.
func (d Document) HasOnlyChoices() bool { return len(d.Spec) == 1 && d.Spec[choicesField] != nil }

// field is where in a document a value stands.
type field struct {
	key string
	// isHelm is set within a chart's values, of which Ingot knows nothing but the names.
	isHelm, isSecret bool
}

// child returns the field of a block's entry.
func (f field) child(d *document, siblings map[string]string, key string) field {
	isSelector := key == "key" && siblings["effect"]+siblings["operator"] != ""
	isFile := strings.EqualFold(key, "content") && !f.isHelm
	isVariable := key == "value" && redact.IsSecretName(siblings["name"])
	return field{
		key:      key,
		isHelm:   f.isHelm || d.kind == kindCluster && isHelmField(key),
		isSecret: redact.IsSecretName(key) && !isSelector || isFile || f.isHelm && (f.isSecret || isVariable),
	}
}

// storedForm returns a value as JSON can hold it. What JSON would spell otherwise, such as 1.30 or 0644, becomes text.
func (n node) storedForm(d *document, at field) any {
	switch {
	case n.yaml == nil:
		return nil
	case n.is(yaml.MappingNode):
		block := Values{}
		entries, texts := n.entries(), map[string]string{}
		for _, e := range entries {
			texts[e.key] = ptr.Deref(e.yaml, yaml.Node{}).Value
		}
		for _, e := range entries {
			block[e.key] = e.storedForm(d, at.child(d, texts, e.key))
		}
		return block
	case n.is(yaml.SequenceNode):
		list := []any{}
		for _, item := range n.items() {
			list = append(list, item.storedForm(d, at))
		}
		return list
	}
	value := n.scalar(at.key, at.isHelm)
	text, isText := value.(string)
	placeholder := fmt.Sprintf("%s%s %s %s)", hiddenPrefix, d.kind, d.name, n.field)
	switch tag := n.yaml.ShortTag(); {
	case tag == "!!binary" && !at.isHelm && n.yaml.Decode(&text) == nil:
	case isText && text != "" && (at.isSecret || redact.HoldsSecret(text)):
	case at.isSecret && (tag == "!!int" || tag == "!!float"):
		placeholder, text = placeholder+numberSuffix, n.yaml.Value
	default:
		return value
	}
	n.attachments.keep(placeholder, []byte(text))
	return placeholder
}

func (n node) scalar(key string, forHelm bool) any {
	text := n.yaml.Value
	switch {
	case forHelm:
		return n.helmValue()
	case n.yaml.Style != 0 || strings.EqualFold(key, "permissions"):
		return text
	case text == "true" || text == "false":
		return text == "true"
	case plainInteger.MatchString(text):
		// The pattern admits only what fits.
		number, _ := strconv.ParseInt(text, 10, 64)
		return number
	}
	return text
}

// ReadStored is ReadFile for a Cluster and the objects to which it refers. Its findings name objects in place of lines.
func ReadStored(documents []Document, attachments *Attachments) (*Cluster, finding.List) {
	attachments.isStored = true
	r := &reader{stored: documents, attachments: attachments}
	for i, d := range documents {
		if err := r.add(d.node(i + 1)); err != nil {
			return nil, finding.List{r.at(i+1).Error(err.Error(), "")}
		}
	}
	return r.finish()
}

// nodeOf returns decoded JSON as YAML that stands all on one line.
func nodeOf(value any, line int) *yaml.Node {
	y := &yaml.Node{Kind: yaml.ScalarNode, Line: line}
	switch value := value.(type) {
	case Values:
		y.Kind = yaml.MappingNode
		for _, key := range slices.Sorted(maps.Keys(value)) {
			y.Content = append(y.Content, nodeOf(key, line), nodeOf(value[key], line))
		}
	case []any:
		y.Kind = yaml.SequenceNode
		for _, item := range value {
			y.Content = append(y.Content, nodeOf(item, line))
		}
	case string:
		y.Tag, y.Style, y.Value = "!!str", yaml.DoubleQuotedStyle, value
	default:
		// All that is left are numbers, truth values and null.
		text, _ := json.Marshal(value)
		y.Value = string(text)
	}
	return y
}

// reveal puts back a value that Documents has hidden.
func (r *reader) reveal(y *yaml.Node) {
	if !strings.HasPrefix(y.Value, hiddenPrefix) {
		return
	}
	value, found := r.attachments.find(y.Value)
	if !found {
		r.findings.Add(r.at(y.Line).Error(y.Value+" stands for a value that is kept in a Secret, which is missing",
			"apply what --dry-run prints with --show-secrets, or write the value in its place"))
		return
	}
	if y.Tag, y.Style = "!!str", yaml.DoubleQuotedStyle; strings.HasSuffix(y.Value, numberSuffix) {
		y.Tag, y.Style = "", 0
	}
	y.Value = string(value)
}

// Text returns stored documents as a cluster file. It leaves out the choices that were for one store or one run.
func Text(documents []Document, attachments *Attachments) ([]byte, error) {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	r := &reader{stored: documents, attachments: attachments}
	var prepare func(*yaml.Node)
	prepare = func(y *yaml.Node) {
		r.reveal(y)
		// The encoder quotes what needs it.
		y.Style = 0
		for _, child := range y.Content {
			prepare(child)
		}
	}
	for i, d := range documents {
		if choices := d.Choices(); d.Kind == kindCluster {
			d.Spec, choices.Machines, choices.RemoveNodes = maps.Clone(d.Spec), nil, nil
			if err := d.SetChoices(choices); err != nil {
				return nil, err
			}
		}
		object := d.node(i + 1)
		prepare(object)
		if err := encoder.Encode(object); err != nil {
			return nil, err
		}
	}
	return text.Bytes(), nil
}

func (d Document) node(line int) *yaml.Node {
	return nodeOf(Values{"apiVersion": apiVersion, "kind": d.Kind, "metadata": Values{"name": d.Name}, "spec": d.Spec}, line)
}
