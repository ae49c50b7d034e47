package inventory

import (
	"fmt"
	"maps"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	anywherev1 "github.com/ingot/ingot/api/anywhere/v1alpha1"
	bmcv1 "github.com/ingot/ingot/api/bmc/v1alpha1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/deploy"
	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/base/nic"
	"github.com/ingot/ingot/internal/store/apiserver/apiservertest"
	"github.com/ingot/ingot/internal/store/state"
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
	must(t, tryImport(t, store, text))
}

func tryImport(t *testing.T, store client.Client, text string) error {
	t.Helper()
	path := filepath.Join(t.TempDir(), "hardware.csv")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	machines, findings := hardware.ReadFile(path)
	if findings.HasErrors() {
		t.Fatal(findings)
	}
	storeNew, err := Rows{Machines: machines, Store: store, Cached: store, Secrets: store}.Import(t.Context())
	if err != nil {
		return err
	}
	return storeNew()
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
		must(t, store.Get(t.Context(), client.ObjectKey{Namespace: anywherev1.SystemNamespace, Name: name}, &object))
		change(&object)
		must(t, store.Update(t.Context(), &object))
	}

	importRows(t, store, map[string]string{"removed1": "/dev/sda", "installed2": "/dev/sda", "claimed3": "/dev/sda", "foreign4": "/dev/sda"})
	edit("installed2", func(h *tinkv1.Hardware) { h.Spec.Interfaces[0].Netboot.AllowPXE = new(false) })
	edit("claimed3", func(h *tinkv1.Hardware) { h.Labels[tinkv1.OwnerNameLabel] = "a-machine" })
	edit("foreign4", func(h *tinkv1.Hardware) { h.Spec.RowDigest = "" })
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
		must(t, store.Get(t.Context(), client.ObjectKey{Namespace: anywherev1.SystemNamespace, Name: name}, &object))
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
		must(t, store.Get(t.Context(), client.ObjectKey{Namespace: anywherev1.SystemNamespace, Name: object.Spec.BMCRef.Name}, &machine))
		must(t, store.Get(t.Context(), client.ObjectKey{Namespace: anywherev1.SystemNamespace, Name: machine.Spec.Connection.AuthSecretRef.Name}, &secret))
		got[object.Name] = machine.Spec.Connection.Host + " " + string(secret.Data["password"])
	}
	want := map[string]string{"corrected": "b1 new", "gains": "b2 new", "unlisted": "b4 old", "swapped": "b5 old", "free-moved": "b17 old"}
	if !maps.Equal(got, want) || len(machines.Items) != len(want) || len(secrets.Items) != len(want) {
		t.Errorf("got %v with %d Machines and %d Secrets, want only %v", got, len(machines.Items), len(secrets.Items), want)
	}
}

func TestARowNeverReplacesWhatNoRowMade(t *testing.T) {
	const text = "hostname,mac,ip_address,netmask,gateway,nameservers,labels,disk,bmc_ip,bmc_username,bmc_password\n" +
		"own,02:00:5e:10:00:01,192.0.2.11,24,192.0.2.1,192.0.2.1,type=cp,/dev/sda,b1,u,p\n"
	store, ctx := emptyStore(t), t.Context()
	importText(t, store, text)
	object, machine := &tinkv1.Hardware{}, &bmcv1.Machine{}
	for name, stored := range map[string]client.Object{"own": object, "bmc-own": machine} {
		must(t, store.Get(ctx, client.ObjectKey{Namespace: anywherev1.SystemNamespace, Name: name}, stored))
		object.Spec.RowDigest, machine.Spec.RowDigest = "", ""
		must(t, store.Update(ctx, stored))
	}
	wantRefused := func(old, changed string) {
		t.Helper()
		err := tryImport(t, store, strings.Replace(text, old, changed, 1))
		if err == nil || !strings.Contains(err.Error(), old) || !strings.Contains(err.Error(), changed) {
			t.Errorf("got %v, want an error that names %s and %s", err, old, changed)
		}
	}
	wantRefused("02:00:5e:10:00:01", "02:00:5e:10:00:02")
	wantRefused("/dev/sda", "/dev/sdb")

	// A row that says the same does not adopt it, so it outlasts that row.
	importText(t, store, text)
	importRows(t, store, map[string]string{"other2": "/dev/sda"})
	version := object.ResourceVersion
	if must(t, store.Get(ctx, client.ObjectKeyFromObject(object), object)); object.ResourceVersion != version {
		t.Errorf("the Hardware has become %+v", object)
	}
	must(t, store.Delete(ctx, object))
	wantRefused("b1", "b2")
}

func TestAFormerNodeIsRememberedUntilItsNameOrMACIsAnothers(t *testing.T) {
	store, ctx := emptyStore(t), t.Context()
	importRows(t, store, map[string]string{"kept1": "/dev/sda", "renamed2": "/dev/sda", "swapped3": "/dev/sda"})
	var stored tinkv1.HardwareList
	must(t, store.List(ctx, &stored))
	for _, object := range stored.Items {
		object.Status.Installs = []tinkv1.Install{{ID: "a/1", Cluster: "edge", Finished: true}}
		must(t, store.Status().Update(ctx, &object))
	}
	importText(t, store, "hostname,mac,ip_address,netmask,gateway,nameservers,labels,disk\n"+
		"new2,02:00:5e:10:00:02,192.0.2.12,24,192.0.2.1,192.0.2.1,type=cp,/dev/sda\n"+
		"swapped3,02:00:5e:10:00:33,192.0.2.13,24,192.0.2.1,192.0.2.1,type=cp,/dev/sda\n")
	stored.Items = nil
	must(t, store.List(ctx, &stored))
	var got []string
	for _, object := range stored.Items {
		got = append(got, fmt.Sprint(object.Name, ":", len(object.Status.Installs)))
	}
	if want := []string{"kept1:1", "new2:0", "swapped3:0"}; !slices.Equal(got, want) {
		t.Errorf("got the machines and their installs %v, want %v", got, want)
	}
}

func TestALinkSurvivesTheStoreAndOlderRowsKeepTheirDigest(t *testing.T) {
	router := netip.MustParseAddr("192.0.2.1")
	row := hardware.Machine{
		Hostname: "a", MAC: net.HardwareAddr{2, 0, 0, 0, 0, 1}, Disk: "/dev/sda", Arch: hardware.ArchX86_64,
		Address: netip.MustParsePrefix("192.0.2.11/24"), Gateway: router, Nameservers: []netip.Addr{router},
	}
	if got := RowObject(row).Spec.RowDigest; got != "4601ea6f2b2a637af112c041" {
		t.Errorf("got the digest %s, which stores do not hold", got)
	}
	row.OtherPorts, row.Bond, row.MTU = []net.HardwareAddr{{2, 0, 0, 0, 0, 2}}, nic.LACP, 9000
	row.IPv6Address, row.IPv6Gateway = netip.MustParsePrefix("fd00:1::11/64"), netip.MustParseAddr("fd00:1::1")
	if got, isUsable := MachineOf(RowObject(row)); !isUsable || !reflect.DeepEqual(got, row) {
		t.Errorf("got %+v, want %+v", got, row)
	}
}
