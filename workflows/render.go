package workflows

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"strconv"
	"text/template"

	"github.com/Masterminds/sprig/v3"
	"go.yaml.in/yaml/v3"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
)

// maxRendered is Tinkerbell's limit too. It keeps a Workflow within what etcd stores.
const maxRendered = 256 << 10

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
	parsed, err := template.New("template").Option("missingkey=error").Funcs(sprig.HermeticTxtFuncMap()).Parse(text)
	if err != nil {
		return tinkv1.WorkflowStatus{}, err
	}
	var rendered boundedBuffer
	if err := parsed.Execute(&rendered, templateData(values, hardware)); err != nil {
		return tinkv1.WorkflowStatus{}, err
	}
	var r recipe
	if err := yaml.Unmarshal(rendered.text.Bytes(), &r); err != nil {
		return tinkv1.WorkflowStatus{}, fmt.Errorf("the rendered template: %w", err)
	}
	return r.status()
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
	var faults []error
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

// boundedBuffer stops a template as soon as its output passes maxRendered.
type boundedBuffer struct{ text bytes.Buffer }

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if b.text.Len()+len(p) > maxRendered {
		return 0, fmt.Errorf("the template renders to more than %d KiB", maxRendered>>10)
	}
	return b.text.Write(p)
}
