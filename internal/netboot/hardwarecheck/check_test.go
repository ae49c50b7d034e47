package hardwarecheck

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/yaml"

	bmcv1 "github.com/ingot/ingot/api/bmc/v1alpha1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/deploy"
	"github.com/ingot/ingot/internal/machine/timeline"
	"github.com/ingot/ingot/internal/netboot/boots"
	"github.com/ingot/ingot/internal/store/apiserver/apiservertest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// sound returns the nth of many machines that have no fault, each with its BMC.
func sound(n int) (tinkv1.Hardware, bmcv1.Machine) {
	named := metav1.ObjectMeta{Namespace: "site", Name: fmt.Sprint("m", n)}
	hardware := tinkv1.Hardware{ObjectMeta: named, Spec: tinkv1.HardwareSpec{
		BMCRef: &corev1.TypedLocalObjectReference{Kind: "Machine", Name: named.Name},
		Disks:  []tinkv1.Disk{{Device: "/dev/sda"}},
		Interfaces: []tinkv1.Interface{{DHCP: &tinkv1.DHCP{
			MAC: fmt.Sprintf("02:00:00:00:%02x:%02x", n>>8, n&255),
			IP:  &tinkv1.IP{Address: fmt.Sprintf("10.1.%d.%d", n>>8, n&255), Netmask: "255.255.0.0", Gateway: "10.1.255.254"},
		}}},
	}}
	return hardware, bmcv1.Machine{ObjectMeta: named, Spec: bmcv1.MachineSpec{Connection: bmcv1.Connection{Host: "bmc-" + named.Name}}}
}

func TestFindings(t *testing.T) {
	// Each case changes the first of two machines, or its BMC.
	for _, test := range []struct {
		dhcp, spec, bmc string
		isError         bool
		want, ofOther   string
	}{
		{},
		{dhcp: `mac: ""`, isError: true, want: "dhcp.mac is not a MAC"},
		{dhcp: `mac: "ff:ff:ff:ff:ff:ff"`, isError: true, want: "not the address of any network port"},
		{dhcp: `mac: "03:00:00:00:00:01"`, want: "multicast"},
		{dhcp: `ip: {address: 10.1.0.0}`, isError: true, want: "first or last address of 10.1.0.0/16"},
		{dhcp: `ip: {address: 127.0.0.1}`, isError: true, want: "loopback"},
		{dhcp: `ip: {netmask: 255.0.255.0}`, isError: true, want: `dhcp.ip.netmask "255.0.255.0"`},
		{dhcp: `ip: {gateway: 192.0.2.1}`, want: "outside the machine's subnet 10.1.0.0/16"},
		{dhcp: `ip: {gateway: 10.1.0.1}`, want: "the machine's own address, and is left out"},
		{dhcp: `name_servers: [127.0.0.53]`, want: "loopback"},
		{dhcp: `hostname: edge_01`, want: `dhcp.hostname "edge_01"`},
		{dhcp: `vlan_id: "4096"`, isError: true, want: "not a VLAN id"},
		{dhcp: `arch: mips`, want: `dhcp.arch "mips"`},
		{spec: `disks: [{device: /dev/nvme0n1p1}]`, isError: true, want: "use /dev/nvme0n1,"},
		{spec: `disks: [{device: sda}]`, isError: true, want: `disks[0].device "sda"`},
		{spec: `disks: [{device: /dev/sda}, {device: /dev/sdb1}]`, want: "disks[1].device"},
		{spec: `interfaces: [{}, {dhcp: {vlan_id: x, mac: "02:00:00:00:aa:01"}}]`, want: "interfaces[1].dhcp.vlan_id"},
		{spec: `interfaces: [{netboot: {rpi: {serialNum: a}}}]`, want: "netboot.rpi has no effect"},
		{spec: `references: {a: {}}`, want: "references has no effect"},
		{spec: `bmcRef: {name: other}`, want: "names no Machine"},

		{dhcp: `mac: "02:00:00:00:00:02"`, isError: true, want: "is also in Hardware site/m2", ofOther: "is also in Hardware site/m1"},
		{dhcp: `ip: {address: 10.1.0.2}`, isError: true, want: "is also in Hardware site/m2", ofOther: `"10.1.0.2" is also in Hardware site/m1`},
		{dhcp: `hostname: m2`, isError: true, want: "is also in Hardware site/m2", ofOther: `metadata.name "m2"`},
		{dhcp: `ip: {gateway: 10.1.0.2}`, ofOther: "is the gateway of Hardware site/m1"},
		{dhcp: `ip: {netmask: 255.255.255.0, gateway: 10.1.0.254}`, want: "10.1.0.0/24, which lies inside 10.1.0.0/16 of Hardware site/m2"},
		{bmc: `host: bmc-m2`, isError: true, want: "same BMC as that of Hardware site/m2", ofOther: "same BMC"},
		{bmc: `{host: bmc-m2, providerOptions: {redfish: {systemName: two}}}`},
		{bmc: `host: 10.1.0.2`, want: "a BMC at the address of Hardware site/m2"},
	} {
		first, firstBMC := sound(1)
		second, secondBMC := sound(2)
		must(t, errors.Join(
			yaml.UnmarshalStrict([]byte(test.dhcp), first.Spec.Interfaces[0].DHCP),
			yaml.UnmarshalStrict([]byte(test.spec), &first.Spec),
			yaml.UnmarshalStrict([]byte(test.bmc), &firstBMC.Spec.Connection)))
		machines := check([]tinkv1.Hardware{second, first}, []bmcv1.Machine{firstBMC, secondBMC}, boots.Proxy)
		if got := machines[0].findings.HasErrors(); got != test.isError {
			t.Errorf("%+v: an error is %t in %v", test, got, machines[0].findings)
		}
		for i, want := range []string{test.want, test.ofOther} {
			if got := describe(machines[i].findings); !strings.Contains(got, want) || want == "" && got != "" {
				t.Errorf("%+v: machine %d has %q, want %q", test, i+1, got, want)
			}
		}
	}
}

