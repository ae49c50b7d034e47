package app

import (
	"testing"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
)

func TestAWipeNamesBothDisksOfAMirrorAndNotTheVolumeDisk(t *testing.T) {
	machine := &tinkv1.Hardware{Spec: tinkv1.HardwareSpec{Disks: []tinkv1.Disk{{Device: "mirror:serial:A|serial:B"}}, VolumeDisk: "serial:C"}}
	machine.Name = "node"
	if got, want := newHolding(machine, []tinkv1.Install{{}}).describe(), "the disks serial:B and serial:A of node"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
