package labcluster

import (
	"net/netip"
	"path/filepath"
	"testing"

	"github.com/ingot/ingot/internal/input"
	"github.com/ingot/ingot/internal/lab"
)

func TestTheFilesOfSeveralMachinesAreValid(t *testing.T) {
	const password = `with "quotes", and a comma`
	machines := Machines(3, lab.UEFI)
	for i := range machines {
		machines[i].MAC, machines[i].Disks, machines[i].BMC = lab.MAC(i), []lab.Disk{{Bus: lab.Virtio}}, nil
	}
	machines[1].BMC = &lab.BMC{Address: netip.MustParseAddr("192.0.2.202"), Username: "admin", Password: password}
	dir := t.TempDir()
	// Any file will do for the image, whose content is not read here.
	if err := WriteClusterInputs(dir, machines, Software{Image: filepath.Join(dir, sshKeyFile)}); err != nil {
		t.Fatal(err)
	}
	files, findings := input.Load(filepath.Join(dir, ClusterFile), filepath.Join(dir, HardwareFile), input.Options{Creating: true})
	if len(findings) > 0 {
		t.Fatal(findings)
	}
	if rows := files.Machines; len(rows) != 3 || rows[0].BMC != nil || rows[1].BMC.Password.Reveal() != password || rows[2].Labels["type"] != "worker" {
		t.Errorf("got the rows %+v", rows)
	}
}
