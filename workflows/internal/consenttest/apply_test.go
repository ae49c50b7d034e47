package consenttest

import (
	"encoding/json"
	"fmt"
	"path/filepath"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
)

const ownTemplate = `name: own
tasks:
- name: own
  worker: "{{ .device_1 }}"
  actions:
  - {name: write, image: image2disk, environment: {IMG_URL: %q, DEST_DISK: "{{ index .Hardware.Disks 0 }}"}}
  - {name: restart, image: reboot}
`

// apply makes an object, or else lays it over the stored one, as kubectl does.
func (s store) apply(object client.Object) error {
	object.SetResourceVersion("")
	object.SetUID("")
	object.SetManagedFields(nil)
	text, err := json.Marshal(object)
	if err != nil {
		return err
	}
	if err := s.Create(s.Context(), object); !apierrors.IsAlreadyExists(err) {
		return err
	}
	return s.Patch(s.Context(), object, client.RawPatch(types.MergePatchType, text))
}

// export returns the Hardware, the Templates and the Workflows that have succeeded, with their status.
// To apply any other Workflow is to order it.
func (s store) export() (objects []unstructured.Unstructured) {
	s.Helper()
	for _, kind := range []string{"Hardware", "Template", "Workflow"} {
		var list unstructured.UnstructuredList
		list.SetGroupVersionKind(tinkv1.GroupVersion.WithKind(kind + "List"))
		s.must(s.List(s.Context(), &list))
		for _, object := range list.Items {
			state, _, _ := unstructured.NestedString(object.Object, "status", "state")
			if kind != "Workflow" || state == string(tinkv1.WorkflowStateSuccess) {
				objects = append(objects, object)
			}
		}
	}
	return objects
}

// applyWorkflow is the user's consent to one install of that machine, once no cluster has it.
func (p *play) applyWorkflow(m *machine) {
	store := p.startServing()
	p.workflows++
	name := fmt.Sprint("own-", p.workflows)
	p.tell("apply the Workflow %s for %s", name, m.name)
	p.consents = append(p.consents, consent{machine: m.name, workflow: namespace + "/" + name, erases: true})
	text := fmt.Sprintf(ownTemplate, filepath.Join(p.root, "own.img"))
	p.must(store.apply(&tinkv1.Template{ObjectMeta: named(name), Spec: tinkv1.TemplateSpec{Data: &text}}))
	p.must(store.apply(&tinkv1.Workflow{ObjectMeta: named(name), Spec: tinkv1.WorkflowSpec{
		TemplateRef: name, HardwareRef: m.name, HardwareMap: map[string]string{"device_1": m.MAC.String()},
		BootOptions: tinkv1.BootOptions{ToggleAllowNetboot: true, BootMode: tinkv1.BootModeNetboot},
	}}))
}

// applyHardware allows netbooting, which is consent to nothing.
func (p *play) applyHardware(m *machine) {
	store := p.startServing()
	p.tell("apply the Hardware %s", m.name)
	p.must(store.apply(m.handWritten()))
}

// applyExport is consent to nothing either. The store may turn away a copy of what has changed since.
func (p *play) applyExport() {
	store := p.startServing()
	p.tell("apply the export")
	for _, object := range p.export {
		if err := store.apply(object.DeepCopy()); err != nil {
			p.tell("    %v", err)
		}
	}
}
