package workflows

import (
	"cmp"
	"fmt"
	"net"
	"reflect"
	"regexp"
	"slices"
	"strings"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/installer/installtemplate"
	"github.com/ingot/ingot/workflows/internal/bounded"
)

const (
	// unknown stands where an expression has failed, so that the faults after it are found in the same run.
	unknown = "unrendered"
	// maxTried bounds the expressions that are run alone.
	maxTried = 200
)

var (
	// printsNothing matches an expression on which others may depend.
	printsNothing = regexp.MustCompile(`^\{\{-?\s*(/\*|(if|else|end|range|with|define|block|break|continue)\b|\$\w*\s*:?=)`)
	// expressionPlace counts lines in a text that the user has not written.
	expressionPlace = regexp.MustCompile(`(?s)^template: template(:\d+)+: (executing "[^"]*" at <.*?>: )?`)
	absentName      = regexp.MustCompile(`can't evaluate field (\w+)|no entry for key "(\w+)"|function "(\w+)" not defined`)
)

// Preview renders a template as a Workflow for that Hardware alone would, and checks it as the engine and the agent do.
func Preview(text string, hardware *tinkv1.Hardware) installtemplate.Preview {
	own := bootMAC(hardware)
	hardware = withoutSecrets(hardware)
	// A node's Hardware has its user data by the time of the install.
	hardware.Spec.UserData = new("#cloud-config\n")
	r := rendering{text: text, values: map[string]string{"device_1": own.String()}, hardware: hardware}
	r.macOf = func(worker string) net.HardwareAddr {
		if worker == unknown || slices.Contains(agentIDOf(hardware), workerKey(worker)) {
			return own
		}
		mac, _ := net.ParseMAC(workerKey(worker)) // The review reports a worker with none.
		return mac
	}

	var p preview
	if r.execute(text) != nil {
		r.text = p.tryExpressions(r)
	}
	status, err := r.run()
	p.addEngineFaults(status.Tasks, err)
	p.checkTasks(status.Tasks, own.String())
	for i, fault := range p.Faults {
		// A fault that quotes the machine's disk may be gone with another.
		quotes := func(d tinkv1.Disk) bool { return strings.Contains(fault.Problem, d.Device) }
		p.Faults[i].DependsOnMachine = fault.DependsOnMachine || slices.ContainsFunc(hardware.Spec.Disks, quotes)
	}
	return p.Preview
}

type preview struct{ installtemplate.Preview }

// fault leaves out what only follows from an expression that has failed.
func (p *preview) fault(at installtemplate.Spot, problem, fix string) {
	if !strings.Contains(problem, unknown) {
		p.Faults = append(p.Faults, installtemplate.Fault{Spot: at, Problem: problem, Fix: fix})
	}
}

func (r rendering) execute(text string) error {
	data, err := templateData(r.values, r.hardware)
	if err == nil {
		_, err = bounded.Execute(text, data)
	}
	return err
}

// tryExpressions runs each expression alone, since a template stops at the first that fails. It returns the text without those.
func (p *preview) tryExpressions(r rendering) string {
	without := func(isLeftOut func(string) bool) string {
		return installtemplate.Expression.ReplaceAllStringFunc(r.text, func(expression string) string {
			if isLeftOut(expression) && !printsNothing.MatchString(expression) {
				return unknown
			}
			return expression
		})
	}
	if err := r.execute(without(func(string) bool { return true })); err != nil {
		// The fault is in a condition, a loop or a variable, which cannot be left out.
		p.Faults = append(p.Faults, expressionFault("", err))
		return r.text
	}
	failed := map[string]bool{}
	for _, expression := range installtemplate.Expression.FindAllString(r.text, -1) {
		if _, isTried := failed[expression]; isTried || len(failed) == maxTried {
			continue
		}
		err := r.execute(without(func(other string) bool { return other != expression }))
		if failed[expression] = err != nil; err != nil {
			p.Faults = append(p.Faults, expressionFault(expression, err))
		}
	}
	return without(func(expression string) bool { return failed[expression] })
}

func expressionFault(expression string, err error) installtemplate.Fault {
	fault := installtemplate.Fault{
		Spot:             installtemplate.Spot{Expression: expression},
		Problem:          "cannot be rendered: " + expressionPlace.ReplaceAllString(err.Error(), ""),
		Fix:              "correct it; a template has .device_1, and the machine's .Hardware.Disks, .Hardware.Interfaces and .Hardware.Metadata",
		DependsOnMachine: true,
	}
	match := absentName.FindStringSubmatch(err.Error())
	if match == nil {
		return fault
	}
	field, key, function := match[1], match[2], match[3]
	fault.DependsOnMachine = key != ""
	names := []string{"device_1", "Hardware", "hardware"}
	switch {
	case field != "":
		fault.Problem = "cannot be rendered: there is no field " + field + " there"
		names = fieldNames(reflect.TypeFor[hardwareData]())
	case function != "":
		names = bounded.FunctionNames()
	}
	name := cmp.Or(field, key, function)
	// The same name in another place is no help.
	names = slices.DeleteFunc(names, func(other string) bool { return other == name })
	if meant, isNear := finding.Nearest(name, names); isNear {
		fault.Fix = "did you mean " + meant + "?"
	}
	return fault
}

// addEngineFaults takes what run has returned. With no tasks, its error is one that ended the rendering.
func (p *preview) addEngineFaults(tasks []tinkv1.Task, err error) {
	joined, isList := err.(interface{ Unwrap() []error })
	if err != nil && !isList && len(p.Faults) == 0 {
		p.Faults = append(p.Faults, installtemplate.Fault{Problem: err.Error(), DependsOnMachine: true})
	}
	if !isList {
		return
	}
	for _, err := range joined.Unwrap() {
		p.fault(spotNamedIn(err.Error(), tasks), err.Error(), "")
	}
}

// spotNamedIn returns the last action that a fault names, or else its task.
func spotNamedIn(message string, tasks []tinkv1.Task) (at installtemplate.Spot) {
	for t, task := range tasks {
		if !strings.Contains(message, fmt.Sprintf("task %q", task.Name)) {
			continue
		}
		at = installtemplate.Spot{Task: t + 1}
		for a, action := range task.Actions {
			if strings.Contains(message, fmt.Sprintf("action %q", action.Name)) {
				at.Action = a + 1
			}
		}
	}
	return at
}
