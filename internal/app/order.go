package app

import (
	"context"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// orderAnnotation on the Cluster is a digest of what the files asked for.
const orderAnnotation = "ingot/order-digest"

// order puts the machines into the store, for a cluster that has yet to start. It
// returns the cluster's objects, unless it takes up those that an earlier run left.
func (c *creation) order(ctx context.Context, f *fleet) ([]client.Object, error) {
	objects, err := c.objects()
	if err != nil {
		return nil, err
	}
	wanted, annotations := digest(objects), objects[len(objects)-1].GetAnnotations()
	annotations[orderAnnotation] = wanted
	resumes, err := c.settleEarlierRun(ctx, f, wanted)
	if err != nil {
		return nil, err
	}
	if resumes {
		c.progress.Say("resuming the last run")
		return nil, c.orderAgain(ctx, c.Plan, []*node{f.first()}, nil)
	}
	permits, err := c.permits(ctx, c.Plan, nil)
	maps.Copy(annotations, permits)
	for _, g := range c.groups {
		g.noteContent(objects, c.objectName(g))
	}
	return objects, err
}

// earlierRun is what a run finds of the one before it.
type earlierRun struct {
	// changed is set when the files ask for something else now.
	changed bool
	// hadReimage is set when it was given --reimage.
	hadReimage bool
	// booted is set when the installed OS has called.
	installed, booted bool
	// broken is set when the installed OS will never make a cluster.
	broken bool
}

type decision int

const (
	resume decision = iota
	startAgain
	needReimage
)

// decide erases an installed machine only when asked to.
func (e earlierRun) decide(reimage bool) decision {
	switch {
	case !e.installed && e.changed:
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

func (c *creation) settleEarlierRun(ctx context.Context, f *fleet, wanted string) (resumes bool, err error) {
	if !f.exists() {
		return false, c.remove(ctx)
	}
	n := f.first()
	reimage := c.reimages(n)
	differs := f.cluster.Annotations[orderAnnotation] != wanted
	if differs && slices.ContainsFunc(c.groups, func(g *group) bool { return g.renamed }) {
		// The digest covers the image's name, which may change while the image does not.
		changes, _ := c.changes(f)
		differs = len(changes) > 0
	}
	earlier := earlierRun{
		// With none chosen yet, the provider may be choosing from outdated rows now.
		changed:    differs || !c.lists(n.hardware.Name) || c.changedRow(n) != nil,
		hadReimage: n.hadReimage(),
		installed:  n.installed(),
		booted:     n.firstBoot() != nil,
	}
	// Only --reimage undoes what the user has applied.
	earlier.changed = earlier.changed && !f.wasApplied()
	earlier.broken = earlier.booted && !n.firstBootRuns()
	switch earlier.decide(reimage) {
	case startAgain:
		c.progress.Say("undoing the last run, to start again from the files as they are now")
		return false, c.remove(ctx)
	case needReimage:
		why := "from other files than these; put them back to resume"
		if earlier.broken {
			why = "but its first boot failed (`ingot logs " + n.hardware.Name + "` tells why)"
		}
		name := n.hardware.Name
		return false, c.leaveAlone(ctx, &n.hardware, fmt.Errorf("%s was installed, %s. To erase it and install it again, add %s", name, why, reimageFlag(name)))
	}
	return true, nil
}

// hasMadeCluster asks the machine too, which may have finished while Ingot was stopped.
func (o *operation) hasMadeCluster(ctx context.Context, f *fleet) bool {
	n := f.first()
	switch {
	case len(f.where((*node).installed)) > 1:
		return true
	case !n.installed():
		// A cluster whose Machine was deleted still has its data on that disk.
		return f.initialized()
	case n.firstBootIs(metav1.ConditionFalse):
		return false
	}
	return n.firstBootIs(metav1.ConditionTrue) || f.initialized() || o.findNode(ctx, n) == nil
}
