package consenttest

import (
	"net"
	"testing"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
)

func TestARowNeverReplacesHandWrittenHardware(t *testing.T) {
	s := newSite(t, 2)
	m := s.machines[1]
	written := m.handWritten()
	server, store := s.serve(), s.store()
	s.must(store.Create(t.Context(), written))
	stop(server)

	ownMAC := m.MAC
	m.MAC = net.HardwareAddr{2, 0, 0, 0, 0xff, 0xff}
	s.writeRows(s.machines...)
	s.wantRefusal(s.create(), m.name, ownMAC.String(), m.MAC.String())

	m.MAC, m.listedDisk = ownMAC, "/dev/sdb"
	s.writeRows(s.machines...)
	s.wantRefusal(s.serving("serve -z hardware.csv --state-dir "+stateDir, nil), m.name, "/dev/sda", "/dev/sdb")

	s.writeRows(s.machines[0])
	s.serve("-z", "hardware.csv")
	if stored := store.hardware(m.name); stored.UID != written.UID || !equality.Semantic.DeepEqual(stored.Spec, written.Spec) {
		t.Errorf("the Hardware is now %+v, want %+v", stored, written)
	}
}

func TestAChangedRowKeepsItsUserData(t *testing.T) {
	s := newSite(t, 2)
	worker := s.machines[1]
	worker.listedDisk = "/dev/sdb"
	s.writeRows(s.machines...)
	s.serve()
	// A worker gets its user data only once there is a control plane.
	s.create().Exit(0)
	s.writeCluster(1)
	s.wantNamed(s.upgrade().Exit(1), worker.name)
	s.wantLosses("installed box0-a")

	// The provider puts the user data back, so only a watch sees what a machine could fetch meanwhile.
	store := s.store()
	changes, err := store.Watch(t.Context(), &tinkv1.HardwareList{}, client.MatchingFields{"metadata.name": worker.name})
	s.must(err)
	defer changes.Stop()
	worker.listedDisk = "/dev/sda"
	s.writeRows(s.machines...)
	s.upgrade().Exit(0)
	s.wantLosses("installed box1-a")

	last := store.hardware(worker.name).ResourceVersion
	for change := range changes.ResultChan() {
		if change.Type == watch.Error {
			t.Fatal(change.Object)
		}
		stored := change.Object.(*tinkv1.Hardware)
		if stored.Spec.UserData == nil {
			t.Fatalf("version %s of the Hardware has no user data", stored.ResourceVersion)
		}
		if stored.ResourceVersion == last {
			return
		}
	}
	t.Fatal("the watch ended early")
}
