package cluster

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/stack"
)

// The Cluster's annotations: a digest of what the files asked for, and whether
// --reimage was given.
const (
	orderAnnotation   = "ingot/order-digest"
	reimageAnnotation = "ingot/reimage"
)

// order puts the machines and the cluster into the store. It renders nothing
// anew that an earlier run left, unless that run has to be undone.
func (c *creation) order(ctx context.Context) error {
	text, err := json.Marshal(c.objects(false))
	if err != nil {
		return err
	}
	digest := fmt.Sprintf("%.12x", sha256.Sum256(text))
	wanted := c.objects(c.Reimage)
	wanted.Cluster.Annotations[orderAnnotation] = digest
	wanted.Cluster.Annotations[reimageAnnotation] = strconv.FormatBool(c.Reimage)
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
	// changed is set when the files ask for something else now.
	changed bool
	// hadReimage is set when it was given --reimage.
	hadReimage bool
	// booted is set when the installed OS has called.
	installed, booted bool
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
	case e.alive && e.changed:
		return resumeUnchanged
	case e.alive:
		return resume
	case !e.installed && (e.changed || reimage != e.hadReimage):
		return startAgain
	case !e.installed:
		return resume
	// The very same command goes on with a first boot that is under way.
	case reimage && (e.changed || e.broken || !e.booted || !e.hadReimage):
		return startAgain
	case e.changed || e.broken:
		return needReimage
	}
	return resume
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
		changed:    stored.Annotations[orderAnnotation] != digest || !c.stillListed(n),
		hadReimage: stored.Annotations[reimageAnnotation] == "true",
		installed:  n.installed(),
		booted:     n.firstBoot() != nil,
		alive:      c.hasMadeCluster(ctx, stored, n),
	}
	earlier.broken = !earlier.alive && earlier.booted && !n.firstBootRuns()
	switch earlier.decide(c.Reimage) {
	case startAgain:
		c.progress.Say("undoing the last run, to start again from the files as they are now")
		return c.undo(ctx)
	case needReimage:
		why := "from other files than these; put them back to resume"
		if earlier.broken {
			why = "but its first boot failed (`ingot logs " + n.hardware.Name + "` tells why)"
		}
		return fmt.Errorf("%s was installed, %s. To erase it and install it again, add --reimage", n.hardware.Name, why)
	case resumeUnchanged:
		c.progress.Say("warning: the files have changed since the cluster was made, and the cluster stays as it is; to make it anew, switch the machine off and remove the folder %s", c.Cluster.Name)
	case resume:
		c.progress.Say("resuming the last run")
	}
	if n.installFailed() {
		// The provider then orders the install again.
		return client.IgnoreNotFound(c.stack.Client.Delete(ctx, &n.workflow))
	}
	return nil
}

// hasMadeCluster asks the machine too, which may have finished while Ingot was stopped.
func (c *creation) hasMadeCluster(ctx context.Context, stored *clusterv1.Cluster, n *node) bool {
	if !n.installed() || n.firstBootIs(metav1.ConditionFalse) {
		return false
	}
	if n.firstBootIs(metav1.ConditionTrue) || ptr.Deref(stored.Status.Initialization.ControlPlaneInitialized, false) {
		return true
	}
	w, err := c.connect(ctx)
	if err == nil {
		_, err = w.nodes.Get(ctx, n.hardware.Name, metav1.GetOptions{})
	}
	return err == nil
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
	all := c.objects(false)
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
