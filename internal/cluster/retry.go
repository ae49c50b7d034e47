package cluster

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/stack"
)

// retry gives the machines that have not joined a living cluster another chance,
// with what the user has mended since: their rows, or --reimage.
func (o *operation) retry(ctx context.Context, plan *Plan, f *fleet) error {
	if err := o.allowReimage(ctx, plan.Reimage); err != nil {
		return err
	}
	if err := o.importRows(ctx); err != nil {
		return err
	}
	for _, n := range f.where(func(n *node) bool { return n.chosen() && n != f.first() && !n.leaving() }) {
		var err error
		switch row := plan.changedRow(n); {
		case !n.installed():
			if row != nil {
				err = o.followRow(ctx, &n.hardware, row)
			}
			hadReimage := n.workflow.Annotations[tinkv1.ReimageAnnotation] == "true"
			if err == nil && n.workflow.UID != "" && (row != nil || n.installFailed() || hadReimage != plan.Reimage) {
				// The provider then orders the install again. The version keeps one that has just succeeded.
				err = o.stack.Client.Delete(ctx, &n.workflow, client.Preconditions{ResourceVersion: &n.workflow.ResourceVersion})
			}
		case plan.Reimage && (n.firstBootIs(metav1.ConditionFalse) || !o.isNode(ctx, n) && !n.firstBootRuns() && !n.firstBootIs(metav1.ConditionTrue)):
			o.progress.Say("%s did not join the cluster, and is installed again", n.hardware.Name)
			err = o.stack.Client.Delete(ctx, &n.owner)
		}
		if client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("trying %s again: %w", n.hardware.Name, err)
		}
	}
	return nil
}

// isNode asks the cluster too, since the machine may have joined while Ingot was
// stopped. A cluster that does not answer leaves the benefit of the doubt.
func (o *operation) isNode(ctx context.Context, n *node) bool {
	return n.joined() || !apierrors.IsNotFound(o.findNode(ctx, n))
}

func (o *operation) importRows(ctx context.Context) error {
	storeNew, err := o.stack.Import(ctx)
	if err != nil {
		return err
	}
	return storeNew()
}

// allowReimage holds for the installs that are ordered from now on. It is taken
// back after a run, lest it hold for those that an `ingot serve` orders later.
func (o *operation) allowReimage(ctx context.Context, allow bool) error {
	cluster := &clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: stack.Namespace, Name: o.name}}
	patch := fmt.Sprintf(`{"metadata": {"annotations": {%q: "%t"}}}`, tinkv1.ReimageAnnotation, allow)
	return o.stack.Client.Patch(ctx, cluster, client.RawPatch(types.MergePatchType, []byte(patch)))
}

func (p *Plan) row(hostname string) *tinkv1.Hardware {
	if i := slices.IndexFunc(p.Machines, func(m hardware.Machine) bool { return m.Hostname == hostname }); i >= 0 {
		return stack.RowObject(p.Machines[i])
	}
	return nil
}

// changedRow returns the node's row, if the file has one that is not as stored.
func (p *Plan) changedRow(n *node) *tinkv1.Hardware {
	if row := p.row(n.hardware.Name); row != nil && row.Annotations[stack.RowAnnotation] != n.hardware.Annotations[stack.RowAnnotation] {
		return row
	}
	return nil
}

// followRow changes claimed Hardware, which Import leaves alone. The claim stays.
func (o *operation) followRow(ctx context.Context, stored, row *tinkv1.Hardware) error {
	stored.Labels, stored.Annotations = labels.Merge(stored.Labels, row.Labels), labels.Merge(stored.Annotations, row.Annotations)
	stored.Spec = row.Spec
	return o.stack.Client.Update(ctx, stored)
}
