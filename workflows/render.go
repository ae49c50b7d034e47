package workflows

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/workflows/internal/bounded"
)

// maxStatus leaves room for the actions' results within what etcd stores.
const maxStatus = 512 << 10

var errTooLarge = fmt.Errorf("the template's tasks take more than %d KiB to store", maxStatus>>10)

// hardwareData is what a template sees as .Hardware.
type hardwareData struct {
	Disks                []string
	Interfaces           []tinkv1.Interface
	Metadata             tinkv1.HardwareMetadata
	UserData, VendorData string
}

// rendering is all that goes into a Workflow's tasks.
type rendering struct {
	text     string
	values   map[string]string
	hardware *tinkv1.Hardware
	// macOf returns the machine that a task's worker names, or nil.
	macOf func(worker string) net.HardwareAddr
}

// render returns the status of a Workflow that is about to start. Its error
// quotes none of the Hardware's secrets, in whatever form the template put them:
// a message is shown only if it is the same without them.
func (r rendering) render() (tinkv1.WorkflowStatus, error) {
	status, err := r.run()
	if err == nil {
		return status, nil
	}
	r.hardware = withoutSecrets(r.hardware)
	if _, again := r.run(); again == nil || again.Error() != err.Error() {
		const hidden = "the fault depends on the Hardware's user data, so its message is not shown; " +
			"pass that data through quote, or through indent in a block of text"
		if fault, hasLine := errors.AsType[*TemplateFault](err); hasLine {
			return tinkv1.WorkflowStatus{}, &TemplateFault{fault.Line, hidden}
		}
		return tinkv1.WorkflowStatus{}, errors.New("the template's tasks: " + hidden)
	}
	return tinkv1.WorkflowStatus{}, err
}

func (r rendering) run() (tinkv1.WorkflowStatus, error) {
	data, err := templateData(r.values, r.hardware)
	if err != nil {
		return tinkv1.WorkflowStatus{}, err
	}
	rendered, err := bounded.Execute(r.text, data)
	if err != nil {
		return tinkv1.WorkflowStatus{}, r.explainExecution(err)
	}
	var parsed recipe
	if err := bounded.UnmarshalYAML(rendered.Text, &parsed); err != nil {
		return tinkv1.WorkflowStatus{}, explainYAML(rendered, err)
	}
	// YAML's aliases can make much of little text.
	if bounded.Size(parsed) > maxStatus {
		return tinkv1.WorkflowStatus{}, errTooLarge
	}
	status, err := parsed.status(r.macOf)
	if stored, _ := json.Marshal(status); len(stored) > maxStatus { // Strings and numbers always marshal.
		return tinkv1.WorkflowStatus{}, errTooLarge
	}
	return status, err
}

func templateData(values map[string]string, hardware *tinkv1.Hardware) (map[string]any, error) {
	spec := hardware.Spec
	facts := hardwareData{
		Interfaces: spec.Interfaces, Metadata: ptr.Deref(spec.Metadata, tinkv1.HardwareMetadata{}),
		UserData: ptr.Deref(spec.UserData, ""), VendorData: ptr.Deref(spec.VendorData, ""),
	}
	for _, disk := range spec.Disks {
		facts.Disks = append(facts.Disks, disk.Device)
	}
	data := map[string]any{}
	for key, value := range values {
		data[key] = value
	}
	object, err := runtime.DefaultUnstructuredConverter.ToUnstructured(hardware)
	data["Hardware"], data["hardware"], data["references"] = facts, object, map[string]any{}
	return data, err
}

// withoutSecrets keeps each secret's number of lines, so that a fault keeps its place.
func withoutSecrets(hardware *tinkv1.Hardware) *tinkv1.Hardware {
	hardware = hardware.DeepCopy()
	// That annotation holds the whole spec once more.
	delete(hardware.Annotations, corev1.LastAppliedConfigAnnotation)
	secrets := []*string{hardware.Spec.UserData, hardware.Spec.VendorData}
	if metadata := hardware.Spec.Metadata; metadata != nil && metadata.Instance != nil {
		secrets = append(secrets, &metadata.Instance.Userdata, &metadata.Instance.CryptedRootPassword)
	}
	for _, secret := range secrets {
		if secret != nil && *secret != "" {
			*secret = "hidden" + strings.Repeat("\n", strings.Count(*secret, "\n"))
		}
	}
	return hardware
}
