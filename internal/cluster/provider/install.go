package provider

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/ingot/ingot/api/infrastructure/v1beta1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/base/conflict"
	"github.com/ingot/ingot/internal/machine/phase"
)

// machineLabel on a Template or Workflow names the machine that it was made for.
const machineLabel = "capt.tinkerbell.org/machine-name"

// order is what an install is made from.
type order struct {
	consent
	owner   *clusterv1.Machine
	machine *infrav1.TinkerbellMachine
	// status is what the machine's is about to become.
	status   *infrav1.TinkerbellMachineStatus
	hardware *tinkv1.Hardware
	// justClaimed says that the Hardware was found unused a moment ago.
	justClaimed bool
}

func (p *provider) install(ctx context.Context, o order) (progress, error) {
	workflow := &tinkv1.Workflow{}
	if err := p.live.Get(ctx, client.ObjectKeyFromObject(o.machine), workflow); apierrors.IsNotFound(err) {
		return p.orderInstall(ctx, o)
	} else if err != nil {
		return progress{}, err
	}
	if !madeFor(o.machine, workflow) {
		return nameTaken("Workflow", workflow), nil
	}
	switch {
	case workflow.Status.State == tinkv1.WorkflowStateSuccess:
		return provisioned, p.markInstalled(ctx, o)
	case o.isOutdated(workflow):
		// The next pass makes another. One that has got further meanwhile stays, or its machine could be installed twice.
		err := p.client.Delete(ctx, workflow, client.Preconditions{ResourceVersion: &workflow.ResourceVersion})
		return installing(workflow), client.IgnoreNotFound(err)
	case HasFailed(workflow):
		return progress{ReasonInstallFailed, FailureOf(workflow)}, nil
	case o.hardware.Spec.UserData == nil:
		return p.giveUserData(ctx, o, workflow)
	}
	return installing(workflow), nil
}

// installing passes on what the Workflow waits for, since users of Cluster API look at the machine.
func installing(workflow *tinkv1.Workflow) progress {
	message := fmt.Sprintf("the Workflow %s installs Hardware %s", workflow.Name, workflow.Spec.HardwareRef)
	if waiting := workflow.Status.Condition(tinkv1.Waiting); waiting != nil {
		message += ", and waits: " + waiting.Message
	}
	return progress{"Installing", message}
}

// digest stands for the parts of the Hardware and the machine from which a Workflow is made.
func (o order) digest() string {
	// Neither holds a value that JSON cannot.
	text, _ := json.Marshal([]any{bootNIC(o.hardware), o.hardware.Spec.Disks, o.machine.Spec.TemplateOverride})
	return fmt.Sprintf("%.8x", sha256.Sum256(text))
}

// isOutdated tells whether an unfinished Workflow has lost its consent, or has another than it was made with, or is for
// a row that has been corrected since. Consent no longer matters to one that has begun to write.
func (o order) isOutdated(workflow *tinkv1.Workflow) bool {
	permit, isGiven := o.permit(o.hardware)
	hadReimage := workflow.Annotations[tinkv1.ReimageAnnotation] != ""
	switch {
	case isGiven && o.status.OrderDigest != "" && o.status.OrderDigest != o.digest():
		return true
	case HasBegunWriting(o.hardware, workflow) || !IsManaged(o.cluster):
		return false
	case HasFailed(workflow):
		return permit.Reimage && !hadReimage
	}
	return !isGiven || permit.Reimage != hadReimage
}

// HasFailed tells whether a Workflow has ended without success.
func HasFailed(workflow *tinkv1.Workflow) bool {
	return workflow.Status.State == tinkv1.WorkflowStateFailed || workflow.Status.State == tinkv1.WorkflowStateTimeout
}

// WasRefused tells whether a Workflow has failed because a disk holds what nobody agreed to erase.
func WasRefused(workflow *tinkv1.Workflow) bool {
	refusal := workflow.Status.Condition(tinkv1.DiskRefused)
	return refusal != nil && refusal.Status == metav1.ConditionTrue
}

func (p *provider) markInstalled(ctx context.Context, o order) error {
	err := phase.ChangeStatus(ctx, p.client, o.hardware, func(status *tinkv1.HardwareStatus) {
		status.Installs = phase.InstallsOfNode(o.hardware, o.cluster.Name)
		// A refusal of what has since become a node must not let a bare --reimage cover it.
		status.Refused = status.Refused && !o.owner.Status.NodeRef.IsDefined()
	})
	if err != nil {
		return err
	}
	return conflict.Change(ctx, p.client, o.hardware, func() {
		metav1.SetMetaDataAnnotation(&o.hardware.ObjectMeta, tinkv1.ProvisionedAnnotation, "true")
	})
}

