package stack

import (
	"maps"
	"os"
	"path/filepath"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/deploy"
	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/apiserver/apiservertest"
	"github.com/ingot/ingot/internal/boots"
	"github.com/ingot/ingot/internal/timeline"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// importRows does what a new run does with these rows of hardware.csv.
func importRows(t *testing.T, store client.Client, disks map[string]string) {
	t.Helper()
	text := "hostname,mac,ip_address,netmask,gateway,nameservers,labels,disk\n"
	for name, disk := range disks {
		digit := name[len(name)-1:]
		text += name + ",02:00:5e:10:00:0" + digit + ",192.0.2.1" + digit + ",24,192.0.2.1,192.0.2.1,type=cp," + disk + "\n"
	}
	path := filepath.Join(t.TempDir(), "hardware.csv")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	machines, findings := hardware.ReadFile(path)
	if findings.HasErrors() {
		t.Fatal(findings)
	}
	s := &Stack{
		Client: store, cached: store, Tracker: timeline.NewTracker(nil), index: boots.NewIndex(),
		options: Options{Machines: machines, MayNetboot: func(*tinkv1.Hardware) bool { return true }},
	}
	storeNew, err := s.Import(t.Context())
	must(t, err)
	must(t, storeNew())
}

func TestStoredHardwareFollowsTheFile(t *testing.T) {
	crds, err := deploy.CRDs()
	must(t, err)
	scheme := runtime.NewScheme()
	must(t, tinkv1.AddToScheme(scheme))
	store, err := client.New(apiservertest.Start(t, crds...), client.Options{Scheme: scheme})
	must(t, err)
	edit := func(name string, change func(*tinkv1.Hardware)) {
		var object tinkv1.Hardware
		must(t, store.Get(t.Context(), client.ObjectKey{Namespace: Namespace, Name: name}, &object))
		change(&object)
		must(t, store.Update(t.Context(), &object))
	}

	importRows(t, store, map[string]string{"removed1": "/dev/sda", "installed2": "/dev/sda", "claimed3": "/dev/sda", "foreign4": "/dev/sda"})
	edit("installed2", func(h *tinkv1.Hardware) { h.Spec.Interfaces[0].Netboot.AllowPXE = new(false) })
	edit("claimed3", func(h *tinkv1.Hardware) { h.Labels[tinkv1.OwnerNameLabel] = "a-machine" })
	edit("foreign4", func(h *tinkv1.Hardware) { delete(h.Annotations, RowAnnotation) })
	importRows(t, store, map[string]string{"installed2": "/dev/sdb", "claimed3": "/dev/sdb", "new5": "/dev/sdb"})

	var stored tinkv1.HardwareList
	must(t, store.List(t.Context(), &stored))
	got := map[string]string{}
	for _, object := range stored.Items {
		got[object.Name] = object.Spec.Disks[0].Device
		if netboots := *object.Spec.Interfaces[0].Netboot.AllowPXE; netboots != (object.Name != "installed2") {
			t.Errorf("%s has allowPXE %t", object.Name, netboots)
		}
	}
	if want := map[string]string{"installed2": "/dev/sdb", "claimed3": "/dev/sda", "foreign4": "/dev/sda", "new5": "/dev/sdb"}; !maps.Equal(got, want) {
		t.Errorf("got the disks %v, want %v", got, want)
	}
}
