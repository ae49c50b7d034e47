package clusterfile

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/ingot/ingot/internal/base/yamltext"
	"github.com/ingot/ingot/internal/installer/installtemplate"
)

// amazonRegistry is where the actions of EKS Anywhere's templates come from.
const amazonRegistry = "public.ecr.aws"

// needsEscapes matches what only double quotes can hold: odd characters, and what the js function prints.
var needsEscapes = regexp.MustCompile(`[^\pL\pM\pN\pP\pS\p{Zs}\t\n]|\|\s*js\s*-?\}\}`)

// TemplateText returns the group's own template as the text of a Tinkerbell Template,
// or "" if it has none. The mirror, which may be nil, takes the place of public.ecr.aws.
func (g NodeGroup) TemplateText(mirror *RegistryMirror) string {
	if g.Steps == nil {
		return ""
	}
	return strings.ReplaceAll(cmp.Or(g.Steps.Text, g.Steps.text()), amazonRegistry, mirror.Replacement(amazonRegistry))
}

// text is laid out as EKS Anywhere does it, on which a template's nindent or its
// variables may rely: sorted keys, and lists that are not indented. A YAML library
// would escape or fold the text inside actions.
func (s *Steps) text() string {
	var w stepsWriter
	fmt.Fprintf(&w, "global_timeout: %d\n", s.GlobalTimeout)
	w.field("", "id", s.ID)
	w.field("", "name", s.Name)
	w.WriteString("tasks:\n")
	for _, task := range s.Tasks {
		w.WriteString("- actions:\n")
		for _, action := range task.Actions {
			w.action(action)
		}
		w.environment("  ", task.Environment)
		w.field("  ", "name", task.Name)
		w.list("  ", "volumes", task.Volumes)
		w.field("  ", "worker", task.Worker)
	}
	w.field("", "version", s.Version)
	return w.String()
}

type stepsWriter struct{ strings.Builder }

func (w *stepsWriter) action(a Action) {
	const indent = "    "
	w.WriteString("  -\n")
	w.list(indent, "command", a.Command)
	w.environment(indent, a.Environment)
	w.field(indent, "image", a.Image)
	w.field(indent, "name", a.Name)
	w.list(indent, "on-failure", a.OnFailure)
	w.list(indent, "on-timeout", a.OnTimeout)
	w.field(indent, "pid", a.Pid)
	fmt.Fprintf(w, "%stimeout: %d\n", indent, a.Timeout)
	w.list(indent, "volumes", a.Volumes)
}

func (w *stepsWriter) field(indent, name, value string) {
	if value != "" {
		w.WriteString(indent + name + ": " + scalar(indent, value))
	}
}

func (w *stepsWriter) list(indent, name string, values []string) {
	if len(values) > 0 {
		w.WriteString(indent + name + ":\n")
	}
	for _, value := range values {
		w.WriteString(indent + "- " + scalar(indent, value))
	}
}

func (w *stepsWriter) environment(indent string, variables map[string]string) {
	if len(variables) > 0 {
		w.WriteString(indent + "environment:\n")
	}
	indent += "  "
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		w.WriteString(indent + yamltext.Quote(name) + ": " + scalar(indent, variables[name]))
	}
}

// scalar returns YAML, up to its line's end, that reads as value once its actions have run.
func scalar(indent, value string) string {
	switch {
	case !strings.Contains(value, "{{"):
		return yamltext.Quote(value) + "\n"
	case needsEscapes.MatchString(value):
		return `"` + aroundActions(value, func(text string) string {
			quoted := yamltext.Quote(text)
			return quoted[1 : len(quoted)-1]
		}) + "\"\n"
	case !strings.Contains(value, "\n"):
		return "'" + aroundActions(value, func(text string) string { return strings.ReplaceAll(text, "'", "''") }) + "'\n"
	}
	body, hasEnd := strings.CutSuffix(value, "\n")
	header := "|2-"
	if strings.HasSuffix(body, "\n") && hasEnd {
		header = "|2+"
	} else if hasEnd {
		header = "|2"
	}
	newLine := "\n" + indent + "  "
	return header + newLine + aroundActions(body, func(text string) string { return strings.ReplaceAll(text, "\n", newLine) }) + "\n"
}

// aroundActions escapes the text between a value's actions, and leaves those as they are.
func aroundActions(value string, escape func(string) string) string {
	var text strings.Builder
	end := 0
	for _, span := range installtemplate.Expression.FindAllStringIndex(value, -1) {
		text.WriteString(escape(value[end:span[0]]) + value[span[0]:span[1]])
		end = span[1]
	}
	// An action that is never closed stays one, so that it is found and reported.
	rest, open, isOpen := strings.Cut(value[end:], "{{")
	text.WriteString(escape(rest))
	if isOpen {
		text.WriteString("{{" + open)
	}
	return text.String()
}
