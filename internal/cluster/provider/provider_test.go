package provider_test

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	anywherev1 "github.com/ingot/ingot/api/anywhere/v1alpha1"
	bmcv1 "github.com/ingot/ingot/api/bmc/v1alpha1"
	infrav1 "github.com/ingot/ingot/api/infrastructure/v1beta1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/cluster/provider"
	"github.com/ingot/ingot/internal/machine/phase"
)

func TestProvider(t *testing.T) {
	c := startProviders(t)
	for name, test := range map[string]func(*site){
		"orders an install":                  ordersInstall,
		"tries a failed install again":       triesAgain,
		"never installs twice":               neverInstallsTwice,
		"finds the template where CAPT does": findsTemplate,
		"powers a machine on and off":        powersOnAndOff,
		"leaves a user's namesakes alone":    leavesNamesakesAlone,
		"looks the default image up":         looksImageUp,
		"waits for a Template that is named": awaitsNamedTemplate,
		"passes customboot on":               passesCustombootOn,
		"shuts down a node started by hand":  shutsDownNodeStartedByHand,
		"spares what it never started":       sparesMachineNeverStarted,
		"says why Hardware will not do":      saysWhyUnfit,
		"heeds allowWorkflow":                heedsAllowWorkflow,
		"releases":                           releases,
		"leaves a paused cluster alone":      leavesPausedAlone,
		"provisions a cluster":               provisionsCluster,
		"never shares Hardware":              neverShares,
		"frees a surplus claim":              freesSurplus,
		"follows affinity":                   followsAffinity,
		"claims nothing for a dying parent":  claimsNothingWhileDeleting,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newSite(t, c))
		})
	}
}

func ordersInstall(s *site) {
	machine := s.machine("m", nil)
	s.awaitReason(machine, "NoHardware")
	hardware := s.hardware("h", nil)
	workflow, template := s.awaitWorkflow(machine), &tinkv1.Template{ObjectMeta: s.meta("m")}
	must(s.T, s.get(template))
	must(s.T, s.get(hardware))
	id := "tinkerbell://" + s.namespace + "/h"
	for _, field := range []struct{ name, got, want string }{
		{"providerID", machine.Spec.ProviderID, id},
		{"address", machine.Status.Addresses[0].Address, "192.0.2.10"},
		{"userData", *hardware.Spec.UserData, "keys for " + id + ", h at 192.0.2.10"},
		{"template", *template.Spec.Data, "the template"},
		{"templateRef", workflow.Spec.TemplateRef, "m"},
		{"hardwareRef", workflow.Spec.HardwareRef, "h"},
		{"device_1", workflow.Spec.HardwareMap["device_1"], testMAC},
	} {
		if field.got != field.want {
			s.Errorf("%s is %q, want %q", field.name, field.got, field.want)
		}
	}
	if machine.Status.Initialization.Provisioned || phase.IsProvisioned(hardware) {
		s.Error("the machine counts as installed before its Workflow has run")
	}
}

func triesAgain(s *site) {
	s.hardware("h", nil)
	machine := s.machine("m", nil)
	failed := s.awaitWorkflow(machine)
	// The message is longer than a condition's may be.
	s.patchStatus(failed, fmt.Sprintf(`{"state": "FAILED", "tasks": [{"id": "t", "name": "t", "agentID": "a", "actions": [
		{"id": "1", "name": "find", "state": "SUCCESS"}, {"id": "2", "name": "write", "state": "FAILED", "message": %q}]}]}`,
		"disk full"+strings.Repeat("!", 40000)))
	s.awaitReason(machine, provider.ReasonInstallFailed)
	if message := ready(machine.Status.InfrastructureStatus).Message; !strings.HasPrefix(message, "write: disk full") {
		s.Errorf("the message is %.50q, want the failed action's", message)
	}

	s.patch(machine, `{"spec": {"templateOverride": "mended"}}`)
	// The provider may have deleted it already, since it is outdated.
	must(s.T, client.IgnoreNotFound(s.client.Delete(s.Context(), failed)))
	// A provider that hears of the deletion before the change orders twice.
	template := &tinkv1.Template{ObjectMeta: s.meta("m")}
	s.await(template, "the mended template", func() bool { return *template.Spec.Data == "mended" })
	if again := s.awaitWorkflow(machine); again.UID == failed.UID {
		s.Error("there is no new Workflow")
	}
}

