package cluster

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/stack"
)

// orderAnnotation on the Cluster is a digest of what the files asked for.
const orderAnnotation = "ingot/order-digest"

// order puts the machines and the cluster into the store. It renders nothing
// anew that an earlier run left, unless that run has to be undone.
func (c *creation) order(ctx context.Context) error {
	wanted := c.objects()
	text, err := json.Marshal(wanted)
	if err != nil {
		return err
	}
	digest := fmt.Sprintf("%.12x", sha256.Sum256(text))
	wanted.Cluster.Annotations[orderAnnotation] = digest
	if err := c.settleEarlierRun(ctx, digest); err != nil {
		return err
	}
	storeNew, err := c.stack.Import(ctx)
	if err == nil {
		err = storeNew()
	}
	if err != nil {
		return err
	}
	// The Cluster goes last, so that its presence stands for the whole.
	for _, object := range append(wanted.parts(), wanted.Cluster) {
		if err := c.stack.Client.Create(ctx, object); client.IgnoreAlreadyExists(err) != nil {
			return fmt.Errorf("Cluster API does not accept the cluster: %w", err) //nolint:staticcheck // A name.
		}
	}
	return nil
}

// earlierRun is what a run finds of the one before it.
type earlierRun struct {
	// changed is set when the files or flags ask for something else now.
	changed   bool
	installed bool
	// broken is set when the installed OS will never make a cluster, and alive
	// when it has made one.
	broken, alive bool
}

type decision int

const (
	resume decision = iota
	resumeUnchanged
	startAgain
	needReimage
)

// decide never erases a node that became a cluster, and erases an installed one
// only when asked to.
func (e earlierRun) decide(reimage bool) decision {
	switch {
	case !e.changed && !e.broken:
		return resume
	case e.alive:
		return resumeUnchanged
	case !e.installed || reimage:
		return startAgain
	}
	return needReimage
}

func (c *creation) settleEarlierRun(ctx context.Context, digest string) error {
	stored := &clusterv1.Cluster{}
	err := c.stack.Client.Get(ctx, key(c.Cluster.Name), stored)
	if apierrors.IsNotFound(err) || !stored.DeletionTimestamp.IsZero() {
		return c.undo(ctx)
	}
	if err != nil {
		return err
	}
	n, err := c.readNode(ctx)
	if err != nil {
		return err
	}
	earlier := earlierRun{
		changed:   stored.Annotations[orderAnnotation] != digest || !c.stillListed(n),
		installed: n.installed(),
		alive:     n.firstBootIs(metav1.ConditionTrue) || ptr.Deref(stored.Status.Initialization.ControlPlaneInitialized, false) && !n.firstBootIs(metav1.ConditionFalse),
	}
	earlier.broken = !earlier.alive && n.firstBoot() != nil && !n.firstBootRuns()
	switch earlier.decide(c.Reimage) {
	case startAgain:
		c.progress.Say("undoing the last run, to start again from the files as they are now")
		return c.undo(ctx)
	case needReimage:
		why := "with other files or flags than these"
		if earlier.broken {
			why = "but its first boot failed (`ingot logs " + n.hardware.Name + "` tells why)"
		}
		return fmt.Errorf("%s was installed, %s. To erase it and install it again, add --reimage", n.hardware.Name, why)
	case resumeUnchanged:
		c.progress.Say("warning: the files or flags have changed since the cluster was made, and the cluster stays as it is; to make it anew, remove the folder %s", c.Cluster.Name)
	case resume:
		c.progress.Say("resuming the last run")
	}
	if n.installFailed() {
		// The provider then orders the install again.
		return client.IgnoreNotFound(c.stack.Client.Delete(ctx, &n.workflow))
	}
	return nil
}

// stillListed tells whether the chosen machine's row is as it was.
func (c *creation) stillListed(n *node) bool {
	i := slices.IndexFunc(c.Machines, func(m hardware.Machine) bool { return m.Hostname == n.hardware.Name })
	// With none chosen yet, the provider may be choosing from outdated rows now.
	return i >= 0 && stack.RowObject(c.Machines[i]).Annotations[stack.RowAnnotation] == n.hardware.Annotations[stack.RowAnnotation]
}

// undo removes the cluster with its keys, and whatever a run that was cut short
// left of it. The machine is released, and its disk stays as it is.
func (c *creation) undo(ctx context.Context) error {
	all := c.objects()
	return c.awaitControllers(ctx, "remove the last run's cluster", func(ctx context.Context) (bool, error) {
		for _, object := range append([]client.Object{all.Cluster}, all.parts()...) {
			if err := c.stack.Client.Delete(ctx, object); !apierrors.IsNotFound(err) {
				return false, err
			}
		}
		var secrets corev1.SecretList
		if err := c.stack.Client.List(ctx, &secrets, c.ofCluster()...); err != nil {
			return false, err
		}
		for i := range secrets.Items {
			if err := c.stack.Client.Delete(ctx, &secrets.Items[i]); client.IgnoreNotFound(err) != nil {
				return false, err
			}
		}
		return true, nil
	})
}
