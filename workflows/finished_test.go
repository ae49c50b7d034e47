package workflows

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
)

// manifest is a Workflow that would cut the machine's power.
func (m *machine) manifest(status string) string {
	return fmt.Sprintf(`apiVersion: tinkerbell.org/v1alpha1
kind: Workflow
metadata: {name: %s}
spec:
  templateRef: %[1]s
  hardwareRef: %[1]s
  hardwareMap: {device_1: "%s"}
  bootOptions: {toggleAllowNetboot: true, bootMode: netboot}
%s
`, m.name, m.mac, status)
}

func testFinishedCopies(m *machine) {
	m.create(&tinkv1.Template{ObjectMeta: meta(m.name), Spec: tinkv1.TemplateSpec{Data: new(oneTask(writeSDA))}})
	for _, test := range []struct {
		command, state string
		want           tinkv1.WorkflowState
	}{
		{"apply", "SUCCESS", tinkv1.WorkflowStateSuccess},
		{"create", "STATE_SUCCESS", tinkv1.WorkflowStateSuccess},
		{"apply --server-side", "TIMEOUT", tinkv1.WorkflowStateTimeout},
		{"create", "RUNNING", tinkv1.WorkflowStateFailed},
	} {
		status := "status: {state: " + test.state + ", bootOptions: {allowNetboot: {toggledTrue: true}}}"
		m.kubectl(m.manifest(status), strings.Fields(test.command+" -f - -n default --validate=false")...)
		if got := m.settled(m.workflow()).State; got != test.want {
			m.Fatalf("kubectl %s of a Workflow that is %s: got %q, want %s", test.command, test.state, got, test.want)
		}
		m.wantUntouched()
		m.ok(m.store.Delete(m.ctx, m.workflow()))
	}
	m.kubectl(m.manifest(""), "apply", "-f", "-", "-n", "default")
	m.followedJob("netboot-")
}

// testNotedOutcome goes round the embedded store's admission, which a management cluster does not have.
func testNotedOutcome(m *machine) {
	m.order(m.name, oneTask("reboot"))
	m.finish(m.boot(), "1.1")
	workflow := m.workflow()
	m.eventually("a note of the outcome", func() bool { return m.settled(workflow) != nil && len(workflow.Annotations) > 0 })

	for i, annotations := range []map[string]string{
		workflow.Annotations,
		{"kubectl.kubernetes.io/last-applied-configuration": `{"status": {"state": "SUCCESS"}}`},
	} {
		restored := &tinkv1.Workflow{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: fmt.Sprint(m.name, "-", i)}, Spec: workflow.Spec}
		restored.Spec.Disabled = new(true)
		m.create(restored)
		before := restored.DeepCopy()
		restored.Annotations, restored.Spec.Disabled = annotations, nil
		m.ok(m.store.Patch(m.ctx, restored, client.MergeFrom(before)))
		m.eventually("a state", func() bool { return m.settled(restored).State != "" })
		if got := restored.Status.State; got != tinkv1.WorkflowStateSuccess || m.allowsPXE() {
			m.Errorf("with %v: got the state %q, and allowPXE %t", annotations, got, m.allowsPXE())
		}
	}
}
