package workflows

import (
	"maps"
	"net"
	"strings"
	"testing"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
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
		"\n{{ if }}":                          "template:2: missing value for if",
		"{{ .device_2 }}":                     `no entry for key "device_2"`,
		"tasks: [":                            "the rendered template: yaml: line 1",
		"tasks: [{name: t, worker: node1}]":   "worker \"node1\" is not a MAC address, nor the agentID of a Hardware\ntask \"t\" has no actions",
		oneTask("''"):                         "action 1 needs a name and an image",
		oneTask("reboot", "image2disk"):       `action "step1" reboots: make it the task's last`,
		oneTask("a, timeout: 9999999999999"):  "timeout is 9999999999999",
		"global_timeout: -1\n" + oneTask("a"): "global_timeout is -1",
		"{{ range 999999999999 }}{{ end }}":   "loops too often",
		`{{ repeat 300000 "#" }}`:             "more than 256 KiB",
		aliases:                               "more than 512 KiB to store",
		oneTask(`a, pid: "{{ repeat 200000 "<" }}"`): "more than 512 KiB to store",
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
