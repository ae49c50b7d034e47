package protocol

import "testing"

func TestWhatCarriesAnActionOut(t *testing.T) {
	const waitdaemon = "ghcr.io/jacobweinstock/waitdaemon:0.2.1"
	type env = map[string]string
	for _, test := range []struct {
		action         Action
		builtin        string
		leaves, writes bool
	}{
		{Action{Image: "127.0.0.1/embedded/writefile"}, ActionWriteFile, false, false},
		{Action{Image: "mirror.example:5000/actions/oci2disk:v1@sha256:00"}, ActionOCIImage, false, true},
		{Action{Image: "image2disk", Environment: env{"PULL_IMAGE": "true"}}, "", false, false},
		{Action{Image: "registry.example/rootio"}, "", false, false},
		{Action{Image: "reboot", Environment: env{"PULL_IMAGE": "true"}}, "", true, false},
		{Action{Image: waitdaemon, Environment: env{"IMAGE": "registry.example/kexec:v1"}}, ActionKexec, true, false},
		{Action{Image: waitdaemon, Environment: env{"IMAGE": "alpine"}, Command: []string{"/sbin/reboot", "-f"}}, ActionReboot, true, false},
		{Action{Image: waitdaemon, Environment: env{"IMAGE": "alpine"}, Command: []string{"true"}}, "", false, false},
	} {
		if a := test.action; a.Builtin() != test.builtin || a.Leaves() != test.leaves || a.WritesImage() != test.writes {
			t.Errorf("%+v: got %q, leaves %t, writes an image %t", a, a.Builtin(), a.Leaves(), a.WritesImage())
		}
	}
}

func TestWhichActionsMayNeverReturn(t *testing.T) {
	for action, want := range map[*Action]bool{
		{Name: "reboot", Image: "alpine", Last: true}:       true,
		{Name: "Reboot it", Image: "cexec", Last: true}:     true,
		{Name: "before the reboot", Image: "alpine"}:        false,
		{Name: "last", Image: "alpine", Last: true}:         false,
		{Name: "no reboot", Image: "writefile", Last: true}: false,
	} {
		if action.MayReboot() != want {
			t.Errorf("%+v: want %t", action, want)
		}
	}
}