func (p *provider) orderInstall(ctx context.Context, o order) (progress, error) {
	permit, isGiven := o.permit(o.hardware)
	if !isGiven || permit.Adopt {
		return o.await(o.hardware), nil
	}
	text, err := p.templateText(ctx, o)
	if errors.Is(err, errNoTemplate) {
		return progress{ReasonNoTemplate, err.Error()}, nil
	}
	if err != nil {
		return progress{}, fmt.Errorf("finding the template of %s: %w", o.machine.Name, err)
	}
	earlier := &tinkv1.Template{}
	if err := p.live.Get(ctx, client.ObjectKeyFromObject(o.machine), earlier); client.IgnoreNotFound(err) != nil {
		return progress{}, err
	} else if err == nil && !madeFor(o.machine, earlier) {
		return nameTaken("Template", earlier), nil
	}
	userData, obstacle, err := p.userData(ctx, o)
	if obstacle != nil || err != nil {
		return ptr.Deref(obstacle, progress{}), err
	}
	if !o.justClaimed {
		if use, err := p.findUse(ctx, o.consent, o.machine, o.hardware); use != nil || err != nil {
			return ptr.Deref(use, progress{}), err
		}
	}
	err = phase.ChangeStatus(ctx, p.client, o.hardware, func(status *tinkv1.HardwareStatus) {
		// The refusal was about what the machine held until now.
		status.Refused = false
		status.BootsFromISO = tinkv1.BootMode(o.machine.Spec.BootOptions.BootMode).MountsISO()
	})
	if err != nil {
		return progress{}, err
	}
	if err := conflict.Change(ctx, p.client, o.hardware, func() { o.hardware.Spec.UserData = userData }); err != nil {
		return progress{}, err
	}
	if err := p.storeTemplate(ctx, o.machine, earlier, text); err != nil {
		return progress{}, err
	}
	workflow := &tinkv1.Workflow{ObjectMeta: ownedBy(o.machine), Spec: WorkflowSpec(o.machine.Name, o.hardware, o.machine.Spec.BootOptions)}
	o.status.OrderDigest = o.digest()
	if permit.Reimage {
		metav1.SetMetaDataAnnotation(&workflow.ObjectMeta, tinkv1.ReimageAnnotation, string(o.hardware.UID))
	}
	return installing(workflow), client.IgnoreAlreadyExists(p.client.Create(ctx, workflow))
}

// WorkflowSpec returns what runs a Template on Hardware that a machine has claimed.
func WorkflowSpec(template string, hardware *tinkv1.Hardware, boot infrav1.BootOptions) tinkv1.WorkflowSpec {
	return tinkv1.WorkflowSpec{
		TemplateRef: template, HardwareRef: hardware.Name,
		HardwareMap: map[string]string{"device_1": ptr.Deref(bootNIC(hardware), tinkv1.DHCP{}).MAC},
		BootOptions: workflowBootOptions(hardware, boot),
	}
}

// workflowBootOptions passes a machine's options on only if it has a BMC, as Tinkerbell's provider does.
func workflowBootOptions(hardware *tinkv1.Hardware, boot infrav1.BootOptions) tinkv1.BootOptions {
	options := tinkv1.BootOptions{ToggleAllowNetboot: true}
	if hardware.Spec.BMCRef == nil {
		if tinkv1.BootMode(boot.BootMode).MountsISO() {
			options.BootMode = tinkv1.BootModeStick
		}
		return options
	}
	options.CustombootConfig = boot.CustombootConfig
	if folder, file := path.Split(boot.ISOURL); file != "" {
		options.ISOURL = folder + strings.ReplaceAll(ptr.Deref(bootNIC(hardware), tinkv1.DHCP{}).MAC, ":", "-") + "/" + file
	}
	if boot.BootMode != infrav1.BootModeNone {
		options.BootMode = tinkv1.BootMode(boot.BootMode)
	}
	return options
}

// UsesBMC tells whether the machine is started for the user, and so would lose its power if it were running.
func UsesBMC(hardware *tinkv1.Hardware, boot infrav1.BootOptions) bool {
	return workflowBootOptions(hardware, boot).StartsByBMC()
}

// ownedBy returns the metadata of the machine's Template and Workflow.
func ownedBy(machine *infrav1.TinkerbellMachine) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: machine.Namespace, Name: machine.Name,
		Labels: map[string]string{
			clusterv1.ClusterNameLabel:              machine.Labels[clusterv1.ClusterNameLabel],
			machineLabel:                            machine.Name,
			"capt.tinkerbell.org/machine-namespace": machine.Namespace,
		},
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(machine, infrav1.GroupVersion.WithKind("TinkerbellMachine"))},
	}
}

// madeFor goes by the label, which outlasts a restore from a backup as an owner's UID does not.
func madeFor(machine *infrav1.TinkerbellMachine, object client.Object) bool {
	return object.GetLabels()[machineLabel] == machine.Name
}

func nameTaken(kind string, object client.Object) progress {
	return progress{"NameTaken", fmt.Sprintf("the %s %s was not made for this machine, which needs that name: delete it, or give the machine another name", kind, object.GetName())}
}

// FailureOf tells why a Workflow failed.
func FailureOf(workflow *tinkv1.Workflow) string {
	for _, task := range workflow.Status.Tasks {
		for _, action := range task.Actions {
			if action.State == tinkv1.WorkflowStateFailed || action.State == tinkv1.WorkflowStateTimeout {
				return action.Name + ": " + action.Message
			}
		}
	}
	// With no failed action, it is the BMC's Job or else the template.
	for _, kind := range []string{tinkv1.BootJobFailed, tinkv1.BootJobSetupFailed, tinkv1.TemplateRenderedSuccess} {
		if condition := workflow.Status.Condition(kind); condition != nil {
			return condition.Message
		}
	}
	return ""
}
