package stack

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	bmcv1 "github.com/ingot/ingot/api/bmc/v1alpha1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/deploy"
	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/apiserver/apiservertest"
	"github.com/ingot/ingot/internal/boots"
	"github.com/ingot/ingot/internal/state"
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
	importText(t, store, text)
}

func importText(t *testing.T, store client.Client, text string) {
	t.Helper()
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

func emptyStore(t *testing.T) client.Client {
	crds, err := deploy.CRDs()
	must(t, err)
	scheme, err := state.Scheme()
	must(t, err)
	store, err := client.New(apiservertest.Start(t, crds...), client.Options{Scheme: scheme})
	must(t, err)
	return store
}

func TestStoredHardwareFollowsTheFile(t *testing.T) {
	store := emptyStore(t)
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

func TestStoredBMCsFollowTheFile(t *testing.T) {
	store := emptyStore(t)
	const header = "hostname,mac,ip_address,netmask,gateway,nameservers,labels,disk,bmc_ip,bmc_username,bmc_password\n"
	row := func(name string, n int, bmc string) string {
		return fmt.Sprintf("%s,02:00:5e:10:00:%02d,192.0.2.%[2]d,24,192.0.2.254,192.0.2.254,type=cp,/dev/sda,%s\n", name, n, bmc)
	}
	importText(t, store, header+row("corrected", 1, "b1,u,old")+row("gains", 2, ",,")+row("loses", 3, "b3,u,old")+
		row("unlisted", 4, "b4,u,old")+row("swapped", 5, "b5,u,old")+row("free-removed", 6, "b6,u,old")+row("free-moved", 7, "b7,u,old"))
	for _, name := range []string{"corrected", "gains", "loses", "unlisted", "swapped"} {
		var object tinkv1.Hardware
		must(t, store.Get(t.Context(), client.ObjectKey{Namespace: Namespace, Name: name}, &object))
		object.Labels[tinkv1.OwnerNameLabel] = "a-machine"
		must(t, store.Update(t.Context(), &object))
	}
	importText(t, store, header+row("corrected", 1, "b1,u,new")+row("gains", 2, "b2,u,new")+row("loses", 3, ",,")+
		row("swapped", 15, "b15,u,new")+row("free-moved", 7, "b17,u,old"))

	var (
		objects  tinkv1.HardwareList
		machines bmcv1.MachineList
		secrets  corev1.SecretList
	)
	for _, list := range []client.ObjectList{&objects, &machines, &secrets} {
		must(t, store.List(t.Context(), list))
	}
	got := map[string]string{}
	for _, object := range objects.Items {
		if object.Spec.BMCRef == nil {
			continue
		}
		var machine bmcv1.Machine
		var secret corev1.Secret
		must(t, store.Get(t.Context(), client.ObjectKey{Namespace: Namespace, Name: object.Spec.BMCRef.Name}, &machine))
		must(t, store.Get(t.Context(), client.ObjectKey{Namespace: Namespace, Name: machine.Spec.Connection.AuthSecretRef.Name}, &secret))
		got[object.Name] = machine.Spec.Connection.Host + " " + string(secret.Data["password"])
	}
	want := map[string]string{"corrected": "b1 new", "gains": "b2 new", "unlisted": "b4 old", "swapped": "b5 old", "free-moved": "b17 old"}
	if !maps.Equal(got, want) || len(machines.Items) != len(want) || len(secrets.Items) != len(want) {
		t.Errorf("got %v with %d Machines and %d Secrets, want only %v", got, len(machines.Items), len(secrets.Items), want)
	}
}
