package workflows

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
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

// reconciler does the part of a Workflow's life that no agent drives.
type reconciler struct {
	*store
	ledger ledger
	// hasJobs says that the manager knows BMC Jobs.
	hasJobs bool
	// These are those of Options.
	isoURL    func(net.HardwareAddr) string
	servesISO func(net.HardwareAddr) bool
}

func (r *reconciler) reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	cached := &tinkv1.Workflow{}
	if err := r.client.Get(ctx, request.NamespacedName, cached); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if !needsController(cached) {
		return reconcile.Result{}, r.noteDisabled(ctx, cached)
	}
	if isOpen(cached) {
		return r.supervise(ctx, cached)
	}
	if _, busy := r.reporting.Load(cached.UID); busy && cached.Status.State == tinkv1.WorkflowStateSuccess {
		// That call ends the netboot itself, unless it is cut short.
		return reconcile.Result{RequeueAfter: reportPatience}, nil
	}
	if cached.Status.State == "" && exported.OutcomeOf(cached) == "" {
		if _, _, err := inputsOf(ctx, r.client, cached); saysMissing(&cached.Status, err) {
			return reconcile.Result{}, nil
		}
	}
	// A stale copy could turn netboot on again for a machine that is installed.
	workflow := &tinkv1.Workflow{}
	if err := r.live.Get(ctx, request.NamespacedName, workflow); err != nil || !needsController(workflow) {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if err := r.endNetboot(ctx, workflow); err != nil {
		return reconcile.Result{}, err
	}
	switch workflow.Status.State {
	case "":
		return r.prepare(ctx, workflow)
	case tinkv1.WorkflowStatePreparing, tinkv1.WorkflowStatePost:
		err := r.followJob(ctx, workflow)
		if errors.Is(err, errNotServedYet) {
			return reconcile.Result{RequeueAfter: reportPatience}, nil
		}
		return reconcile.Result{}, err
	}
	return reconcile.Result{}, r.noteOutcome(ctx, workflow)
}

func needsController(workflow *tinkv1.Workflow) bool {
	if isDisabled(workflow) || workflow.DeletionTimestamp != nil {
		return false
	}
	return !hasEnded(workflow) || mustEndNetboot(workflow) || mustNoteOutcome(workflow)
}

