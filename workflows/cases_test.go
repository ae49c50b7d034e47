package workflows

import (
	"errors"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
)

func (m *machine) kubectl(input string, args ...string) []byte {
	m.Helper()
	args = append(args, "--kubeconfig", filepath.Join(m.dir, "kubeconfig"), "--cache-dir", filepath.Join(m.dir, "cache"))
	command := exec.CommandContext(m.ctx, "kubectl", args...)
	command.Stdin = strings.NewReader(input)
	output, err := command.CombinedOutput()
	if err != nil {
		m.Fatalf("kubectl %s: %v\n%s", args, err, output)
	}
	return output
}

// awaitCondition returns once a Workflow's condition holds all texts. With none, it waits for the condition to go.
func (m *machine) awaitCondition(namespace, name, kind string, texts ...string) *tinkv1.Workflow {
	m.Helper()
	var workflow *tinkv1.Workflow
	m.eventually(name+" with "+kind+" saying "+strings.Join(texts, " and "), func() bool {
		workflow = &tinkv1.Workflow{}
		m.ok(m.store.Get(m.ctx, client.ObjectKey{Namespace: namespace, Name: name}, workflow))
		condition := workflow.Status.Condition(kind)
		for _, text := range texts {
			if condition == nil || !strings.Contains(condition.Message, text) {
				return false
			}
		}
		return len(texts) > 0 || condition == nil
	})
	return workflow
}

// testPeoplesManifests applies one file after the other, since they share their MACs.
func testPeoplesManifests(m *machine) {
	m.kubectl("", "apply", "-n", "faults", "-f", "testdata/render-faults.yaml")
	for name, want := range map[string]string{
		"indent": "line 10 of the template: the indentation of timeout is wrong",
		"disk":   "line 8 of the template: {{ index .Hardware.Disks 1 }}: the Hardware has one disk",
		"key":    "line 6 of the template: {{ .device_1 }}: the Workflow's hardwareMap has worker_id, and no device_1",
	} {
		if state := m.awaitCondition("faults", name, tinkv1.TemplateRenderedSuccess, want).Status.State; state != tinkv1.WorkflowStateFailed {
			m.Errorf("%s is %s, want it to have failed", name, state)
		}
	}
	m.ok(m.store.DeleteAllOf(m.ctx, &tinkv1.Hardware{}, client.InNamespace("faults")))

	m.kubectl("", "apply", "-n", "waits", "-f", "testdata/waits-for-nothing.yaml")
	m.awaitCondition("waits", "mistyped-mac", tinkv1.TemplateRenderedSuccess, "no Hardware has 02:00:5e:30:00:10", "a (02:00:5e:30:00:01)")
	m.awaitCondition("waits", "second", tinkv1.Waiting, "the Workflow waits/first comes first")
	m.ok(m.store.Delete(m.ctx, m.awaitCondition("waits", "first", tinkv1.Waiting)))
	m.awaitCondition("waits", "second", tinkv1.Waiting)
}

func testBMCManifests(m *machine) {
	m.kubectl("", "apply", "--validate=strict", "--dry-run=server", "-f", "testdata/bmc.yaml")
}

func testDelays(m *machine) {
	const mac = "02:00:00:00:dd:01"
	m.create(&tinkv1.Template{ObjectMeta: meta(m.name), Spec: tinkv1.TemplateSpec{Data: new(oneTask("reboot"))}})
	m.create(&tinkv1.Workflow{ObjectMeta: meta(m.name), Spec: tinkv1.WorkflowSpec{
		TemplateRef: m.name, HardwareMap: map[string]string{"device_1": mac}, Disabled: new(true),
	}})
	m.patch(m.awaitCondition("default", m.name, tinkv1.Waiting, "spec.disabled"), `{"spec": {"disabled": false}}`)
	m.awaitCondition("default", m.name, tinkv1.Waiting, "no Hardware has the MAC "+mac)

	m.changeHardware(func(spec *tinkv1.HardwareSpec) { spec.Interfaces[0].DHCP.MAC = mac })
	m.awaitCondition("default", m.name, tinkv1.Waiting, "may not netboot from "+mac)

	hardware := m.hardware()
	hardware.Status.Conditions = []metav1.Condition{{
		Type: tinkv1.HardwareValid, Status: metav1.ConditionFalse, Reason: "Errors", Message: "its VLAN", LastTransitionTime: metav1.Now(),
	}}
	m.ok(m.store.Status().Update(m.ctx, hardware))
	m.awaitCondition("default", m.name, tinkv1.Waiting, "has faults", "its VLAN")

	m.mac = []byte{2, 0, 0, 0, 0xdd, 1}
	m.finish(m.boot(), "1.1")
	if waiting := m.await(tinkv1.WorkflowStateSuccess).Condition(tinkv1.Waiting); waiting != nil {
		m.Errorf("a Workflow that has run still has %+v", waiting)
	}
}

func TestFaultsHaveTheTemplatesLineAndAUsersWords(t *testing.T) {
	hardware := &tinkv1.Hardware{ObjectMeta: meta("m"), Spec: tinkv1.HardwareSpec{Interfaces: []tinkv1.Interface{{}, {}}}}
	// These five lines render to seven.
	const loop = "{{- /* a\ncomment */ -}}\n{{ range until 3 }}# a\n# b\n{{ end }}"
	for text, want := range map[string]TemplateFault{
		loop + "\na:\n  b: 1\n c: 2\nd: 3":                     {8, "the indentation of c is wrong"},
		loop + "\na:\n  b: 1\n    c: 2\nd: 3":                  {8, "the indentation of c is wrong"},
		loop + "\na:\n\tb: 1":                                  {7, "the indentation of b is wrong"},
		loop + "\na: 1\nb: c: d\ne: 2":                         {7, "b is not valid YAML"},
		loop + "\na: 1\na: 2":                                  {7, `the key "a" is given twice`},
		loop + "\nglobal_timeout: 10m":                         {6, "global_timeout needs a whole number"},
		"a: |{{ repeat 9 \"\\n  x\" }}\nname: [a]":             {2, "name needs text"},
		"\n{{ index .Hardware.Disks 0 }}":                      {2, "the Hardware has no disk"},
		"{{ index .hardware.spec.interfaces 2 }}":              {1, "the Hardware has 2 interfaces"},
		"{{ index .Hardware.Disk 0 }}":                         {1, "there is no field Disk: write Disks"},
		"{{ .Hardwre.Disks }}":                                 {1, "write Hardware"},
		"{{ (index .Hardware.Interfaces 0).dhcp }}":            {1, "write DHCP"},
		"{{ (index .Hardware.Interfaces 0).DHCP.IP.Address }}": {1, "the Hardware does not set that"},
		"{{ .hardware.spec.userdata }}":                        {1, "the Hardware has no userdata there"},
		"{{ .device_1 }}":                                      {1, "hardwareMap has nothing, and no device_1"},
	} {
		_, err := render(text, nil, hardware)
		got, hasLine := errors.AsType[*TemplateFault](err)
		if !hasLine || got.Line != want.Line || !strings.Contains(got.Problem, want.Problem) {
			t.Errorf("%q: got %v, want %v", text, err, &want)
		}
	}
}
