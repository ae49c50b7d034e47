package labcluster

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/input"
	"github.com/ingot/ingot/internal/lab"
)

func TestAnArm64LabIsTakenUpOnlyAsItWasMade(t *testing.T) {
	dir := t.TempDir()
	made := Options{Dir: dir, Arch: arch.ARM64, Firmware: lab.UEFI, Nodes: 1, ControlPlanes: 1, Image: filepath.Join(dir, sshKeyFile)}
	spec := lab.Spec{Machines: []lab.Machine{{Name: "a", Arch: made.Arch, Firmware: made.Firmware, MAC: lab.MAC(0), Disks: []lab.Disk{{Bus: lab.Virtio}}}}}
	if err := WriteClusterInputs(dir, spec.Machines, 1, Software{Image: made.Image}); err != nil {
		t.Fatal(err)
	}
	files, findings := input.Load(filepath.Join(dir, ClusterFile), filepath.Join(dir, HardwareFile), input.Options{Creating: true})
	if len(findings) > 0 || files.Machines[0].Arch != hardware.ArchAArch64 {
		t.Errorf("got the rows %+v and %v", files.Machines, findings)
	}
	if err := made.match(spec); err != nil {
		t.Error(err)
	}
	for want, change := range map[string]func(*Options){
		"pass --arch arm64":    func(o *Options) { o.Arch = arch.AMD64 },
		"pass --firmware uefi": func(o *Options) { o.Firmware = lab.BIOS },
		"pass --nodes 1":       func(o *Options) { o.Nodes = 0 },
		"change osImageURL":    func(o *Options) { o.Image += ".zst" },
	} {
		again := made
		change(&again)
		if err := again.match(spec); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
