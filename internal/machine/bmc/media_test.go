package bmc

import (
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	bmcv1 "github.com/ingot/ingot/api/bmc/v1alpha1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/lab/virtual"
	"github.com/ingot/ingot/internal/store/apiserver"
	"github.com/ingot/ingot/internal/store/apiserver/apiservertest"
)

const isoURL = "http://192.0.2.1:7171/iso/02-00-00-00-00-01/hook.iso"

var mediaTraits = []virtual.Trait{
	virtual.MediaUnderSystem, virtual.MediaByPatch, virtual.OnlyImage, virtual.NeedsTransferType, virtual.EjectNeedsBody,
	virtual.EjectLags, virtual.FirstDriveRefuses, virtual.BootsUsbCd, virtual.BootsByImport,
}

func medium(url string) bmcv1.Action {
	return bmcv1.Action{VirtualMediaAction: &bmcv1.VirtualMediaAction{Kind: "CD", MediaURL: url, ForWorkflow: true}}
}

var isoBoot = []bmcv1.Action{
	{PowerAction: new(bmcv1.PowerHardOff)}, medium(isoURL),
	{BootDevice: &bmcv1.BootDeviceConfig{Device: bmcv1.CDROM, EFIBoot: true}}, {PowerAction: new(bmcv1.PowerOn)},
}

func TestABMCWithEachTraitBootsAnISOAndEjectsIt(t *testing.T) {
	sets := [][]virtual.Trait{nil, {virtual.MediaUnderSystem, virtual.EjectLags, virtual.BootsByImport, virtual.NotYet409}}
	for _, trait := range mediaTraits {
		sets = append(sets, []virtual.Trait{trait})
	}
	for _, set := range sets {
		t.Run(fmt.Sprint(set), func(t *testing.T) {
			m := newMockWith(t, set)
			b := bmcAt(t, "https", m.port, password)
			b.patience.busy, b.patience.power = time.Minute, time.Minute
			must(t, doAll(t.Context(), b, append([]bmcv1.Action{medium("http://192.0.2.9/other.iso")}, isoBoot...)))
			if got, want := m.history("o")+" "+m.Medium(), "on Cd "+isoURL; got != want {
				t.Errorf("got %s, want %s", got, want)
			}
			if _, again := m.TakeOverride(); again {
				t.Error("the override holds for another boot")
			}
			must(t, doAll(t.Context(), b, []bmcv1.Action{medium("")}))
			if m.Medium() != "" {
				t.Errorf("%s is still in", m.Medium())
			}
		})
	}
}

func TestAnISOThatIsNotMountedHasTheBMCsOwnReason(t *testing.T) {
	mount := func(b BMC, url string) error { return doAll(t.Context(), b, []bmcv1.Action{medium(url)}) }
	wantFailure(t, mount(bmcAt(t, "https", newMock(t).port, password), isoURL+".gone"), RequestRefused, "there is no such file")
	unlicensed := newMock(t, answers("InsertMedia", 403, `{"error":{"message":"Not licensed: SFT-DCMS-SINGLE license needed"}}`))
	wantFailure(t, mount(bmcAt(t, "https", unlicensed.port, password), isoURL), Unsupported, "SFT-DCMS-SINGLE")
	wantFailure(t, mount(bmcAt(t, "ipmi", deadPort(t), password), isoURL), Unsupported, "ingot generate iso")
}

func TestAWorkflowsISOIsEjectedHoweverItEnds(t *testing.T) {
	s, m := newSite(t), newMock(t)
	s.add(row(t, "a", "https", m.port, password))
	awaitMedium := func(want string) {
		t.Helper()
		apiservertest.Eventually(t, func() error {
			if got := m.Medium(); got != want {
				return fmt.Errorf("the BMC has %q, want %q", got, want)
			}
			return nil
		})
	}
	mountFor := func(name string) *tinkv1.Workflow {
		t.Helper()
		meta := metav1.ObjectMeta{Namespace: apiserver.Namespace, Name: name}
		workflow := &tinkv1.Workflow{ObjectMeta: meta}
		must(t, s.Create(t.Context(), workflow))
		meta.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(workflow, tinkv1.GroupVersion.WithKind("Workflow"))}
		job := &bmcv1.Job{ObjectMeta: meta, Spec: bmcv1.JobSpec{MachineRef: bmcv1.MachineRef{Name: "bmc-a"}, Tasks: isoBoot}}
		must(t, s.Create(t.Context(), job))
		s.awaitJob(job, bmcv1.Completed, "")
		awaitMedium(isoURL)
		return workflow
	}
	stop := s.run()
	failing := mountFor("fails")
	failing.Status.State = tinkv1.WorkflowStateFailed
	must(t, s.Status().Update(t.Context(), failing))
	awaitMedium("")

	deleted := mountFor("goes-while-ingot-is-stopped")
	stop()
	must(t, s.Delete(t.Context(), deleted))
	stop = s.run()
	awaitMedium("")

	mountFor("outlasts-its-command")
	stop()
	must(t, EjectAll(t.Context(), s.Client))
	awaitMedium("")

	s.run()
	s.awaitJob(s.order("own", "a", medium(isoURL)), bmcv1.Completed, "mounted")
	must(t, EjectAll(t.Context(), s.Client))
	awaitMedium(isoURL)
}

func TestARowWithOnlyABMCGetsItsPorts(t *testing.T) {
	live, dead := newMock(t).port, deadPort(t)
	for name, c := range map[string]struct {
		port         int
		stored, want string
	}{
		"for the first time":          {live, "", "[3c:ec:ef:00:00:0a 3c:ec:ef:00:00:0b]"},
		"a known machine keeps them":  {live, "3c:ec:ef:00:00:0b", "[3c:ec:ef:00:00:0b]"},
		"another machine has its own": {live, "02:00:00:00:00:09", "[3c:ec:ef:00:00:0a 3c:ec:ef:00:00:0b]"},
		"a dead BMC of a known one":   {dead, "02:00:00:00:00:09", "[02:00:00:00:00:09]"},
		"a dead BMC of a new one":     {dead, "", "is empty, and the BMC at 127.0.0.1 cannot be reached"},
	} {
		rows := []hardware.Machine{row(t, "a", "https", c.port, password)}
		rows[0].MAC = nil
		findings := FindPorts(t.Context(), rows, func(string) []net.HardwareAddr {
			if mac, err := net.ParseMAC(c.stored); err == nil {
				return []net.HardwareAddr{mac}
			}
			return nil
		})
		got := fmt.Sprint(rows[0].NIC().Ports())
		if len(findings) > 0 {
			got = findings[0].Problem
		}
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
