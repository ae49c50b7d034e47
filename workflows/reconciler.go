package workflows

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/conflict"
	"github.com/ingot/ingot/workflows/internal/protocol"
)

// missingRetry is how often a Workflow looks again for a Template or Hardware
// that is not there. Users apply the three in any order.
const missingRetry = 2 * time.Second

// reconcile does the part of a Workflow's life that no agent drives.
func (e *Engine) reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	workflow := &tinkv1.Workflow{}
	// A stale copy could turn netboot on again for a machine that is installed.
	if err := e.live.Get(ctx, request.NamespacedName, workflow); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if isDisabled(workflow) {
		return reconcile.Result{}, nil
	}
	switch workflow.Status.State {
	case "":
		return e.prepare(ctx, workflow)
	case tinkv1.WorkflowStateRunning:
		return e.enforceGlobalTimeout(ctx, workflow)
	case tinkv1.WorkflowStateSuccess:
		return reconcile.Result{}, e.endNetboot(ctx, workflow)
	}
	return reconcile.Result{}, nil
}

func (e *Engine) prepare(ctx context.Context, workflow *tinkv1.Workflow) (reconcile.Result, error) {
	template := &tinkv1.Template{}
	hardware, err := e.hardwareOf(ctx, workflow)
	if err == nil && workflow.Spec.TemplateRef != "" {
		err = e.live.Get(ctx, client.ObjectKey{Namespace: workflow.Namespace, Name: workflow.Spec.TemplateRef}, template)
	}
	if apierrors.IsNotFound(err) {
		workflow.Status.Conditions = renderCondition(metav1.ConditionFalse, "NotFound", err.Error())
		return reconcile.Result{RequeueAfter: missingRetry}, e.client.Status().Update(ctx, workflow)
	}
	if err != nil {
		return reconcile.Result{}, err
	}

	status, err := render(ptr.Deref(template.Spec.Data, ""), workflow.Spec.HardwareMap, hardware)
	if err != nil {
		workflow.Status = tinkv1.WorkflowStatus{
			State: tinkv1.WorkflowStateFailed, TemplateRendering: "failed",
			Conditions: renderCondition(metav1.ConditionFalse, "Error", protocol.Clip(err.Error())),
		}
		return reconcile.Result{}, e.client.Status().Update(ctx, workflow)
	}
	status.TemplateRendering = "successful"
	status.Conditions = renderCondition(metav1.ConditionTrue, "Complete", "")
	if togglesNetboot(workflow) {
		if err := e.setAllowPXE(ctx, workflow, true); err != nil {
			return reconcile.Result{}, err
		}
		status.BootOptions.AllowNetboot.ToggledTrue = true
	}
	workflow.Status = status
	return reconcile.Result{}, e.client.Status().Update(ctx, workflow)
}

func renderCondition(status metav1.ConditionStatus, reason, message string) []tinkv1.WorkflowCondition {
	return []tinkv1.WorkflowCondition{{Type: tinkv1.TemplateRenderedSuccess, Status: status, Reason: reason, Message: message}}
}

func (e *Engine) enforceGlobalTimeout(ctx context.Context, workflow *tinkv1.Workflow) (reconcile.Result, error) {
	stop := workflow.Status.GlobalExecutionStop
	if stop == nil {
		return reconcile.Result{}, nil
	}
	if left := time.Until(stop.Time); left > 0 {
		return reconcile.Result{RequeueAfter: left}, nil
	}
	message := fmt.Sprintf("the workflow's global_timeout of %d s ran out", workflow.Status.GlobalTimeout)
	endAction(&workflow.Status, tinkv1.WorkflowStateTimeout, message, time.Now())
	return reconcile.Result{}, e.client.Status().Update(ctx, workflow)
}

// endNetboot lets a machine whose Workflow has succeeded boot from its disk.
func (e *Engine) endNetboot(ctx context.Context, workflow *tinkv1.Workflow) error {
	if !togglesNetboot(workflow) || workflow.Status.BootOptions.AllowNetboot.ToggledFalse {
		return nil
	}
	if err := e.setAllowPXE(ctx, workflow, false); err != nil {
		return client.IgnoreNotFound(err)
	}
	before := workflow.DeepCopy()
	workflow.Status.BootOptions.AllowNetboot.ToggledFalse = true
	return e.client.Status().Patch(ctx, workflow, client.MergeFrom(before))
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
