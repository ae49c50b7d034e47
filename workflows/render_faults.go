package workflows

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/workflows/internal/bounded"
)

// TemplateFault is a fault at one line of a template, as the user wrote that.
type TemplateFault struct {
	Line    int
	Problem string
}

func (f *TemplateFault) Error() string {
	return fmt.Sprintf("line %d of the template: %s", f.Line, f.Problem)
}

// Packages template and yaml tell the place and the kind of a fault only in the text of their errors.
var (
	templateMessage = regexp.MustCompile(`(?s)^template: template:(\d+)(?::\d+)?: (?:executing "[^"]*" at <(.*?)>: )?(.*)`)
	missingKey      = regexp.MustCompile(`^map has no entry for key "(.*)"`)
	unknownField    = regexp.MustCompile(`^can't evaluate field (\w+)`)
	listIndexed     = regexp.MustCompile(`(?i)^index \$?\.hardware(?:\.spec)?\.(disks|interfaces) `)

	yamlMessage = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)
	wrongType   = regexp.MustCompile(`(?s)^cannot unmarshal !!(\w+).* into (\S+)$`)
	keyOfLine   = regexp.MustCompile(`^[\s-]*([\w.-]{1,64}):`)
)

// explainExecution puts an error of package template into a user's words.
func (r rendering) explainExecution(err error) error {
	parts := templateMessage.FindStringSubmatch(err.Error())
	if parts == nil {
		return err
	}
	line, _ := strconv.Atoi(parts[1]) // The pattern has matched digits.
	expression, problem := parts[2], parts[3]
	if expression != "" {
		problem = fmt.Sprintf("{{ %s }}: %s", expression, cmp.Or(r.explainLookup(expression, problem), problem))
	}
	return &TemplateFault{line, problem}
}

// explainLookup says what the template's data has in place of what an expression asks for. It may return "".
func (r rendering) explainLookup(expression, problem string) string {
	path := strings.TrimPrefix(strings.TrimPrefix(expression, "index "), "$")
	key, field := missingKey.FindStringSubmatch(problem), unknownField.FindStringSubmatch(problem)
	isOutOfRange, isUnset := strings.Contains(problem, "out of range"), strings.HasPrefix(problem, "nil pointer evaluating")
	switch list := listIndexed.FindStringSubmatch(expression); {
	case strings.HasPrefix(path, ".references"):
		return "Ingot lets no template read a Hardware's references: put the value into the Workflow's hardwareMap"
	case strings.HasPrefix(strings.ToLower(path), ".hardware") && r.hardware.Name == "" && (key != nil || isOutOfRange || isUnset):
		return "the Workflow has no hardwareRef"
	case list != nil && isOutOfRange:
		count, noun := len(r.hardware.Spec.Disks), "disk"
		if strings.EqualFold(list[1], "interfaces") {
			count, noun = len(r.hardware.Spec.Interfaces), "interface"
		}
		return fmt.Sprintf("the Hardware has %s, and the first is number 0", countInWords(count, noun))
	case key != nil && (path == "."+key[1] || strings.HasPrefix(path, "."+key[1]+".")):
		if meant, isNear := finding.Nearest(key[1], []string{"Hardware"}); isNear {
			return fmt.Sprintf("there is no %s: write %s", key[1], meant)
		}
		keys := strings.Join(slices.Sorted(maps.Keys(r.values)), ", ")
		return fmt.Sprintf("the Workflow's hardwareMap has %s, and no %s", cmp.Or(keys, "nothing"), key[1])
	case key != nil && strings.HasPrefix(path, ".hardware"):
		return fmt.Sprintf("the Hardware has no %s there. Under .hardware, names are spelt as in its manifest", key[1])
	case field != nil:
		if meant, isNear := finding.Nearest(field[1], fieldNames(reflect.TypeFor[hardwareData]())); isNear && meant != field[1] {
			return fmt.Sprintf("there is no field %s: write %s", field[1], meant)
		}
		return fmt.Sprintf("there is no field %s there", field[1])
	case isUnset:
		return "the Hardware does not set that"
	}
	return ""
}

func countInWords(count int, noun string) string {
	switch count {
	case 0:
		return "no " + noun
	case 1:
		return "one " + noun
	}
	return finding.Plural(count, noun)
}

// fieldNames returns those of a type and of all types within it, the outer ones first.
func fieldNames(t reflect.Type) (names []string) {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return nil
	}
	var inner []string
	for field := range t.Fields() {
		if field.IsExported() {
			names = append(names, field.Name)
			inner = append(inner, fieldNames(field.Type)...)
		}
	}
	return append(names, inner...)
}

// explainYAML puts an error of package yaml into a user's words, at the template's line and not the rendered one's.
func explainYAML(rendered bounded.Output, err error) error {
	lines := slices.Collect(bytes.Lines(rendered.Text))
	if types, isOfTypes := errors.AsType[*yaml.TypeError](err); isOfTypes {
		line, problem := splitYAMLMessage(types.Errors[0])
		if parts := wrongType.FindStringSubmatch(problem); parts != nil {
			problem = fmt.Sprintf("%s needs %s", subjectOf(lines, line), describeType(parts[2]))
		}
		return &TemplateFault{rendered.TemplateLine(line), problem}
	}
	line, problem := splitYAMLMessage(err.Error())
	if syntaxErrorOf(lines) == err.Error() {
		// The parser names the line at which the enclosing block began, so the one at which it stumbles is searched for.
		line = 1 + sort.Search(len(lines)-1, func(i int) bool { return syntaxErrorOf(lines[:i+1]) == err.Error() })
		problem = fmt.Sprintf("%s is not valid YAML: %s", subjectOf(lines, line), problem)
		if isMisindented(lines[:line]) {
			problem = fmt.Sprintf("the indentation of %s is wrong: line it up with its neighbours, using spaces", subjectOf(lines, line))
		}
	}
	return &TemplateFault{rendered.TemplateLine(line), problem}
}

func splitYAMLMessage(message string) (line int, problem string) {
	parts := yamlMessage.FindStringSubmatch(message)
	line, _ = strconv.Atoi(parts[1]) // A message without a line gives 0.
	return line, parts[2]
}

func syntaxErrorOf(lines [][]byte) string {
	if err := yaml.Unmarshal(bytes.Join(lines, nil), new(yaml.Node)); err != nil {
		return err.Error()
	}
	return ""
}

// isMisindented tells whether another indentation of the last line would mend the text.
func isMisindented(lines [][]byte) bool {
	const deepest = 24
	before, last := lines[:len(lines)-1], bytes.TrimLeft(lines[len(lines)-1], " \t")
	for depth := range deepest {
		moved := append(bytes.Repeat([]byte(" "), depth), last...)
		if syntaxErrorOf(slices.Concat(before, [][]byte{moved})) == "" {
			return true
		}
	}
	return false
}

// subjectOf names a line by its key alone, since its value may be a secret.
func subjectOf(lines [][]byte, line int) string {
	if line >= 1 && line <= len(lines) {
		if key := keyOfLine.FindSubmatch(lines[line-1]); key != nil {
			return string(key[1])
		}
	}
	return "this line"
}

func describeType(goType string) string {
	switch {
	case goType == "string":
		return "text: put the value in quotes"
	case goType == "int64":
		return "a whole number of seconds"
	case strings.HasPrefix(goType, "[]"):
		return "a list"
	}
	return "keys with values"
}
