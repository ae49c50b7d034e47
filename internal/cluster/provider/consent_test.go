package provider_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	anywherev1 "github.com/ingot/ingot/api/anywhere/v1alpha1"
	infrav1 "github.com/ingot/ingot/api/infrastructure/v1beta1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/cluster/provider"
	"github.com/ingot/ingot/internal/machine/phase"
)

// listening holds the addresses, with their ports, at which an OS answers the providers.
var listening sync.Map

func dialListening(_ context.Context, _, address string) (net.Conn, error) {
	if _, isUp := listening.Load(address); !isUp {
		return nil, errors.New("no answer")
	}
	conn, _ := net.Pipe()
	return conn, nil
}

func TestConsent(t *testing.T) {
	// A second provider could act on what it saw before the test changed it.
	c := startSeveral(t, 1)
	for name, test := range map[string]func(*site){
		"a former node needs approval, once":          needsApprovalOnce,
		"a blank machine goes before a former one":    prefersBlank,
		"reimage is for one machine":                  reimagesOne,
		"a machine that is up is left alone":          leavesRunningAlone,
		"a kept cluster takes only what is permitted": followsPermits,
		"an older dry run takes no machine":           refusesOldDryRun,
		"a machine that is being wiped waits":         waitsForWipe,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newSite(t, c))
		})
	}
}

func (s *site) annotate(name, value string) {
	s.patch(s.cluster, fmt.Sprintf(`{"metadata": {"annotations": {%q: %q}}}`, name, value))
}

// permit plays the Cluster's controller.
func (s *site) permit(permits ...anywherev1.Permit) {
	object := &anywherev1.Cluster{ObjectMeta: s.meta(s.cluster.Name)}
	object.Spec.Raw = []byte("{}")
	must(s.T, client.IgnoreAlreadyExists(s.client.Create(s.Context(), object)))
	must(s.T, s.get(object))
	object.Status.Permits = permits
	must(s.T, s.client.Status().Update(s.Context(), object))
	s.patch(s.cluster, fmt.Sprintf(`{"metadata": {"labels": {%q: %q, %q: %q}}}`,
		anywherev1.ManagedByLabel, anywherev1.ManagedBy, anywherev1.NamespaceLabel, s.namespace))
}

func permitOf(name string) anywherev1.Permit {
	return anywherev1.Permit{Target: anywherev1.Target{Machine: name, MAC: testMAC}, Group: "cluster"}
}

func reimagePermitOf(name string) anywherev1.Permit {
	permit := permitOf(name)
	permit.Reimage = true
	return permit
}

func (s *site) formerNode(name string) *tinkv1.Hardware {
	hardware := s.hardware(name, nil)
	s.patchStatus(hardware, `{"installs": [{"id": "old/1", "cluster": "old", "finished": true}]}`)
	return hardware
}

func (s *site) finish(machine *infrav1.TinkerbellMachine) {
	s.patchStatus(s.awaitWorkflow(machine), `{"state": "SUCCESS"}`)
	s.awaitReason(machine, "Provisioned")
}

func needsApprovalOnce(s *site) {
	hardware := s.formerNode("h")
	s.annotate(anywherev1.ApproveEraseAnnotation, "other")
	machine := s.machine("m", nil)
	s.awaitReason(machine, provider.ReasonAwaitingApproval)
	s.expectUntouched(hardware)
	if got := ready(machine.Status.InfrastructureStatus).Message; !strings.Contains(got, "node of old") || !strings.Contains(got, "approve-erase=h") {
		s.Errorf("got %q, want what would be lost, and the way on", got)
	}

	s.annotate(anywherev1.ApproveEraseAnnotation, "other, h")
	s.finish(machine)
	must(s.T, s.get(s.cluster))
	if got := s.cluster.Annotations[anywherev1.ApproveEraseAnnotation]; got != "other" {
		s.Errorf("the approval left is %q, want other", got)
	}
	s.delete(machine)
	s.awaitGone(machine)
	s.awaitReason(s.machine("successor", nil), provider.ReasonAwaitingApproval)
}

func prefersBlank(s *site) {
	s.pause(true)
	s.formerNode("a")
	s.hardware("b", nil)
	machine := s.machine("m", nil)
	s.awaitPause(machine)
	s.pause(false)
	if name := s.awaitWorkflow(machine).Spec.HardwareRef; name != "b" {
		s.Errorf("got %s, want b", name)
	}
}