// supervise watches over a Workflow that is in its agents' hands. It may have a stale copy, on which its writes fail.
func (r *reconciler) supervise(ctx context.Context, workflow *tinkv1.Workflow) (reconcile.Result, error) {
	// This runs at every action, so the store is asked only to confirm what the cache says.
	found, err := r.ledger.findHold(ctx, r.client, workflow)
	if found != nil {
		found, err = r.ledger.findHold(ctx, r.live, workflow)
	}
	switch {
	case err != nil:
		return reconcile.Result{}, err
	case found != nil:
		return reconcile.Result{}, r.obey(ctx, workflow, found)
	}
	var nextLook time.Duration
	if err = r.noteDelay(ctx, workflow); err == nil {
		nextLook, err = r.retryNetboot(ctx, workflow, time.Now())
	}
	switch {
	case apierrors.IsConflict(err):
		// A conflict comes from a newer Workflow, which brings a request of its own.
		return reconcile.Result{}, nil
	case err != nil || workflow.Status.State != tinkv1.WorkflowStateRunning:
		return reconcile.Result{RequeueAfter: nextLook}, client.IgnoreNotFound(err)
	}
	result, err := r.enforceTimeouts(ctx, workflow, time.Now())
	if nextLook > 0 && (result.RequeueAfter == 0 || nextLook < result.RequeueAfter) && err == nil {
		result.RequeueAfter = nextLook
	}
	return result, err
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
func (r *reconciler) prepare(ctx context.Context, workflow *tinkv1.Workflow) (reconcile.Result, error) {
	if outcome := exported.OutcomeOf(workflow); outcome != "" {
		return reconcile.Result{}, r.keepFinished(ctx, workflow, outcome)
	}
	template, hardware, err := inputsOf(ctx, r.live, workflow)
	if saysMissing(&workflow.Status, err) {
		return reconcile.Result{}, nil
	}
	if missing, isMissing := errors.AsType[missingInput](err); isMissing {
		return reconcile.Result{}, r.awaitInput(ctx, workflow, missing)
	}
	if err != nil {
		return reconcile.Result{}, err
	}

	inputs := rendering{
		text: ptr.Deref(template.Spec.Data, ""), values: workflow.Spec.HardwareMap, hardware: hardware,
		macOf: func(worker string) net.HardwareAddr { return r.macOfWorker(ctx, workflow, hardware, worker) },
	}
	stored := workflow.DeepCopy()
	workflow.Status, err = inputs.render()
	if errors.Is(err, errUnknownWorker) && time.Since(workflow.CreationTimestamp.Time) < workerPatience {
		return reconcile.Result{RequeueAfter: workerRetry}, nil
	}
	if err == nil {
		err = r.checkHardwareRef(ctx, &workflow.Status, hardware)
	}
	if err != nil {
		return reconcile.Result{}, r.failRender(ctx, workflow, bootMAC(hardware).String(), err.Error())
	}

	var result reconcile.Result
	found, err := r.ledger.findHold(ctx, r.live, workflow)
	if found == nil && err == nil {
		found, result.RequeueAfter, err = r.ledger.findReclaim(ctx, &stored.Status)
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	if found != nil {
		return result, r.obey(ctx, stored, found)
	}
	if err := r.hideSecrets(ctx, workflow, inputs); err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{}, r.open(ctx, workflow, hardware)
}

// awaitInput says in the status what the Workflow lacks, and on the timeline of its machine if that is there.
func (r *reconciler) awaitInput(ctx context.Context, workflow *tinkv1.Workflow, missing missingInput) error {
	workflow.Status = tinkv1.WorkflowStatus{}
	setCondition(&workflow.Status, tinkv1.TemplateRenderedSuccess, metav1.ConditionFalse, "NotFound", missing.Error())
	if hardware, err := hardwareOf(ctx, r.client, workflow); err == nil && hardware.Name != "" {
		detail := fmt.Sprintf("the Workflow %s waits: %v", workflow.Name, missing)
		r.signs.next.Record(phase.EventOf(hardware, timeline.Power, timeline.Warning, detail))
	}
	return r.client.Status().Update(ctx, workflow)
}

// failRender ends a Workflow whose tasks cannot be run, and tells the machine that has mac.
func (r *reconciler) failRender(ctx context.Context, workflow *tinkv1.Workflow, mac, message string) error {
	workflow.Status = tinkv1.WorkflowStatus{State: tinkv1.WorkflowStateFailed, TemplateRendering: "failed", AgentID: mac}
	setCondition(&workflow.Status, tinkv1.TemplateRenderedSuccess, metav1.ConditionFalse, "Error", message)
	return r.storeAndTell(ctx, workflow, timeline.Event{Stage: timeline.Action, Kind: timeline.Failed, Detail: protocol.Clip(message)})
}

// open stores a Workflow that has just been rendered, and starts on its boot options.
func (r *reconciler) open(ctx context.Context, workflow *tinkv1.Workflow, hardware *tinkv1.Hardware) error {
	status := &workflow.Status
	status.TemplateRendering = "successful"
	setCondition(status, tinkv1.TemplateRenderedSuccess, metav1.ConditionTrue, "Complete", "")
	if err := r.checkBootMode(workflow, hardware); err != nil {
		return r.failBoot(ctx, workflow, tinkv1.BootJobSetupFailed, err.Error())
	}
	if togglesNetboot(workflow) {
		if err := r.setAllowPXE(ctx, workflow, true); err != nil {
			return err
		}
		status.BootOptions.AllowNetboot.ToggledTrue = true
		setCondition(status, tinkv1.AllowNetbootTrue, metav1.ConditionTrue, "Complete", "")
	}
	r.planJobs(workflow, hardware)
	noteIgnored(status, ignoredBootOptions(workflow))
	if ignored := status.Condition(tinkv1.FieldsIgnored); ignored != nil {
		return r.storeAndTell(ctx, workflow, timeline.Event{Stage: timeline.Action, Kind: timeline.Warning, Detail: ignored.Message})
	}
	return r.client.Status().Update(ctx, workflow)
}

func setCondition(status *tinkv1.WorkflowStatus, kind string, holds metav1.ConditionStatus, reason, message string) {
	status.SetCondition(tinkv1.WorkflowCondition{
		Type: kind, Status: holds, Reason: reason, Message: protocol.Clip(message), Time: new(metav1.Now()),
	})
}

// obey stops a Workflow for a hold. One that has not begun waits, and is rendered again afterwards.
// One that has begun fails, since what it did so far may not be there afterwards.
func (r *reconciler) obey(ctx context.Context, workflow *tinkv1.Workflow, h *hold) error {
	status := &workflow.Status
	if err := r.deleteJobs(ctx, workflow); err != nil {
		return err
	}
	if h.reason == reasonWrongHardware {
		return r.failRender(ctx, workflow, h.mac, h.message)
	}
	switch status.State {
	case tinkv1.WorkflowStatePost:
		return r.failBoot(ctx, workflow, tinkv1.BootJobFailed, h.message)
	case tinkv1.WorkflowStateRunning:
		message := "stopped, since " + h.message
		endAction(status, tinkv1.WorkflowStateFailed, message, time.Now())
		return r.storeAndTell(ctx, workflow, timeline.Event{Stage: timeline.Action, Kind: timeline.Warning, Detail: message})
	}
	if old := status.Condition(tinkv1.Waiting); old != nil && old.Message == h.message && status.AgentID == h.mac {
		return nil
	}
	*status = tinkv1.WorkflowStatus{AgentID: h.mac}
	setCondition(status, tinkv1.Waiting, metav1.ConditionTrue, h.reason, h.message)
	detail := fmt.Sprintf("the Workflow %s waits: %s", workflow.Name, h.message)
	return r.storeAndTell(ctx, workflow, timeline.Event{Stage: timeline.Power, Kind: timeline.Warning, Detail: detail})
}
