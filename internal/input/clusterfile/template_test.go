package clusterfile

import (
	"math/rand/v2"
	"strings"
	"testing"
	"text/template"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"
)

// withTasks puts its text on line 50.
func withTasks(t *testing.T, tasks string) string {
	return withMachine(t, "templateRef: {name: mine}") + "---\napiVersion: " + apiVersion + "\nkind: TinkerbellTemplateConfig\nmetadata: {name: mine}\nspec:\n template:\n  tasks:\n" + tasks
}

func execute(text string) (string, error) {
	parsed, err := template.New("").Funcs(template.FuncMap{
		"nindent": func(n int, s string) string { return strings.ReplaceAll("\n"+s, "\n", "\n"+strings.Repeat(" ", n)) },
	}).Parse(text)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	err = parsed.Execute(&out, map[string]string{"device_1": "02:00:00:00:00:01", "odd": `a="b'\`})
	return out.String(), err
}

// run reads a Template's text as a workflow does.
func run(t *testing.T, text string) (steps Steps) {
	t.Helper()
	rendered, err := execute(text)
	if err == nil {
		err = yaml.Unmarshal([]byte(rendered), &steps)
	}
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	return steps
}

func TestTemplateTextRunsAsWritten(t *testing.T) {
	group := mustParse(t, withTasks(t, `  - worker: '{{.device_1}}'
    environment: {REIMAGE: false, KEPT: yes}
    actions:
    - &write
      name: write
      image: public.ecr.aws/eks-anywhere/writefile:v1
      timeout: 90
      command: [sh, "{{ print \"it\" }}'s"]
      environment:
        MODE: 0600
        SINGLE: '{{ printf "%c}}" ''x'' }}'
        ESCAPED: "{{ .odd | js }}"
        FOLDED: a {{ printf "%s"
          "b" }}
        CONTENTS: |
          list:{{ "a\nb" | nindent 10 }}
          {{- if true }}
          end: {{ "{{" }}
          {{- end }}
  - {worker: w, actions: [*write]}
`)).ControlPlane
	mirror := &RegistryMirror{Host: "m", Port: 443, Namespaces: []OCINamespace{{"public.ecr.aws", "aws"}}}
	actions := []Action{{
		Name: "write", Image: "m:443/aws/eks-anywhere/writefile:v1", Timeout: 90, Command: []string{"sh", "it's"},
		Environment: map[string]string{"MODE": "0600", "SINGLE": "x}}", "ESCAPED": `a="b'\`, "FOLDED": "a b", "CONTENTS": "list:\n  a\n  b\nend: {{\n"},
	}}
	want := []Task{
		{Worker: "02:00:00:00:00:01", Environment: map[string]string{"REIMAGE": "false", "KEPT": "yes"}, Actions: actions},
		{Worker: "w", Actions: actions},
	}
	if diff := cmp.Diff(want, run(t, group.TemplateText(mirror)).Tasks); diff != "" {
		t.Error(diff)
	}
	if text := group.TemplateText(nil); !strings.Contains(text, "public.ecr.aws/") {
		t.Errorf("got\n%s", text)
	}
}

func TestFaultsInATemplateHaveTheirLines(t *testing.T) {
	const task = "  - worker: w\n    actions:\n    - name: a\n"
	for tasks, want := range map[string]string{
		"":                               ":50: error: spec.template.tasks: is missing",
		task:                             ":53: error: spec.template.tasks[0].actions[0].image: is missing",
		task + "      image: {{.image}}": ":54: error: spec.template.tasks[0].actions[0].image: is a block of fields",
		task + "      image: i\n      timeout: 10m":                             `:55: error: spec.template.tasks[0].actions[0].timeout "10m"`,
		task + "      image: i\n      envronment: {}":                           "did you mean environment?",
		task + "      image: i\n      environment:\n        A: SECRET {{ if }}": ":56: error: spec.template.tasks[0].actions[0].environment.A: has a {{ }} action that does not parse",
		task + "      image: i{{ .a":                                            ":54: error",
	} {
		checkOneFinding(t, withTasks(t, tasks), want)
	}
}

// checkValue holds for any value whose actions print plain words: running the
// whole text gives what running the value alone gives.
func checkValue(t *testing.T, value string) {
	want, err := execute(value)
	if err != nil {
		t.Fatal(err)
	}
	steps := &Steps{Tasks: []Task{{Actions: []Action{{Command: []string{value}, Environment: map[string]string{"A": value}}}}}}
	text := steps.text()
	if got := run(t, text).Tasks[0].Actions[0]; got.Command[0] != want || got.Environment["A"] != want {
		t.Fatalf("%q became %q and %q in\n%s", want, got.Command[0], got.Environment["A"], text)
	}
}

func TestAnyTextAroundActionsSurvives(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	parts := []string{
		"\n", "\n", " ", "\t", "\r", "'", `"`, `\`, "#", ": ", "- ", "}}", "{ ", "ä", "\u2028", "\u0085", "\x00", "---", "0600",
		"{{ .device_1 }}", `{{ len "}}'\"" }}`, "{{ len `a\n}}` }}", `{{ '"' }}`, "{{/* ' }} */}}a", "{{ print\n1 }}",
	}
	for range 3000 {
		var value string
		for range random.IntN(7) {
			value += parts[random.IntN(len(parts))]
		}
		checkValue(t, value)
	}
}

func FuzzTextAroundActions(f *testing.F) {
	f.Add("a'\n", "\n\n")
	f.Fuzz(func(t *testing.T, before, after string) {
		if value := before + after; !strings.Contains(value, "{") && strings.ToValidUTF8(before, "") == before && strings.ToValidUTF8(after, "") == after {
			checkValue(t, before+"{{ .device_1 }}"+after)
		}
	})
}
