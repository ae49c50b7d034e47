package app

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/app/stack"
	"github.com/ingot/ingot/internal/app/ui"
	"github.com/ingot/ingot/internal/cluster/nodesettings"
	"github.com/ingot/ingot/internal/cluster/osimage"
	"github.com/ingot/ingot/internal/machine/phase"
)

// creation is one run of Create.
type creation struct {
	*Plan
	*operation
}

// Create makes the cluster, or takes up an earlier run, and returns once it is
// Ready. timeout limits the wait for the machines; zero means none.
func (p *Plan) Create(ctx context.Context, timeout time.Duration, progress *ui.Progress) error {
	return operate(ctx, p.Cluster.Name, p.Location, p.stackOptions(progress), func(ctx context.Context, o *operation) error {
		return (&creation{p, o}).run(ctx, timeout)
	})
}

func (p *Plan) stackOptions(progress *ui.Progress) stack.Options {
	return stack.Options{
		Host: p.Host, Network: p.Network.Network, HookImagesURL: p.Cluster.HookImagesURL,
		Machines: p.Machines, KeepOtherRows: p.keepOtherRows, Progress: progress,
		MayNetboot: func(hardware *tinkv1.Hardware) bool {
			return phase.IsClaimed(hardware) && !phase.IsProvisioned(hardware)
		},
	}
}

func (c *creation) run(ctx context.Context, timeout time.Duration) (err error) {
	c.progress.Say("the state is in %s; to look inside: kubectl --kubeconfig %s get hardware,workflows,machines -A",
		c.Describe(), cmp.Or(c.Kubeconfig, filepath.Join(c.StateDir, "kubeconfig")))
	defer c.withdrawConsent(ctx)
	missing, err := c.prepare(ctx)
	if err != nil {
		return err
	}
	// The services come first, since a BMC switches its machine on as soon as that is chosen.
	var ready atomic.Bool
	if err := c.serveMachines(ctx, ready.Load); err != nil {
		return err
	}
	if err := noteManager(c.Location, c.name); err != nil {
		return err
	}
	if err := c.store(ctx, missing); err != nil {
		return err
	}
	defer c.warnIfLeft(&err)
	err = c.awaitControllers(ctx, "choose a machine", func(ctx context.Context) (bool, error) {
		f, err := c.readFleet(ctx)
		if err != nil {
			return false, err
		}
		first := f.first()
		return first.installed() || first.workflow.Status.State != "" || len(f.where((*node).waitsForUser)) > 0, nil
	})
	if err != nil {
		return err
	}
	if len(missing) > 0 && (c.hasWorkers() || c.Cluster.ControlPlane.Count > 1) {
		c.progress.Say("one machine starts the cluster, and the others join it: leave them off until they are asked for")
	}
	return c.awaitMachines(ctx, timeout, "no cluster", c.newWatch(c.Plan, func() { ready.Store(true) }).round)
}

// ensureSSHKey gives the users who have no key a generated one.
func (p *Plan) ensureSSHKey(say osimage.Say) error {
	key, err := nodesettings.EnsureSSHKey(p.Cluster.Name, p.Cluster)
	for i, g := range p.Cluster.Groups() {
		p.groups[i].Users = g.Users
	}
	if key != "" {
		giveToSudoUser(key, key+".pub")
		say("the users who have no SSH key in the cluster file log in with %s", key)
	}
	return err
}

// prepare readies the images and the store, and returns the objects that the store lacks.
func (c *creation) prepare(ctx context.Context) ([]client.Object, error) {
	f, err := c.readFleet(ctx)
	if err != nil {
		return nil, err
	}
	if err := c.followImages(ctx, c.Plan, f); err != nil {
		return nil, err
	}
	// Applied objects hold no generated key, and stay unless --reimage replaces them.
	if !f.wasApplied() || c.reimages(f.first()) {
		if err := c.ensureSSHKey(c.progress.Say); err != nil {
			return nil, err
		}
	}
	if f.exists() && c.hasMadeCluster(ctx, f) {
		return nil, c.resumeLiving(ctx, f)
	}
	switch {
	case c.imageFault != nil && f.first().installed() && !c.reimages(f.first()):
		c.progress.Say("resuming the last run, which has no more need of the image")
		return nil, nil
	case c.imageFault != nil:
		return nil, c.imageFault
	}
	if err := c.readyImages(ctx, c.groups, f); err != nil {
		return nil, err
	}
	return c.order(ctx, f)
}

// resumeLiving goes on with a cluster that has started. It erases none of its nodes.
func (c *creation) resumeLiving(ctx context.Context, f *fleet) error {
	if changes, refusals := c.changes(f); len(changes)+len(refusals) > 0 {
		c.progress.Say("warning: the files have changed since the cluster was made, and the cluster stays as it is; " +
			"`ingot upgrade cluster` changes it, and `ingot delete cluster` makes way for a new one")
	}
	if c.imageFault != nil {
		c.progress.Say("resuming the last run, which has no more need of the image for the machines that it has installed")
	} else {
		c.progress.Say("resuming the last run")
		if !f.hasItsShape() || slices.ContainsFunc(f.nodes, func(n *node) bool { return !n.installed() }) {
			if err := c.readyImages(ctx, c.groups, f); err != nil {
				return err
			}
		}
	}
	return c.retry(ctx, c.Plan, f, f.listed())
}

// store adds objects. Those that exist stay as they are, but for Secrets, whose passwords may be new.
func (o *operation) store(ctx context.Context, objects []client.Object) error {
	for _, object := range objects {
		err := o.stack.Client.Create(ctx, object)
		if apierrors.IsAlreadyExists(err) {
			err = o.takeUp(ctx, object)
		}
		if err != nil {
			return fmt.Errorf("Cluster API does not accept the cluster: %w", err) //nolint:staticcheck // A name.
		}
	}
	return nil
}

// takeUp refuses another cluster's object: the group b-c of the cluster a has the names of the group c of a-b.
func (o *operation) takeUp(ctx context.Context, object client.Object) error {
	stored := object.DeepCopyObject().(client.Object)
	stored.SetLabels(nil)
	if err := o.stack.Client.Get(ctx, client.ObjectKeyFromObject(object), stored); err != nil {
		return err
	}
	if stored.GetLabels()[clusterv1.ClusterNameLabel] != object.GetLabels()[clusterv1.ClusterNameLabel] {
		return fmt.Errorf("the name %s is taken by an object that is not this cluster's: rename the cluster or its group", object.GetName())
	}
	if _, isSecret := object.(*corev1.Secret); isSecret {
		return o.stack.Client.Patch(ctx, object, client.Merge)
	}
	return nil
}
