package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/stack"
)

// retry gives the machines that have not joined a living cluster another chance,
// with what the user has mended since: their rows, or --reimage. earlier are the
// machines that stay listed for the cluster besides those of the plan.
func (o *operation) retry(ctx context.Context, plan *Plan, f *fleet, earlier []string) error {
	if err := o.list(ctx, plan.permits(earlier)); err != nil {
		return err
	}
	for _, n := range f.where(func(n *node) bool { return !n.joined() && n != f.first() && !n.leaving() }) {
		if err := o.restoreToken(ctx, n); err != nil {
			o.progress.Say("warning: %s may be unable to join, since its token could not be checked: %v", n.owner.Name, err)
		}
		var err error
		switch {
		case !n.chosen():
		case !n.installed():
			err = o.orderAgain(ctx, plan, n)
		// It may have joined while Ingot was stopped, so only the cluster's own no counts.
		case plan.Reimage && !n.mayBeStarting() && apierrors.IsNotFound(o.findNode(ctx, n)):
			o.progress.Say("%s did not join the cluster, and is installed again", n.hardware.Name)
			err = o.stack.Client.Delete(ctx, &n.owner)
		}
		if client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("trying %s again: %w", n.hardware.Name, err)
		}
	}
	return nil
}

// orderAgain deletes a Workflow that has failed or is outdated, for the provider to make another.
func (o *operation) orderAgain(ctx context.Context, plan *Plan, n *node) error {
	row := plan.changedRow(n)
	if row != nil {
		// Import leaves claimed Hardware alone. The claim stays.
		stored, wanted := &n.hardware, stack.RowObject(*row)
		err := errors.Join(o.stack.StoreBMC(ctx, *row), update(ctx, o.stack.Client, stored, func() {
			stored.Labels, stored.Annotations, stored.Spec = labels.Merge(stored.Labels, wanted.Labels), labels.Merge(stored.Annotations, wanted.Annotations), wanted.Spec
		}))
		if err != nil {
			return err
		}
	}
	if n.workflow.UID == "" || row == nil && !n.installFailed() && n.hadReimage() == plan.Reimage && !o.missedItsBoot(ctx, n) {
		return nil
	}
	// The version keeps one that has just succeeded.
	return o.stack.Client.Delete(ctx, &n.workflow, client.Preconditions{ResourceVersion: &n.workflow.ResourceVersion})
}

// missedItsBoot tells whether the BMC has used up its one netboot while no Ingot answered.
// The cluster is asked too: to an old copy of the state, a working node looks the same.
func (o *operation) missedItsBoot(ctx context.Context, n *node) bool {
	return !o.stack.Attached() && n.usesBMC() && n.workflow.Status.State == tinkv1.WorkflowStatePending && o.findNode(ctx, n) != nil
}

func (o *operation) importRows(ctx context.Context) error {
	storeNew, err := o.stack.Import(ctx)
	if err != nil {
		return err
	}
	return storeNew()
}

func (p *Plan) row(hostname string) *hardware.Machine {
	if i := slices.IndexFunc(p.Machines, func(m hardware.Machine) bool { return m.Hostname == hostname }); i >= 0 {
		return &p.Machines[i]
	}
	return nil
}

// changedRow returns the node's row, if the file has one that is not as stored.
func (p *Plan) changedRow(n *node) *hardware.Machine {
	if row := p.row(n.hardware.Name); row != nil && stack.RowObject(*row).Annotations[stack.RowAnnotation] != n.hardware.Annotations[stack.RowAnnotation] {
		return row
	}
	return nil
}
