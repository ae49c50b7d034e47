package workflows

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"regexp"
	"slices"
	"strconv"

	"github.com/distribution/reference"
	"go.yaml.in/yaml/v3"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/workflows/internal/protocol"
)

const (
	// maxTimeout is ten years in seconds, and far from overflowing a time.Duration.
	maxTimeout = 10 * 365 * 24 * 60 * 60
	// maxName is Tinkerbell's limit.
	maxName = 199
)

var errUnknownWorker = errors.New("is not a MAC address, nor the agentID of a Hardware")

// recipe is a rendered Template. Its maps hold strings, so that an unquoted
// 0600 keeps its text.
type recipe struct {
	Version, Name, ID string
	GlobalTimeout     int64 `yaml:"global_timeout"`
	Tasks             []recipeTask
	Others            map[string]unread `yaml:",inline"`
}

type recipeTask struct {
	Name, Worker string
	Volumes      []string
	Environment  map[string]string
	Actions      []recipeAction
	Others       map[string]unread `yaml:",inline"`
}

type recipeAction struct {
	Name, Image, Pid string
	Timeout          int64
	Command, Volumes []string
	Namespaces       *tinkv1.ActionNamespaces
	Environment      map[string]string
	// Others takes on-timeout and on-failure too, which Tinkerbell never runs either.
	Others map[string]unread `yaml:",inline"`
}

// unread is the value of a key that has no effect.
type unread struct{}

func (*unread) UnmarshalYAML(*yaml.Node) error { return nil }

// review collects what is wrong with a recipe, and what in it has no effect.
type review struct {
	faults  []error
	ignored []string
}

func (r recipe) status(macOf func(string) net.HardwareAddr) (tinkv1.WorkflowStatus, error) {
	if len(r.Tasks) == 0 {
		return tinkv1.WorkflowStatus{}, errors.New("the template has no tasks")
	}
	status := tinkv1.WorkflowStatus{State: tinkv1.WorkflowStatePending, GlobalTimeout: r.GlobalTimeout}
	var v review
	v.name("the template", r.Name, map[string]bool{})
	v.timeout("global_timeout", r.GlobalTimeout)
	v.others("the template", r.Others)
	names := map[string]bool{}
	for i, t := range r.Tasks {
		place := fmt.Sprintf("task %q", t.Name)
		v.name(place, t.Name, names)
		v.others(place, t.Others)
		worker := macOf(t.Worker)
		if worker == nil {
			v.faultf("%s: worker %q %w", place, t.Worker, errUnknownWorker)
		}
		task := tinkv1.Task{
			ID: strconv.Itoa(i + 1), Name: t.Name, AgentID: worker.String(),
			Volumes: t.Volumes, Environment: t.Environment,
		}
		v.addActions(place, &task, t.Actions)
		task.NeedsUserData = anyOrder(&task, task.Actions, mayAskForUserData)
		status.Tasks = append(status.Tasks, task)
	}
	status.AgentID = status.Tasks[0].AgentID
	noteIgnored(&status, v.ignored)
	return status, errors.Join(v.faults...)
}

func (v *review) addActions(taskPlace string, task *tinkv1.Task, actions []recipeAction) {
	if len(actions) == 0 {
		v.faultf("%s has no actions", taskPlace)
	}
	names := map[string]bool{}
	for i, a := range actions {
		place := fmt.Sprintf("%s: action %q", taskPlace, a.Name)
		if a.Name == "" || a.Image == "" {
			v.faultf("%s: action %d needs a name and an image", taskPlace, i+1)
		} else if _, err := reference.ParseNormalizedNamed(a.Image); err != nil {
			v.faultf("%s: image %q is not a name such as registry/path:tag: %w", place, a.Image, err)
		}
		v.name(place, a.Name, names)
		v.timeout(place+": timeout", a.Timeout)
		v.others(place, a.Others)
		action := tinkv1.Action{
			ID: fmt.Sprintf("%s.%d", task.ID, i+1), Name: a.Name, Image: a.Image, Timeout: a.Timeout,
			Command: a.Command, Volumes: a.Volumes, Pid: a.Pid, Namespaces: a.Namespaces, Environment: a.Environment,
			State: tinkv1.WorkflowStatePending,
		}
		if a.Namespaces != nil {
			action.Pid = cmp.Or(a.Namespaces.PID, a.Pid)
			if cmp.Or(a.Namespaces.Network, "host") != "host" {
				v.ignored = append(v.ignored, place+": namespaces.network (every action uses the machine's network)")
			}
		}
		// The next netboot would start the task again, and so on for ever.
		if i < len(actions)-1 && orderOf(task, &action).Leaves() {
			v.faultf("%s reboots: make it the task's last, or action %q never runs", place, actions[i+1].Name)
		}
		task.Actions = append(task.Actions, action)
	}
}

func (v *review) faultf(format string, args ...any) {
	v.faults = append(v.faults, fmt.Errorf(format, args...))
}

func (v *review) name(place, name string, taken map[string]bool) {
	if len(name) > maxName {
		v.faultf("%.80s: its name has %d characters: use at most %d", place, len(name), maxName)
	}
	if name != "" && taken[name] {
		v.faultf("%s: that name is used twice: give each its own", place)
	}
	taken[name] = true
}

func (v *review) timeout(field string, seconds int64) {
	if seconds < 0 || seconds > maxTimeout {
		v.faultf("%s is %d: give up to %d seconds, or 0 for no limit", field, seconds, maxTimeout)
	}
}

func (v *review) others(place string, others map[string]unread) {
	for _, key := range slices.Sorted(maps.Keys(others)) {
		v.ignored = append(v.ignored, place+": "+key)
	}
}

// pointsAtMetadata matches the metadata service's ports and paths, and the
// settings with which cloud-init and Bottlerocket are sent there.
var pointsAtMetadata = regexp.MustCompile(`:(50061|7172|7080)\b|/2009-04-04|\bEc2\b|metadata_urls|seedfrom|ds=nocloud`)

// mayAskForUserData tells whether an action, or the OS that it sets up, may call the metadata service.
func mayAskForUserData(action protocol.Action) bool {
	switch action.Builtin() {
	case "":
		// Nobody knows what a container does.
		return true
	case protocol.ActionWriteFile, protocol.ActionExec, protocol.ActionKexec:
		settings := slices.Clone(action.Command)
		for name, value := range action.Environment {
			switch {
			case name != "HEGEL_URLS":
				settings = append(settings, name+"="+value)
			case value != "" && action.RunsProgram():
				// Only a program would call them: a writefile gets the data over the agent's channel.
				return true
			}
		}
		return slices.ContainsFunc(settings, pointsAtMetadata.MatchString)
	}
	return false
}
