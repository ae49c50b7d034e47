package workflows

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/base/conflict"
	"github.com/ingot/ingot/internal/base/exported"
	"github.com/ingot/ingot/internal/machine/phase"
	"github.com/ingot/ingot/internal/machine/timeline"
	"github.com/ingot/ingot/workflows/internal/protocol"
)

const (
	// reportPatience is how long the last step of a Workflow is left to its agent's call.
	reportPatience = time.Second
	// workerPatience is how long a new Workflow waits for the Hardware whose agentID it names.
	workerPatience = 10 * time.Second
	workerRetry    = 2 * time.Second
)

// reconcile does the part of a Workflow's life that no agent drives.
func (e *Engine) reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	cached := &tinkv1.Workflow{}
	if err := e.client.Get(ctx, request.NamespacedName, cached); err != nil || !needsController(cached) {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if isOpen(cached) {
		return e.supervise(ctx, cached)
	}
	if _, busy := e.reporting.Load(cached.UID); busy && cached.Status.State == tinkv1.WorkflowStateSuccess {
		// That call ends the netboot itself, unless it is cut short.
		return reconcile.Result{RequeueAfter: reportPatience}, nil
	}
	if cached.Status.State == "" && exported.OutcomeOf(cached) == "" {
		if _, _, err := inputsOf(ctx, e.client, cached); saysMissing(&cached.Status, err) {
			return reconcile.Result{}, nil
		}
	}
	// A stale copy could turn netboot on again for a machine that is installed.
	workflow := &tinkv1.Workflow{}
	if err := e.live.Get(ctx, request.NamespacedName, workflow); err != nil || !needsController(workflow) {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if err := e.endNetboot(ctx, workflow); err != nil {
		return reconcile.Result{}, err
	}
	switch workflow.Status.State {
	case "":
		return e.prepare(ctx, workflow)
	case tinkv1.WorkflowStatePreparing, tinkv1.WorkflowStatePost:
		return reconcile.Result{}, e.followJob(ctx, workflow)
	}
	return reconcile.Result{}, e.noteOutcome(ctx, workflow)
}

func needsController(workflow *tinkv1.Workflow) bool {
	if isDisabled(workflow) || workflow.DeletionTimestamp != nil {
		return false
	}
	return !hasEnded(workflow) || mustEndNetboot(workflow) || mustNoteOutcome(workflow)
}

// supervise watches over a Workflow that is in its agents' hands. It may have a stale copy, on which its writes fail.
func (e *Engine) supervise(ctx context.Context, workflow *tinkv1.Workflow) (reconcile.Result, error) {
	// This runs at every action, so the store is asked only to confirm what the cache says.
	found, err := e.findHold(ctx, e.client, workflow)
	if found != nil {
		found, err = e.findHold(ctx, e.live, workflow)
	}
	switch {
	case err != nil:
		return reconcile.Result{}, err
	case found != nil:
		return reconcile.Result{}, e.obey(ctx, workflow, found)
	case workflow.Status.State == tinkv1.WorkflowStateRunning:
		return e.enforceTimeouts(ctx, workflow, time.Now())
	}
	return reconcile.Result{}, nil
}

// missingInput is a Template or Hardware that is not there yet. Users apply those and the Workflow in any order.
type missingInput struct{ kind, name string }

func (m missingInput) Error() string {
	return fmt.Sprintf("the %s %s is not found in the Workflow's namespace: apply it", m.kind, m.name)
}

func inputsOf(ctx context.Context, from client.Reader, workflow *tinkv1.Workflow) (*tinkv1.Template, *tinkv1.Hardware, error) {
	hardware, err := hardwareOf(ctx, from, workflow)
	if apierrors.IsNotFound(err) {
		return nil, nil, missingInput{"Hardware", workflow.Spec.HardwareRef}
	}
	template := &tinkv1.Template{}
	if err == nil && workflow.Spec.TemplateRef != "" {
		err = from.Get(ctx, client.ObjectKey{Namespace: workflow.Namespace, Name: workflow.Spec.TemplateRef}, template)
	}
	if apierrors.IsNotFound(err) {
		return nil, nil, missingInput{"Template", workflow.Spec.TemplateRef}
	}
	return template, hardware, err
}

// saysMissing tells whether err is a missingInput of which the status tells already.
func saysMissing(status *tinkv1.WorkflowStatus, err error) bool {
	missing, isMissing := errors.AsType[missingInput](err)
	condition := status.Condition(tinkv1.TemplateRenderedSuccess)
	return isMissing && condition != nil && condition.Message == missing.Error()
}

// prepare renders a new Workflow, and starts it unless it has to wait.
func (e *Engine) prepare(ctx context.Context, workflow *tinkv1.Workflow) (reconcile.Result, error) {
	if outcome := exported.OutcomeOf(workflow); outcome != "" {
		return reconcile.Result{}, e.keepFinished(ctx, workflow, outcome)
	}
	template, hardware, err := inputsOf(ctx, e.live, workflow)
	if saysMissing(&workflow.Status, err) {
		return reconcile.Result{}, nil
	}
	if missing, isMissing := errors.AsType[missingInput](err); isMissing {
		return reconcile.Result{}, e.awaitInput(ctx, workflow, missing)
	}
	if err != nil {
		return reconcile.Result{}, err
	}

	r := rendering{
		text: ptr.Deref(template.Spec.Data, ""), values: workflow.Spec.HardwareMap, hardware: hardware,
		macOf: func(worker string) net.HardwareAddr { return e.macOfWorker(ctx, workflow, hardware, worker) },
	}
	stored := workflow.DeepCopy()
	workflow.Status, err = r.render()
	if errors.Is(err, errUnknownWorker) && time.Since(workflow.CreationTimestamp.Time) < workerPatience {
		return reconcile.Result{RequeueAfter: workerRetry}, nil
	}
	if err == nil {
		err = e.checkHardwareRef(ctx, &workflow.Status, hardware)
	}
	if err != nil {
		return reconcile.Result{}, e.failRender(ctx, workflow, bootMAC(hardware).String(), err.Error())
	}

	var result reconcile.Result
	found, err := e.findHold(ctx, e.live, workflow)
	if found == nil && err == nil {
		found, result.RequeueAfter, err = e.findReclaim(ctx, &stored.Status)
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	if found != nil {
		return result, e.obey(ctx, stored, found)
	}
	if err := e.hideSecrets(ctx, workflow, r); err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{}, e.open(ctx, workflow, hardware)
}

// awaitInput says in the status what the Workflow lacks, and on the timeline of its machine if that is there.
func (e *Engine) awaitInput(ctx context.Context, workflow *tinkv1.Workflow, missing missingInput) error {
	workflow.Status = tinkv1.WorkflowStatus{}
	setCondition(&workflow.Status, tinkv1.TemplateRenderedSuccess, metav1.ConditionFalse, "NotFound", missing.Error())
	if hardware, err := hardwareOf(ctx, e.client, workflow); err == nil && hardware.Name != "" {
		detail := fmt.Sprintf("the Workflow %s waits: %v", workflow.Name, missing)
		e.signs.next.Record(phase.EventOf(hardware, timeline.Power, timeline.Warning, detail))
	}
	return e.client.Status().Update(ctx, workflow)
}

// failRender ends a Workflow whose tasks cannot be run, and tells the machine that has mac.
func (e *Engine) failRender(ctx context.Context, workflow *tinkv1.Workflow, mac, message string) error {
	workflow.Status = tinkv1.WorkflowStatus{State: tinkv1.WorkflowStateFailed, TemplateRendering: "failed", AgentID: mac}
	setCondition(&workflow.Status, tinkv1.TemplateRenderedSuccess, metav1.ConditionFalse, "Error", message)
	return e.storeAndTell(ctx, workflow, timeline.Event{Stage: timeline.Action, Kind: timeline.Failed, Detail: protocol.Clip(message)})
}

// open stores a Workflow that has just been rendered, and starts on its boot options.
func (e *Engine) open(ctx context.Context, workflow *tinkv1.Workflow, hardware *tinkv1.Hardware) error {
	status := &workflow.Status
	status.TemplateRendering = "successful"
	setCondition(status, tinkv1.TemplateRenderedSuccess, metav1.ConditionTrue, "Complete", "")
	if err := e.checkBootMode(workflow, hardware); err != nil {
		return e.failBoot(ctx, workflow, tinkv1.BootJobSetupFailed, err.Error())
	}
	if togglesNetboot(workflow) {
		if err := e.setAllowPXE(ctx, workflow, true); err != nil {
			return err
		}
		status.BootOptions.AllowNetboot.ToggledTrue = true
		setCondition(status, tinkv1.AllowNetbootTrue, metav1.ConditionTrue, "Complete", "")
	}
	planJobs(workflow, hardware)
	noteIgnored(status, ignoredBootOptions(workflow))
	if ignored := status.Condition(tinkv1.FieldsIgnored); ignored != nil {
		return e.storeAndTell(ctx, workflow, timeline.Event{Stage: timeline.Action, Kind: timeline.Warning, Detail: ignored.Message})
	}
	return e.client.Status().Update(ctx, workflow)
}

func setCondition(status *tinkv1.WorkflowStatus, kind string, holds metav1.ConditionStatus, reason, message string) {
	status.SetCondition(tinkv1.WorkflowCondition{
		Type: kind, Status: holds, Reason: reason, Message: protocol.Clip(message), Time: new(metav1.Now()),
	})
}

// storeAndTell stores the status, and then puts event on the timeline of the machine whose turn it is.
func (e *Engine) storeAndTell(ctx context.Context, workflow *tinkv1.Workflow, event timeline.Event) error {
	if err := e.client.Status().Update(ctx, workflow); err != nil {
		return err
	}
	if mac, err := net.ParseMAC(workflow.Status.AgentID); err == nil {
		e.record(session{mac: mac, workflow: workflow}, event)
	}
	return nil
}

// endNetboot lets a machine whose actions have succeeded boot from its disk.
func (e *Engine) endNetboot(ctx context.Context, workflow *tinkv1.Workflow) error {
	if !mustEndNetboot(workflow) {
		return nil
	}
	if err := e.setAllowPXE(ctx, workflow, false); err != nil {
		return client.IgnoreNotFound(err)
	}
	workflow.Status.BootOptions.AllowNetboot.ToggledFalse = true
	setCondition(&workflow.Status, tinkv1.AllowNetbootFalse, metav1.ConditionTrue, "Complete", "")
	return e.client.Status().Update(ctx, workflow)
}

func mustEndNetboot(workflow *tinkv1.Workflow) bool {
	state, toggles := workflow.Status.State, workflow.Status.BootOptions.AllowNetboot
	hasSucceeded := state == tinkv1.WorkflowStateSuccess || state == tinkv1.WorkflowStatePost
	return hasSucceeded && togglesNetboot(workflow) && toggles.ToggledTrue && !toggles.ToggledFalse
}

func togglesNetboot(workflow *tinkv1.Workflow) bool {
	return workflow.Spec.BootOptions.ToggleAllowNetboot && workflow.Spec.HardwareRef != ""
}

// setAllowPXE leaves alone Hardware that a cluster has claimed since, whose own install may need to netboot.
func (e *Engine) setAllowPXE(ctx context.Context, workflow *tinkv1.Workflow, allow bool) error {
	return conflict.Retry(retry.DefaultRetry, func() error {
		hardware, err := hardwareOf(ctx, e.live, workflow)
		if err != nil {
			return err
		}
		if machine, err := e.claimant(ctx, e.live, hardware); err != nil || machine != nil && !metav1.IsControlledBy(workflow, machine) {
			return err
		}
		for i := range hardware.Spec.Interfaces {
			nic := &hardware.Spec.Interfaces[i]
			if nic.Netboot == nil {
				nic.Netboot = &tinkv1.Netboot{}
			}
			nic.Netboot.AllowPXE = &allow
		}
		return e.client.Update(ctx, hardware)
	})
}