func (s *site) install(machine *infrav1.TinkerbellMachine) *tinkv1.Workflow {
	workflow := s.awaitWorkflow(machine)
	s.patchStatus(workflow, `{"state": "SUCCESS"}`)
	s.awaitReason(machine, "Provisioned")
	return workflow
}

func neverInstallsTwice(s *site) {
	hardware, machine := s.hardware("h", nil), s.machine("m", nil)
	s.delete(s.install(machine))

	// Each of the two records of the install restores the other.
	s.patch(hardware, `{"metadata": {"annotations": null}}`)
	s.await(hardware, "the mark of the install", func() bool { return phase.IsProvisioned(hardware) })
	s.patchStatus(machine, `null`)
	s.awaitReason(machine, "Provisioned")

	spare := s.hardware("spare", nil)
	s.patch(hardware, `{"metadata": {"labels": null, "annotations": null, "finalizers": null}}`)
	s.await(hardware, "its claim again", func() bool { return phase.IsClaimed(hardware) && phase.IsProvisioned(hardware) })
	s.patch(hardware, `{"metadata": {"labels": {"`+tinkv1.OwnerNameLabel+`": "another"}}}`)
	s.awaitReason(machine, "HardwareLost")
	s.expectUntouched(spare)
}

func heedsAllowWorkflow(s *site) {
	hardware := s.hardware("h", nil)
	hardware.Spec.Interfaces[0].Netboot = &tinkv1.Netboot{AllowWorkflow: new(false)}
	hardware.Name, hardware.ResourceVersion = "a-barred-one", ""
	s.create(hardware)
	if got := s.awaitWorkflow(s.machine("m", nil)).Spec.HardwareRef; got != "h" {
		s.Errorf("got the Hardware %s, want h", got)
	}
}

func releases(s *site) {
	hardware, machine := s.hardware("h", map[string]string{"rack": "1"}), s.machine("m", nil)
	s.install(machine)
	s.delete(machine)
	s.awaitGone(machine)
	s.awaitGone(&tinkv1.Template{ObjectMeta: s.meta("m")})
	s.expectUntouched(hardware)
	if hardware.Spec.UserData != nil || len(hardware.Labels) != 1 || len(hardware.Annotations)+len(hardware.Finalizers) > 0 {
		s.Errorf("the Hardware is left as %+v, want only its own label", hardware)
	}
	s.annotate(anywherev1.ApproveEraseAnnotation, "h")
	s.awaitWorkflow(s.machine("next", nil))
}

func leavesNamesakesAlone(s *site) {
	workflow, template := &tinkv1.Workflow{ObjectMeta: s.meta("m")}, &tinkv1.Template{ObjectMeta: s.meta("m")}
	s.create(workflow)
	s.create(template)
	s.patchStatus(workflow, `{"state": "SUCCESS"}`)
	s.hardware("h", nil)
	machine := s.machine("m", nil)
	s.awaitReason(machine, "NameTaken")
	s.delete(machine)
	s.awaitGone(machine)
	s.delete(&clusterv1.Machine{ObjectMeta: s.meta("m")})

	machine = s.machine("m", nil)
	for _, obstacle := range []struct {
		kind   string
		object client.Object
	}{{"Workflow", workflow}, {"Template", template}} {
		s.await(machine, obstacle.kind, func() bool {
			return strings.Contains(ready(machine.Status.InfrastructureStatus).Message, "the "+obstacle.kind+" m ")
		})
		s.delete(obstacle.object)
	}
	s.awaitWorkflow(machine)
}

