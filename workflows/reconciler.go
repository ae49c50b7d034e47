package workflows

import (
	"context"
	"errors"
	"net"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/conflict"
	"github.com/ingot/ingot/internal/timeline"
	"github.com/ingot/ingot/workflows/internal/protocol"
)

const (
	// missingRetry is how often a Workflow looks again for a Template or Hardware
	// that is not there. Users apply the three in any order.
	missingRetry = 2 * time.Second
	// reportPatience is how long the last step of a Workflow is left to its agent's call.
	reportPatience = time.Second
	// workerPatience is how long a new Workflow waits for the Hardware whose agentID it names.
	workerPatience = 10 * time.Second
)

// reconcile does the part of a Workflow's life that no agent drives.
func (e *Engine) reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	cached := &tinkv1.Workflow{}
	if err := e.client.Get(ctx, request.NamespacedName, cached); err != nil || !needsController(cached) {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if cached.Status.State == tinkv1.WorkflowStateRunning {
		// Its one write fails on a stale copy.
		return e.enforceTimeouts(ctx, cached, time.Now())
	}
	if _, busy := e.reporting.Load(cached.UID); busy && cached.Status.State == tinkv1.WorkflowStateSuccess {
		// That call ends the netboot itself, unless it is cut short.
		return reconcile.Result{RequeueAfter: reportPatience}, nil
	}
	// A stale copy could turn netboot on again for a machine that is installed.
	workflow := &tinkv1.Workflow{}
	if err := e.live.Get(ctx, request.NamespacedName, workflow); err != nil || !needsController(workflow) {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	switch workflow.Status.State {
	case "":
		return e.prepare(ctx, workflow)
	case tinkv1.WorkflowStatePreparing:
		return e.followJob(ctx, workflow)
	case tinkv1.WorkflowStatePost:
		if err := e.endNetboot(ctx, workflow); err != nil {
			return reconcile.Result{}, err
		}
		return e.followJob(ctx, workflow)
	case tinkv1.WorkflowStateSuccess:
		return reconcile.Result{}, e.endNetboot(ctx, workflow)
	}
	return reconcile.Result{}, nil
}

func needsController(workflow *tinkv1.Workflow) bool {
	if isDisabled(workflow) || workflow.DeletionTimestamp != nil {
		return false
	}
	switch workflow.Status.State {
	case "", tinkv1.WorkflowStatePreparing, tinkv1.WorkflowStateRunning, tinkv1.WorkflowStatePost:
		return true
	}
	return workflow.Status.State == tinkv1.WorkflowStateSuccess && mustEndNetboot(workflow)
}

func (e *Engine) prepare(ctx context.Context, workflow *tinkv1.Workflow) (reconcile.Result, error) {
	template := &tinkv1.Template{}
	hardware, err := e.hardwareOf(ctx, workflow)
	if err == nil && workflow.Spec.TemplateRef != "" {
		err = e.live.Get(ctx, client.ObjectKey{Namespace: workflow.Namespace, Name: workflow.Spec.TemplateRef}, template)
	}
	if apierrors.IsNotFound(err) {
		setCondition(&workflow.Status, tinkv1.TemplateRenderedSuccess, metav1.ConditionFalse, "NotFound", err.Error())
		return reconcile.Result{RequeueAfter: missingRetry}, e.client.Status().Update(ctx, workflow)
	}
	if err != nil {
		return reconcile.Result{}, err
	}

	r := rendering{
		text: ptr.Deref(template.Spec.Data, ""), values: workflow.Spec.HardwareMap, hardware: hardware,
		macOf: func(worker string) net.HardwareAddr { return e.macOfWorker(ctx, workflow, hardware, worker) },
	}
	workflow.Status, err = r.render()
	if errors.Is(err, errUnknownWorker) && time.Since(workflow.CreationTimestamp.Time) < workerPatience {
		return reconcile.Result{RequeueAfter: missingRetry}, nil
	}
	if err != nil {
		status := &workflow.Status
		status.State, status.TemplateRendering, status.AgentID = tinkv1.WorkflowStateFailed, "failed", bootMAC(hardware).String()
		setCondition(status, tinkv1.TemplateRenderedSuccess, metav1.ConditionFalse, "Error", err.Error())
		return reconcile.Result{}, e.storeAndTell(ctx, workflow,
			timeline.Event{Stage: timeline.Action, Kind: timeline.Failed, Detail: protocol.Clip(err.Error())})
	}
	if err := e.hideSecrets(ctx, workflow, r); err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{}, e.open(ctx, workflow, hardware)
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
	return togglesNetboot(workflow) && !workflow.Status.BootOptions.AllowNetboot.ToggledFalse
}

func togglesNetboot(workflow *tinkv1.Workflow) bool {
	return workflow.Spec.BootOptions.ToggleAllowNetboot && workflow.Spec.HardwareRef != ""
}

func (e *Engine) setAllowPXE(ctx context.Context, workflow *tinkv1.Workflow, allow bool) error {
	return conflict.Retry(retry.DefaultRetry, func() error {
		hardware, err := e.hardwareOf(ctx, workflow)
		if err != nil {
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

// hardwareOf returns empty Hardware for a Workflow that names none.
func (e *Engine) hardwareOf(ctx context.Context, workflow *tinkv1.Workflow) (*tinkv1.Hardware, error) {
	hardware := &tinkv1.Hardware{}
	if workflow.Spec.HardwareRef == "" {
		return hardware, nil
	}
	return hardware, e.live.Get(ctx, client.ObjectKey{Namespace: workflow.Namespace, Name: workflow.Spec.HardwareRef}, hardware)
}
