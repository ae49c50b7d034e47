package provider_test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	bmcv1 "github.com/ingot/ingot/api/bmc/v1alpha1"
	infrav1 "github.com/ingot/ingot/api/infrastructure/v1beta1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/cluster/provider"
	"github.com/ingot/ingot/internal/machine/phase"
)

const withBMC = `{"spec": {"bmcRef": {"kind": "Machine", "name": "bmc-h"}}}`

func (s *site) awaitMessage(machine *infrav1.TinkerbellMachine, reason, text string) {
	s.Helper()
	s.await(machine, reason+": "+text, func() bool {
		condition := ready(machine.Status.InfrastructureStatus)
		return condition.Reason == reason && strings.Contains(condition.Message, text)
	})
}

// orderAgain deletes the Workflow of the machine m until holds is true of object. A provider
// that read the machine just before the test changed it may make one more of the old kind.
func (s *site) orderAgain(object client.Object, what string, holds func() bool) {
	s.Helper()
	s.await(object, what, func() bool {
		if holds() {
			return true
		}
		must(s.T, client.IgnoreNotFound(s.client.Delete(s.Context(), &tinkv1.Workflow{ObjectMeta: s.meta("m")})))
		return false
	})
}

// machineWithoutTemplate returns a machine that has yet to get Hardware, and its TinkerbellCluster.
func (s *site) machineWithoutTemplate() (*infrav1.TinkerbellMachine, *infrav1.TinkerbellCluster) {
	infra := &infrav1.TinkerbellCluster{ObjectMeta: s.meta("cluster")}
	s.create(infra)
	machine := s.machine("m", nil)
	s.patch(machine, `{"spec": {"templateOverride": null}}`)
	return machine, infra
}

func looksImageUp(s *site) {
	machine, infra := s.machineWithoutTemplate()
	s.hardware("h", nil)
	s.awaitMessage(machine, provider.ReasonNoTemplate, "if the Machine has a version")
	s.patch(&clusterv1.Machine{ObjectMeta: s.meta("m")}, `{"spec": {"version": "v1.34.1"}}`)
	template := &tinkv1.Template{ObjectMeta: s.meta("m")}
	for _, step := range []struct {
		object      client.Object
		spec, image string
	}{
		{infra, `{"imageLookupBaseRegistry": ""}`, "oci://ghcr.io/tinkerbell/cluster-api-provider-tinkerbell/ubuntu-2004:v1.34.1.gz"},
		{infra, `{"imageLookupBaseRegistry": "r.example", "imageLookupOSVersion": "24.04"}`, "oci://r.example/ubuntu-2404:v1.34.1.gz"},
		{machine, `{"imageLookupOSDistro": "RHEL", "imageLookupOSVersion": "9"}`, "oci://r.example/rhel-9:v1.34.1.gz"},
		{machine, `{"imageLookupFormat": "http://{{ .BaseRegistry }}/{{.OSDistro}}.raw"}`, "http://r.example/rhel.raw"},
	} {
		s.patch(step.object, `{"spec": `+step.spec+`}`)
		s.orderAgain(template, step.image, func() bool { return strings.Contains(*template.Spec.Data, `IMG_URL: "`+step.image+`"`) })
	}
}

func awaitsNamedTemplate(s *site) {
	machine, infra := s.machineWithoutTemplate()
	s.patch(infra, `{"spec": {"templateOverrideRef": {"name": "later"}}}`)
	s.hardware("h", nil)
	s.awaitMessage(machine, provider.ReasonNoTemplate, "apply the Template "+s.namespace+"/later")
	s.create(&tinkv1.Template{ObjectMeta: s.meta("later"), Spec: tinkv1.TemplateSpec{Data: new("text")}})
	s.awaitWorkflow(machine)
}

