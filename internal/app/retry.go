package app

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/app/stack"
	"github.com/ingot/ingot/internal/base/conflict"
)

// retry gives the machines that have not joined a living cluster another chance,
// with what the user has mended since: their rows, or --reimage. earlier are the
// machines that stay listed for the cluster besides those of the plan.
func (o *operation) retry(ctx context.Context, plan *Plan, f *fleet, earlier []string) error {
	waiting := f.where(func(n *node) bool { return !n.joined() && n != f.first() && !n.leaving() })
	var stranded []*node
	for _, n := range waiting {
		if err := o.restoreToken(ctx, n); err != nil {
			o.progress.Say("warning: %s may be unable to join, since its token could not be checked: %v", n.owner.Name, err)
		}
		// It may have joined while Ingot was stopped, so only the cluster's own no counts.
		if n.installed() && plan.reimages(n) && !n.mayBeStarting() && apierrors.IsNotFound(o.findNode(ctx, n)) {
			stranded = append(stranded, n)
			plan.erased = append(plan.erased, n.hardware.Name)
		}
	}
	if err := o.orderAgain(ctx, plan, waiting, earlier); err != nil {
		return err
	}
	for _, n := range stranded {
		o.progress.Say("%s did not join the cluster, and is installed again", n.hardware.Name)
		if err := o.stack.Client.Delete(ctx, &n.owner); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("trying %s again: %w", n.hardware.Name, err)
		}
	}
	return nil
}

// orderAgain stores the run's permits, and deletes those Workflows of the nodes that
// have failed or are outdated, for the provider to make others.
func (o *operation) orderAgain(ctx context.Context, plan *Plan, nodes []*node, earlier []string) error {
	var spent []*node
	for _, n := range nodes {
		if !n.chosen() || n.installed() {
			continue
		}
		isSpent, err := o.retireOrder(ctx, plan, n)
		if client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("trying %s again: %w", n.hardware.Name, err)
		}
		if isSpent {
			spent = append(spent, n)
		}
	}
	permits, err := o.permits(ctx, plan, earlier)
	if err == nil {
		err = o.annotate(ctx, permits)
	}
	if err != nil {
		return err
	}
	for _, n := range spent {
		if err := o.deleteOrder(ctx, plan, n); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("trying %s again: %w", n.hardware.Name, err)
		}
	}
	return nil
}

// retireOrder tells whether the node needs another Workflow. If so it takes the consent
// off the present one, or the provider would count the run's own as used up by that.
func (o *operation) retireOrder(ctx context.Context, plan *Plan, n *node) (bool, error) {
	isOutdated := plan.changedRow(n) != nil || n.outdatedOrder || n.hadReimage() != plan.reimages(n)
	if !isOutdated && !n.installFailed() && !o.missedItsBoot(ctx, n) {
		return false, nil
	}
	if !n.hadReimage() {
		return true, nil
	}
	order := &tinkv1.Workflow{ObjectMeta: metav1.ObjectMeta{Namespace: n.workflow.Namespace, Name: n.workflow.Name}}
	return true, update(ctx, o.stack.Client, order, func() { delete(order.Annotations, tinkv1.ReimageAnnotation) })
}

func (o *operation) deleteOrder(ctx context.Context, plan *Plan, n *node) error {
	if row := plan.changedRow(n); row != nil {
		if err := o.stack.ReplaceRow(ctx, *row); err != nil {
			return err
		}
	}
	return conflict.Retry(retry.DefaultBackoff, func() error {
		var now tinkv1.Workflow
		err := o.stack.Client.Get(ctx, key(n.machine.Name), &now)
		// One that has succeeded meanwhile stays, or its machine would be installed twice.
		if err != nil || now.Status.State == tinkv1.WorkflowStateSuccess {
			return err
		}
		return o.stack.Client.Delete(ctx, &now, client.Preconditions{ResourceVersion: &now.ResourceVersion})
	})
}

// missedItsBoot tells whether the BMC has used up its one netboot while no Ingot answered. To an
// old copy of the state a working node looks the same, so the provider asks before it orders another.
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

// changedRow returns the node's row, if its Hardware came from one that is not as the file has it now.
func (p *Plan) changedRow(n *node) *hardware.Machine {
	row, stored := p.row(n.hardware.Name), n.hardware.Annotations[stack.RowAnnotation]
	if row == nil || stored == "" || stored == stack.RowObject(*row).Annotations[stack.RowAnnotation] {
		return nil
	}
	return row
}