func TestPeoplesManifests(t *testing.T) {
	for _, test := range []struct {
		file    string
		mode    boots.Mode
		isError bool
		want    []string
	}{
		{"own-namespace", boots.Reservation, false, []string{""}},
		{"optional-field", boots.Reservation, false, []string{`time_servers "ntp.example.com" is not a server's IP address, and is left out`, ""}},
		{"no-address", boots.Proxy, false, []string{""}},
		{"no-address", boots.Reservation, true, []string{"--dhcp-mode proxy"}},
	} {
		text, err := os.ReadFile("testdata/" + test.file + ".yaml")
		must(t, err)
		all := make([]tinkv1.Hardware, len(test.want))
		for i, document := range strings.Split(string(text), "\n---\n") {
			must(t, yaml.UnmarshalStrict([]byte(document), &all[i]))
		}
		for i, m := range check(all, nil, test.mode) {
			got, want := describe(m.findings), test.want[i]
			if !strings.Contains(got, want) || want == "" && got != "" || m.findings.HasErrors() != test.isError {
				t.Errorf("%s in mode %s: %s has %v, want %q", test.file, test.mode, m.Name, m.findings, want)
			}
		}
	}
}

func site(machines int) (all []tinkv1.Hardware, bmcs []bmcv1.Machine) {
	for n := range machines {
		hardware, bmc := sound(n + 1)
		all, bmcs = append(all, hardware), append(bmcs, bmc)
	}
	return all, bmcs
}

func TestCopiesOfOneMachineNameOneOtherEach(t *testing.T) {
	all, bmcs := site(1000)
	for i := range all {
		all[i].Spec = all[0].Spec
	}
	for _, m := range check(all, bmcs, boots.Reservation) {
		if len(m.findings) != 3 {
			t.Fatalf("%s has %d findings, want one each for its MAC, its address and its BMC", m.Name, len(m.findings))
		}
	}
}

func BenchmarkCheck(b *testing.B) {
	for _, machines := range []int{5_000, 50_000} {
		all, bmcs := site(machines)
		b.Run(fmt.Sprint(machines), func(b *testing.B) {
			for b.Loop() {
				check(all, bmcs, boots.Reservation)
			}
		})
	}
}

func TestTheStatusFollowsOtherHardware(t *testing.T) {
	log.SetLogger(logr.Discard())
	ctx, scheme := t.Context(), runtime.NewScheme()
	crds, err := deploy.CRDs()
	must(t, errors.Join(err, tinkv1.AddToScheme(scheme), bmcv1.AddToScheme(scheme)))
	mgr, err := manager.New(apiservertest.Start(t, crds...), manager.Options{
		Scheme: scheme, Metrics: metrics.Options{BindAddress: "0"}, Controller: config.Controller{SkipNameValidation: new(true)},
	})
	must(t, err)
	warnings := make(chan timeline.Event, 100)
	must(t, Setup(mgr, boots.Reservation, timeline.RecorderFunc(func(event timeline.Event) { warnings <- event })))
	stopped := make(chan error)
	go func() { stopped <- mgr.Start(ctx) }()
	t.Cleanup(func() { must(t, <-stopped) })

	store := mgr.GetClient()
	first, bmc := sound(1)
	await := func(state, text string) {
		t.Helper()
		apiservertest.Eventually(t, func() error {
			var stored tinkv1.Hardware
			must(t, mgr.GetAPIReader().Get(ctx, client.ObjectKeyFromObject(&first), &stored))
			got := shownFindings(&stored)
			if stored.Status.State != state || !strings.Contains(got, text) || text == "" && len(stored.Status.Conditions) > 0 {
				return fmt.Errorf("got %+v, want the state %q and %q", stored.Status, state, text)
			}
			return nil
		})
	}
	twin := first.DeepCopy()
	twin.Namespace = "elsewhere"
	must(t, store.Create(ctx, &first))
	await("", "names no Machine")
	if event := <-warnings; event.Machine != first.Name || !strings.Contains(event.Detail, "names no Machine") {
		t.Errorf("the timeline got %+v", event)
	}
	must(t, errors.Join(store.Create(ctx, &bmc), store.Create(ctx, twin)))
	await(tinkv1.HardwareError, "is also in Hardware elsewhere/m1")
	must(t, store.Delete(ctx, twin))
	await("", "")
}