func passesCustombootOn(s *site) {
	const ssh = "192.0.2.78:22"
	listening.Store(ssh, true)
	machine := s.machine("m", nil)
	s.patch(machine, `{"spec": {"bootOptions": {"bootMode": "customboot", "custombootConfig": {
		"preparingActions": [{"powerAction": "off"}, {"powerAction": "on"}], "postActions": [{"powerAction": "reset"}]}}}}`)
	hardware := &tinkv1.Hardware{ObjectMeta: s.meta("h")}
	hardware.Spec.BMCRef = &corev1.TypedLocalObjectReference{Kind: "Machine", Name: "bmc-h"}
	hardware.Spec.Interfaces = []tinkv1.Interface{{DHCP: &tinkv1.DHCP{MAC: testMAC, IP: &tinkv1.IP{Address: "192.0.2.78"}}}}
	s.create(hardware)
	s.awaitReason(machine, provider.ReasonInUse)
	s.expectUntouched(hardware)

	listening.Delete(ssh)
	s.patch(hardware, `{"metadata": {"labels": {"wakes": "the-machine"}}}`)
	options := s.awaitWorkflow(machine).Spec.BootOptions
	config := options.CustombootConfig
	if options.BootMode != tinkv1.BootModeCustomboot || len(config.PreparingActions) != 2 || len(config.PostActions) != 1 {
		s.Errorf("got %+v, want the machine's options", options)
	}
}

func shutsDownNodeStartedByHand(s *site) {
	machine, hardware := s.machine("m", nil), s.hardware("h", nil)
	s.install(machine)
	s.patch(hardware, withBMC)
	s.delete(machine)
	job := &bmcv1.Job{ObjectMeta: s.meta("m-poweroff")}
	s.await(job, "a shutdown", func() bool { return *job.Spec.Tasks[0].PowerAction == bmcv1.PowerShutDown })
	if must(s.T, s.get(hardware)); !phase.IsClaimed(hardware) {
		s.Error("the Hardware is free while its power may yet be cut")
	}
}

func sparesMachineNeverStarted(s *site) {
	machine, hardware := s.machine("m", nil), s.hardware("h", nil)
	s.awaitWorkflow(machine)
	s.patch(hardware, withBMC)
	s.delete(machine)
	// No BMC answers here, so a Job would hold the machine for good.
	s.awaitGone(machine)
}

func saysWhyUnfit(s *site) {
	hardware := &tinkv1.Hardware{ObjectMeta: s.meta("h")}
	s.create(hardware)
	machine := s.machine("m", nil)
	s.awaitMessage(machine, provider.ReasonNoHardware, "h needs a MAC and an address")
	s.patchStatus(hardware, `{"state": "Error"}`)
	s.patch(hardware, `{"spec": {"interfaces": [{"dhcp": {"mac": "`+testMAC+`", "ip": {"address": "192.0.2.10"}}}]}}`)
	s.awaitMessage(machine, provider.ReasonNoHardware, "h has faults")
	s.expectUntouched(hardware)
	s.patchStatus(hardware, `{"state": null}`)
	s.awaitWorkflow(machine)
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

// The provider is held up in the middle of an order, while the test does what the next leader would.
func TestAProviderThatWasHeldUpKeepsANewerTemplate(t *testing.T) {
	var isArmed atomic.Bool
	heldUp, goesOn := make(chan struct{}), make(chan struct{})
	s := newSite(t, startSeveral(t, 1, func(next http.RoundTripper) http.RoundTripper {
		return roundTripFunc(func(request *http.Request) (*http.Response, error) {
			if strings.HasSuffix(request.URL.Path, "/templates/m") && isArmed.Swap(false) {
				close(heldUp)
				<-goesOn
			}
			return next.RoundTrip(request)
		})
	}))
	s.hardware("h", nil)
	machine, template := s.machine("m", nil), &tinkv1.Template{ObjectMeta: s.meta("m")}
	first := s.awaitWorkflow(machine)
	digest := machine.Status.OrderDigest
	isArmed.Store(true)
	s.delete(first)

	<-heldUp
	s.patch(machine, `{"spec": {"templateOverride": "mended"}}`)
	s.patch(template, `{"spec": {"data": "mended"}}`)
	mended := template.Generation
	close(goesOn)

	s.await(machine, "a new order", func() bool { return machine.Status.OrderDigest != digest })
	if must(t, s.get(template)); template.Generation != mended {
		t.Errorf("the Template has been changed %d times since it was mended", template.Generation-mended)
	}
}
