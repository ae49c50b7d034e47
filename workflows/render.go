package workflows

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"strconv"

	"go.yaml.in/yaml/v3"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/workflows/internal/bounded"
	"github.com/ingot/ingot/workflows/internal/protocol"
)

const (
	// maxStatus leaves room for the actions' results within what etcd stores.
	maxStatus = 512 << 10
	// maxTimeout is ten years in seconds, and far from overflowing a time.Duration.
	maxTimeout = 10 * 365 * 24 * 60 * 60
)

var errTooLarge = fmt.Errorf("the template's tasks take more than %d KiB to store", maxStatus>>10)

// recipe is a rendered Template. Its maps hold strings, so that an unquoted
// 0600 keeps its text.
type recipe struct {
	GlobalTimeout int64 `yaml:"global_timeout"`
	Tasks         []struct {
		Name        string
		Worker      string
		Volumes     []string
		Environment map[string]string
		Actions     []struct {
			Name        string
			Image       string
			Timeout     int64
			Command     []string
			Volumes     []string
			Pid         string
			Environment map[string]string
		}
	}
}

// hardwareData is what a template sees as .Hardware.
type hardwareData struct {
	Disks      []string
	Interfaces []tinkv1.Interface
	Metadata   tinkv1.HardwareMetadata
}

// render runs a Template's text and returns the status of a Workflow that is
// about to start.
func render(text string, values map[string]string, hardware *tinkv1.Hardware) (tinkv1.WorkflowStatus, error) {
	rendered, err := bounded.Execute(text, templateData(values, hardware))
	if err != nil {
		return tinkv1.WorkflowStatus{}, err
	}
	var r recipe
	if err := yaml.Unmarshal(rendered, &r); err != nil {
		return tinkv1.WorkflowStatus{}, fmt.Errorf("the rendered template: %w", err)
	}
	// YAML's aliases can make much of little text.
	if bounded.Size(r) > maxStatus {
		return tinkv1.WorkflowStatus{}, errTooLarge
	}
	status, err := r.status()
	if stored, _ := json.Marshal(status); len(stored) > maxStatus { // Strings and numbers always marshal.
		return tinkv1.WorkflowStatus{}, errTooLarge
	}
	return status, err
}

func templateData(values map[string]string, hardware *tinkv1.Hardware) map[string]any {
	facts := hardwareData{Interfaces: hardware.Spec.Interfaces}
	for _, disk := range hardware.Spec.Disks {
		facts.Disks = append(facts.Disks, disk.Device)
	}
	if hardware.Spec.Metadata != nil {
		facts.Metadata = *hardware.Spec.Metadata
	}
	data := map[string]any{"Hardware": facts}
	for key, value := range values {
		data[key] = value
	}
	return data
}

func (r recipe) status() (tinkv1.WorkflowStatus, error) {
	if len(r.Tasks) == 0 {
		return tinkv1.WorkflowStatus{}, errors.New("the template has no tasks")
	}
	status := tinkv1.WorkflowStatus{State: tinkv1.WorkflowStatePending, GlobalTimeout: r.GlobalTimeout}
	faults := []error{checkTimeout("global_timeout", r.GlobalTimeout)}
	for i, t := range r.Tasks {
		worker, err := net.ParseMAC(t.Worker)
		if err != nil {
			faults = append(faults, fmt.Errorf("task %q: worker %q is not a MAC address", t.Name, t.Worker))
		}
		if len(t.Actions) == 0 {
			faults = append(faults, fmt.Errorf("task %q has no actions", t.Name))
		}
		task := tinkv1.Task{
			ID: strconv.Itoa(i + 1), Name: t.Name, AgentID: worker.String(),
			Volumes: t.Volumes, Environment: t.Environment,
		}
		for j, a := range t.Actions {
			if a.Name == "" || a.Image == "" {
				faults = append(faults, fmt.Errorf("task %q: action %d needs a name and an image", t.Name, j+1))
			}
			// The boot that follows would start the task again, and so on for ever.
			if protocol.Builtin(a.Image) == protocol.ActionReboot && j < len(t.Actions)-1 {
				faults = append(faults, fmt.Errorf("task %q: action %q reboots: make it the task's last", t.Name, a.Name))
			}
			faults = append(faults, checkTimeout(fmt.Sprintf("task %q: action %q: timeout", t.Name, a.Name), a.Timeout))
			task.Actions = append(task.Actions, tinkv1.Action{
				ID: fmt.Sprintf("%s.%d", task.ID, j+1), Name: a.Name, Image: a.Image, Timeout: a.Timeout,
				Command: a.Command, Volumes: a.Volumes, Pid: a.Pid, Environment: a.Environment,
				State: tinkv1.WorkflowStatePending,
			})
		}
		status.Tasks = append(status.Tasks, task)
	}
	status.AgentID = status.Tasks[0].AgentID
	return status, errors.Join(faults...)
}

func checkTimeout(field string, seconds int64) error {
	if seconds < 0 || seconds > maxTimeout {
		return fmt.Errorf("%s is %d: give up to %d seconds, or 0 for no limit", field, seconds, maxTimeout)
	}
	return nil
}
