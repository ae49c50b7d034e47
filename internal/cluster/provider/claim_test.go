package provider_test

import (
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/ingot/ingot/api/infrastructure/v1beta1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/machine/phase"
	"github.com/ingot/ingot/internal/store/apiserver/apiservertest"
)

// race lets machines loose on Hardware at the same moment, waits until their
// reasons are as many as want says, and returns the winners.
func (s *site) race(machineCount, hardwareCount int, want map[string]int) (winners []infrav1.TinkerbellMachine) {
	s.pause(true)
	for i := range hardwareCount {
		s.hardware(fmt.Sprint("h", i), nil)
	}
	for i := range machineCount {
		s.machine(fmt.Sprint("m", i), nil)
	}
	s.pause(false)
	apiservertest.Eventually(s.T, func() error {
		var machines infrav1.TinkerbellMachineList
		var hardware tinkv1.HardwareList
		must(s.T, s.client.List(s.Context(), &machines, client.InNamespace(s.namespace)))
		must(s.T, s.client.List(s.Context(), &hardware, client.InNamespace(s.namespace), client.HasLabels{tinkv1.OwnerNameLabel}))
		reasons, chosen, owned := map[string]int{}, map[string]string{}, map[string]string{}
		for _, machine := range machines.Items {
			reasons[ready(machine.Status.InfrastructureStatus).Reason]++
		}
		winners = slices.DeleteFunc(machines.Items, func(m infrav1.TinkerbellMachine) bool { return m.Spec.HardwareName == "" })
		for _, machine := range winners {
			if rival, taken := chosen[machine.Spec.HardwareName]; taken {
				s.Fatalf("%s and %s share %s", rival, machine.Name, machine.Spec.HardwareName)
			}
			chosen[machine.Spec.HardwareName] = machine.Name
		}
		for _, h := range hardware.Items {
			owned[h.Name] = h.Labels[tinkv1.OwnerNameLabel]
		}
		if !maps.Equal(reasons, want) || !maps.Equal(chosen, owned) {
			return fmt.Errorf("got %v, want %v; the machines say %v, the Hardware %v", reasons, want, chosen, owned)
		}
		return nil
	})
	if got := len(s.workflows()); got != len(winners) {
		s.Errorf("got %d Workflows for %d machines", got, len(winners))
	}
	return winners
}

func neverShares(s *site) {
	s.race(20, 6, map[string]int{"Installing": 6, "NoHardware": 14})
}

func freesSurplus(s *site) {
	chosen, machine := s.hardware("chosen", nil), s.machine("m", nil)
	s.awaitWorkflow(machine)
	must(s.T, s.get(chosen))
	surplus := s.hardware("a-surplus", chosen.Labels)
	s.await(surplus, "no claim", func() bool { return !phase.IsClaimed(surplus) })
	if must(s.T, s.get(chosen)); !phase.IsClaimed(chosen) {
		s.Error("the machine's own Hardware was freed too")
	}
}

func followsAffinity(s *site) {
	term := func(key, value string) infrav1.HardwareAffinityTerm {
		return infrav1.HardwareAffinityTerm{LabelSelector: metav1.LabelSelector{MatchLabels: map[string]string{key: value}}}
	}
	affinity := &infrav1.HardwareAffinity{
		Required: []infrav1.HardwareAffinityTerm{term("type", "cp"), term("type", "any")},
		Preferred: []infrav1.WeightedHardwareAffinityTerm{
			{Weight: 30, HardwareAffinityTerm: term("rack", "1")},
			{Weight: 20, HardwareAffinityTerm: term("disk", "ssd")},
			{Weight: 20, HardwareAffinityTerm: term("nic", "fast")},
		},
	}
	s.hardware("a-worker", map[string]string{"type": "worker", "rack": "1", "disk": "ssd", "nic": "fast"})
	s.create(&tinkv1.Hardware{ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: "a-without-nic", Labels: map[string]string{"type": "cp"}}})
	s.hardware("d", map[string]string{"type": "any", "disk": "ssd", "nic": "fast"})
	s.hardware("c", map[string]string{"type": "cp", "rack": "1"})
	s.hardware("a", map[string]string{"type": "cp"})
	s.hardware("b", map[string]string{"type": "cp"})
	for _, want := range []string{"d", "c", "a", "b"} {
		if got := s.awaitWorkflow(s.machine("for-"+want, affinity)).Spec.HardwareRef; got != want {
			s.Fatalf("got Hardware %s, want %s", got, want)
		}
	}
	s.awaitReason(s.machine("late", affinity), "NoHardware")
	s.awaitReason(s.machine("invalid", &infrav1.HardwareAffinity{Required: []infrav1.HardwareAffinityTerm{term("not a key", "")}}), "InvalidAffinity")
}

func claimsNothingWhileDeleting(s *site) {
	doom := func(parent client.Object, machine *infrav1.TinkerbellMachine) {
		s.awaitReason(machine, "NoHardware")
		s.patch(parent, `{"metadata": {"finalizers": ["example.test/hold"]}}`)
		s.delete(parent)
		s.awaitReason(machine, clusterv1.DeletingReason)
	}
	doom(&clusterv1.Machine{ObjectMeta: s.meta("first")}, s.machine("first", nil))
	doom(s.cluster, s.machine("second", nil))
	hardware := s.hardware("h", nil)
	s.awaitReason(s.machine("third", nil), clusterv1.DeletingReason)
	s.expectUntouched(hardware)
}
