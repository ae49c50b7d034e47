package labcluster

import (
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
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
	if err := WriteClusterInputs(dir, machines, 1, Software{Image: filepath.Join(dir, sshKeyFile)}); err != nil {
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

func TestTheFileOfALabThatHasGrownIsValid(t *testing.T) {
	machines := Machines(5, lab.UEFI)
	for i := range machines {
		machines[i].MAC, machines[i].Disks, machines[i].BMC = lab.MAC(i), []lab.Disk{{Bus: lab.Virtio}}, nil
	}
	dir := t.TempDir()
	path, rows := filepath.Join(dir, ClusterFile), filepath.Join(dir, HardwareFile)
	writeErr := WriteClusterInputs(dir, machines[:1], 1, Software{Image: filepath.Join(dir, sshKeyFile), Layers: []string{"layer.tar.zst"}})
	first, readErr := os.ReadFile(path)
	second, secondErr := withCounts(string(first), shape{workers: 1})
	third, thirdErr := withCounts(second, shape{controlPlanes: 2, workers: 1})
	err := errors.Join(writeErr, readErr, secondErr, thirdErr,
		os.WriteFile(path, []byte(third), 0o600), os.WriteFile(rows, []byte(hardwareText(machines, 3)), 0o600))
	if err != nil {
		t.Fatal(err)
	}
	files, findings := input.Load(path, rows, input.Options{Creating: true})
	if len(findings) > 0 {
		t.Fatal(findings)
	}
	if plane, workers := files.Cluster.ControlPlane, files.Cluster.Workers[0]; plane.Count != 3 || workers.Count != 2 || !reflect.DeepEqual(plane.Users, workers.Users) {
		t.Errorf("got the file:\n%s", third)
	}
}