func findsTemplate(s *site) {
	for _, name := range []string{"of-hardware", "of-cluster"} {
		s.create(&tinkv1.Template{ObjectMeta: s.meta(name), Spec: tinkv1.TemplateSpec{Data: &name}})
	}
	infra := &infrav1.TinkerbellCluster{ObjectMeta: s.meta("cluster")}
	s.create(infra)
	hardware, machine := s.hardware("h", nil), s.machine("m", nil)
	for _, step := range []struct {
		object      client.Object
		patch, want string
	}{
		{infra, `{"spec": {"templateOverrideRef": {"name": "of-cluster"}}}`, "the template"},
		{machine, `{"spec": {"templateOverride": null}}`, "of-cluster"},
		{infra, `{"spec": {"templateOverride": "inline"}}`, "inline"},
		{hardware, `{"metadata": {"annotations": {"hardware.tinkerbell.org/capt-template-override": "of-hardware"}}}`, "of-hardware"},
	} {
		s.patch(step.object, step.patch)
		template := &tinkv1.Template{ObjectMeta: s.meta("m")}
		s.orderAgain(template, step.want, func() bool { return *template.Spec.Data == step.want })
	}
}

func powersOnAndOff(s *site) {
	machine := s.machine("m", nil)
	s.patch(machine, `{"spec": {"bootOptions": {"bootMode": "netboot"}}}`)
	hardware := s.hardware("h", nil)
	if byHand := s.awaitWorkflow(machine); byHand.Spec.BootOptions.BootMode != "" {
		s.Errorf("with no BMC, got %+v", byHand)
	}
	s.patch(hardware, `{"spec": {"bmcRef": {"kind": "Machine", "name": "bmc-h"}}}`)
	workflow := &tinkv1.Workflow{ObjectMeta: s.meta("m")}
	s.orderAgain(workflow, "a boot by BMC", func() bool { return workflow.Spec.BootOptions.BootMode == tinkv1.BootModeNetboot })

	s.delete(machine)
	job := &bmcv1.Job{ObjectMeta: s.meta("m-poweroff")}
	s.await(job, "a power-off", func() bool {
		return job.Spec.MachineRef.Name == "bmc-h" && *job.Spec.Tasks[0].PowerAction == bmcv1.PowerShutDown
	})
	if must(s.T, s.get(hardware)); !phase.IsClaimed(hardware) {
		s.Error("the Hardware is free while its power may yet be cut")
	}
	s.patchStatus(job, `{"conditions": [{"type": "Failed", "status": "True"}]}`)
	s.awaitGone(machine)
	s.expectUntouched(hardware)
}

func leavesPausedAlone(s *site) {
	s.pause(true)
	hardware, machine := s.hardware("h", nil), s.machine("m", nil)
	s.awaitPause(machine)
	s.expectUntouched(hardware)
	s.pause(false)
	s.awaitWorkflow(machine)

	s.pause(true)
	s.delete(machine)
	s.awaitPause(machine)
	if must(s.T, s.get(hardware)); !phase.IsClaimed(hardware) {
		s.Error("the Hardware was released during the pause")
	}
	s.pause(false)
	s.awaitGone(machine)
}

func provisionsCluster(s *site) {
	infra := &infrav1.TinkerbellCluster{ObjectMeta: s.meta("cluster")}
	must(s.T, controllerutil.SetControllerReference(s.cluster, infra, s.client.Scheme()))
	s.create(infra)
	s.await(infra, "NoEndpoint", func() bool { return ready(infra.Status).Reason == "NoEndpoint" && !infra.Status.Ready })
	s.patch(infra, `{"spec": {"controlPlaneEndpoint": {"host": "192.0.2.1"}}}`)
	s.await(infra, "Provisioned", func() bool {
		return infra.Status.Initialization.Provisioned && ready(infra.Status).Status == metav1.ConditionTrue
	})
}