func reimagesOne(s *site) {
	named, other := s.hardware("a", nil), s.hardware("b", nil)
	// A name, or the value of an earlier release, could have come with a copy of the Cluster.
	s.annotate(tinkv1.ReimageAnnotation, "true,b,"+string(other.UID))
	s.permit(reimagePermitOf("a"), permitOf("b"))
	for _, name := range []string{"m1", "m2"} {
		machine := s.machine(name, nil)
		workflow := s.awaitWorkflow(machine)
		want := map[string]string{named.Name: string(named.UID), other.Name: ""}[workflow.Spec.HardwareRef]
		if got := workflow.Annotations[tinkv1.ReimageAnnotation]; got != want {
			s.Errorf("the install of %s has the consent %q, want %q", workflow.Spec.HardwareRef, got, want)
		}
	}
}

func leavesRunningAlone(s *site) {
	const kubelet = "192.0.2.77:10250"
	listening.Store(kubelet, true)
	machine := s.machine("m", nil)
	s.patch(machine, `{"spec": {"bootOptions": {"bootMode": "netboot"}}}`)
	s.awaitReason(machine, provider.ReasonNoHardware)
	hardware := &tinkv1.Hardware{ObjectMeta: s.meta("h")}
	hardware.Spec.BMCRef = &corev1.TypedLocalObjectReference{Kind: "Machine", Name: "bmc-h"}
	hardware.Spec.Interfaces = []tinkv1.Interface{{DHCP: &tinkv1.DHCP{MAC: testMAC, IP: &tinkv1.IP{Address: "192.0.2.77"}}}}
	s.create(hardware)
	s.awaitReason(machine, provider.ReasonInUse)
	s.expectUntouched(hardware)

	listening.Delete(kubelet)
	first := s.awaitWorkflow(machine)
	// To an old copy of the state, a node that has worked since looks like an install to try again.
	listening.Store(kubelet, true)
	s.delete(first)
	s.awaitReason(machine, provider.ReasonInUse)
	s.permit(reimagePermitOf("h"))
	s.awaitWorkflow(machine)

	// With no BMC to finish a Job, the machine goes only if none is made.
	s.patchStatus(hardware, `{"refused": true}`)
	s.delete(machine)
	s.awaitGone(machine)
	freed := &tinkv1.Hardware{ObjectMeta: s.meta("h")}
	if must(s.T, s.get(freed)); freed.Status.Refused {
		s.Error("a bare --reimage would cover the machine in its next cluster")
	}
}

func waitsForWipe(s *site) {
	hardware := s.hardware("h", nil)
	wipe := &tinkv1.Workflow{ObjectMeta: s.meta(phase.WipeOrder(hardware).Name)}
	s.create(wipe)
	machine := s.machine("m", nil)
	s.awaitReason(machine, provider.ReasonInUse)
	s.delete(wipe)
	s.awaitWorkflow(machine)
}

func followsPermits(s *site) {
	// Neither a blank disk nor the annotation counts by itself.
	s.annotate(anywherev1.ApproveEraseAnnotation, "a,b,c")
	blank, workers, reinstalled := s.hardware("a", nil), s.hardware("b", nil), s.formerNode("c")
	s.hardware("d", nil)
	others := []anywherev1.Permit{permitOf("b"), permitOf("c")}
	others[0].Group, others[1].Install = "workers", "older/1"
	s.permit(others...)
	machine := s.machine("m", nil)
	s.awaitReason(machine, provider.ReasonAwaitingApproval)
	for _, hardware := range []*tinkv1.Hardware{blank, workers, reinstalled} {
		s.expectUntouched(hardware)
	}

	s.permit(append(others, permitOf("d"))...)
	if name := s.awaitWorkflow(machine).Spec.HardwareRef; name != "d" {
		s.Errorf("got %s, want d", name)
	}
}

func refusesOldDryRun(s *site) {
	s.annotate("ingot/listed-machines", "b")
	unlisted, listed, machine := s.hardware("a", nil), s.hardware("b", nil), s.machine("m", nil)
	s.awaitReason(machine, "PrintedByOlderIngot")
	s.expectUntouched(unlisted)
	s.expectUntouched(listed)
}
