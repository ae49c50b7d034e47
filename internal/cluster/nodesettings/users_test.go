package nodesettings

import (
	"testing"

	"github.com/ingot/ingot/internal/installer/sshd"
)

// Ingot's own template must render as it always has, or a run that an earlier release began would count as changed.
func TestOnlyTheUsersTemplateNeedsTheSSHDropIn(t *testing.T) {
	const template = "tasks: [{name: os, worker: '{{.device_1}}', actions: [{name: reboot, image: reboot}]}]"
	for want, machine := range map[string]fields{sshd.KeysOnly: {"templateOverride": template}, "": nil} {
		if got := newMachine(t, readCluster(t, nil, nil, machine), worker).files["/"+sshd.DropIn]; got != want {
			t.Errorf("with %v: got %q, want %q", machine, got, want)
		}
	}
}
