package clusterfile

import (
	"slices"
	"strings"
	templateparse "text/template/parse"

	"go.yaml.in/yaml/v3"
)

const (
	maxTemplateBytes = 256 << 10
	// maxTimeout is ten years in seconds, as for any workflow.
	maxTimeout = 10 * 365 * 24 * 60 * 60

	badAction    = "has a {{ }} action that does not parse"
	badActionFix = `close each {{ with }}, and each if or range with {{ end }}; for braces that are text, write {{ "{{" }}`
)

// Steps is a TinkerbellTemplateConfig's spec.template. Its strings may hold {{ }} actions.
type Steps struct {
	Version, Name, ID string
	GlobalTimeout     int
	Tasks             []Task
	// Text is a templateOverride, which stands in place of the other fields.
	Text string

	// at is the template in the file, and templated are its values with {{ in them.
	at        node
	templated []node
}

// Task is the part of Steps that one machine runs.
type Task struct {
	Name, Worker string
	Volumes      []string
	Environment  map[string]string
	Actions      []Action
}

// Action is one step of a Task.
type Action struct {
	Name, Image, Pid                       string
	Timeout                                int
	Command, OnTimeout, OnFailure, Volumes []string
	Environment                            map[string]string
}

// stepsReader remembers the values with {{ in them, to find the line of a syntax error.
type stepsReader struct{ templated []node }

func readSteps(spec node) *Steps {
	before := len(spec.findings)
	at := spec.object(nil, "template").get("template")
	if at.blank() {
		at.fail("is missing", "start from what `ingot generate tinkerbelltemplateconfig` prints")
		return nil
	}
	var r stepsReader
	fields := at.object(nil, "version", "name", "id", "global_timeout", "tasks")
	steps := &Steps{Version: r.text(fields.get("version")), Name: r.text(fields.get("name")), ID: r.text(fields.get("id"))}
	steps.GlobalTimeout, _ = fields.get("global_timeout").number(0, 0, maxTimeout)
	for _, item := range fields.get("tasks").requiredItems("add a task with a name, a worker and actions") {
		steps.Tasks = append(steps.Tasks, r.task(item))
	}
	if text := steps.text(); at.fits(len(text), maxTemplateBytes, "put large files into the node image") && !isGoTemplate(text) {
		// A value may use a variable that another declares, so the whole was tried first.
		if i := slices.IndexFunc(r.templated, func(n node) bool { return !isGoTemplate(n.yaml.Value) }); i >= 0 {
			at = r.templated[i]
		}
		at.failUnseen(badAction, badActionFix)
	}
	if spec.findings[before:].HasErrors() {
		return nil
	}
	steps.at, steps.templated = at, r.templated
	return steps
}

func isGoTemplate(text string) bool {
	tree := templateparse.New("")
	tree.Mode = templateparse.SkipFuncCheck
	_, err := tree.Parse(text, "", "", map[string]*templateparse.Tree{})
	return err == nil
}

func (n node) requiredItems(fix string) []node {
	items := n.items()
	if n.yaml == nil || n.is(yaml.SequenceNode) && len(items) == 0 {
		n.fail("is missing", fix)
	}
	return items
}

func (r *stepsReader) task(n node) Task {
	fields := n.object(nil, "name", "worker", "volumes", "environment", "actions")
	task := Task{
		Name: r.text(fields.get("name")), Worker: r.required(fields.get("worker"), `write worker: "{{.device_1}}"`),
		Volumes: r.list(fields.get("volumes")), Environment: r.environment(fields.get("environment")),
	}
	for _, item := range fields.get("actions").requiredItems("add an action with a name and an image") {
		task.Actions = append(task.Actions, r.action(item))
	}
	return task
}

func (r *stepsReader) action(n node) Action {
	fields := n.object(nil, "name", "image", "timeout", "command", "on-timeout", "on-failure", "volumes", "environment", "pid")
	action := Action{
		Name: r.required(fields.get("name"), "name the action"), Image: r.required(fields.get("image"), "name the image that it runs, such as writefile"),
		Pid: r.text(fields.get("pid")), Command: r.list(fields.get("command")), Volumes: r.list(fields.get("volumes")),
		OnTimeout: r.list(fields.get("on-timeout")), OnFailure: r.list(fields.get("on-failure")), Environment: r.environment(fields.get("environment")),
	}
	action.Timeout, _ = fields.get("timeout").number(0, 0, maxTimeout)
	return action
}

func (r *stepsReader) text(n node) string {
	text := n.verbatim()
	if strings.Contains(text, "{{") {
		r.templated = append(r.templated, n)
	}
	return text
}

func (r *stepsReader) required(n node, fix string) string {
	if n.requiredText(fix) == "" {
		return ""
	}
	return r.text(n)
}

func (r *stepsReader) list(n node) (texts []string) {
	for _, item := range n.items() {
		texts = append(texts, r.text(item))
	}
	return texts
}

func (r *stepsReader) environment(n node) map[string]string {
	var variables map[string]string
	for _, e := range n.entries() {
		if variables == nil {
			variables = map[string]string{}
		}
		variables[e.key] = r.text(e.node)
	}
	return variables
}
