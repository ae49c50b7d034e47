package workflows

import (
	"maps"
	"net"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/installer/installtemplate"
)

const someMAC = "02:00:00:00:00:0a"

// render knows workers by their MAC only.
func render(text string, values map[string]string, hardware *tinkv1.Hardware) (tinkv1.WorkflowStatus, error) {
	return rendering{text, values, hardware, func(worker string) net.HardwareAddr {
		mac, _ := net.ParseMAC(worker)
		return mac
	}}.render()
}

func TestRenderNamesEachFault(t *testing.T) {
	aliases := `x: &x "{{ repeat 100000 "x" }}"` + "\n" + oneTask(`a, command: [{{ repeat 10000 "*x," }}]`)
	for text, want := range map[string]string{
		"":                                    "has no tasks",
		"\n{{ if }}":                          "line 2 of the template: missing value for if",
		"{{ .device_2 }}":                     "hardwareMap has device_1, and no device_2",
		"tasks: [":                            "line 1 of the template: tasks is not valid YAML",
		"tasks: [{name: t, worker: node1}]":   "worker \"node1\" is not a MAC address, nor the agentID of a Hardware\ntask \"t\" has no actions",
		oneTask("''"):                         "action 1 needs a name and an image",
		oneTask("reboot", "image2disk"):       `action "step1" reboots: make it the task's last`,
		oneTask("a, timeout: 9999999999999"):  "timeout is 9999999999999",
		"global_timeout: -1\n" + oneTask("a"): "global_timeout is -1",
		oneTask("Not An Image"):               `image "Not An Image" is not a name`,
		oneTask("waitdaemon, environment: {IMAGE: kexec}", "a"): `action "step1" reboots`,
		strings.ReplaceAll(oneTask("a", "b"), "step2", "step1"): `action "step1": that name is used twice`,
		"name: {{ repeat 200 `x` }}\n" + oneTask("a"):           "has 200 characters",
		"\n\n{{ .references.lvm.spec }}":                        "line 3 of the template: {{ .references.lvm.spec }}: Ingot lets no",
		"{{ range 999999999999 }}{{ end }}":                     "loops too often",
		`{{ repeat 300000 "#" }}`:                               "more than 256 KiB",
		aliases:                                                 "more than 512 KiB to store",
		oneTask(`a, pid: "{{ repeat 200000 "<" }}"`):            "more than 512 KiB to store",
	} {
		_, err := render(text, map[string]string{"device_1": someMAC}, &tinkv1.Hardware{})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestUsersTextStaysText(t *testing.T) {
	const awkward = `{{ fail "x" }}", B: 'y' \n #ä`
	hardware := &tinkv1.Hardware{Spec: tinkv1.HardwareSpec{Disks: []tinkv1.Disk{{Device: awkward}}}}
	text := oneTask(`a, environment: {VALUE: {{ quote .value }}, DISK: "{{ index .Hardware.Disks 0 | js }}", MODE: 0600, V: 1.30, ON: yes}`)
	status, err := render(text, map[string]string{"device_1": strings.ToUpper(someMAC), "value": awkward}, hardware)
	must(t, err)
	want := map[string]string{"VALUE": awkward, "DISK": awkward, "MODE": "0600", "V": "1.30", "ON": "yes"}
	if got := status.Tasks[0].Actions[0].Environment; !maps.Equal(got, want) || status.AgentID != someMAC {
		t.Errorf("got %q for %s, want %q for %s", got, status.AgentID, want, someMAC)
	}
}

func TestFaultsQuoteNoUserData(t *testing.T) {
	const secret = "MARKER: [\nMARKER"
	hardware := &tinkv1.Hardware{Spec: tinkv1.HardwareSpec{UserData: new(secret), VendorData: new("MARKER")}}
	hardware.Annotations = map[string]string{corev1.LastAppliedConfigAnnotation: secret}
	for text, want := range map[string]string{
		"\n{{ fail .Hardware.UserData }}":             "line 2 of the template: the fault depends",
		"{{ fail (b64enc .hardware.spec.userData) }}": "line 1 of the template: the fault depends",
		"{{ fail (toYaml .hardware.metadata) }}":      "the fault depends",
		"{{ range .Hardware.UserData }}{{ end }}":     "the fault depends",
		"\ntasks: {{ .Hardware.VendorData }}":         "line 2 of the template: tasks needs a list",
		"\n{{ .Hardware.UserData }}]]":                "line 2 of the template: the fault depends",
		oneTask("{{ .Hardware.VendorData }}"):         "the template's tasks: the fault depends",
		"{{ quote .Hardware.UserData }}\n{{ .typo }}": "line 2 of the template: {{ .typo }}",
	} {
		_, err := render(text, map[string]string{"device_1": someMAC}, hardware)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "MARK") || strings.Contains(err.Error(), "TUFSS") {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestWhichTemplatesNeedUserData(t *testing.T) {
	hardware := &tinkv1.Hardware{Spec: tinkv1.HardwareSpec{Disks: []tinkv1.Disk{{Device: "auto"}}}}
	for text, want := range map[string]bool{
		installtemplate.Default(installtemplate.Options{ImageURL: "http://192.0.2.1:7080/a.raw"}): false,
		oneTask("writefile, environment: {CONTENTS: hello}", "kexec"):                             false,
		oneTask("writefile, environment: {CONTENTS: 'datasource: Ec2'}"):                          true,
		oneTask("writefile, environment: {HEGEL_URLS: 'http://192.0.2.1:50061'}"):                 false,
		oneTask("cexec, environment: {HEGEL_URLS: 'http://192.0.2.1'}"):                           true,
		oneTask("kexec, environment: {CMD_LINE: 'ds=nocloud;s=http://192.0.2.1/'}"):               true,
		oneTask("registry.example/rootio:v1"):                                                     true,
	} {
		status, err := render(text, map[string]string{"device_1": someMAC}, hardware)
		must(t, err)
		if status.Tasks[0].NeedsUserData != want || status.Condition(tinkv1.FieldsIgnored) != nil {
			t.Errorf("%s: got %+v, want %t and nothing ignored", text, status, want)
		}
	}
}
