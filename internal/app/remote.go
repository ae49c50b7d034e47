package app

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/ingot/ingot/internal/app/stack"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/cluster/osimage"
	"github.com/ingot/ingot/internal/cluster/provider"
	"github.com/ingot/ingot/internal/image"
	"github.com/ingot/ingot/internal/store/state"
)

// refuseForeign leaves alone what a management cluster holds besides Ingot's clusters, such as itself.
func refuseForeign(f *fleet, at state.Location) error {
	if at.Remote() && f.cluster.UID != "" && !metav1.HasAnnotation(f.cluster.ObjectMeta, provider.ListedAnnotation) {
		return fmt.Errorf("%s has a Cluster %s that Ingot did not make, and leaves alone: use the tool that made it, or another name", at.Describe(), f.cluster.Name)
	}
	return nil
}

// refusePaused spares the user a wait for controllers that will do nothing. A Cluster that is restored arrives paused.
func refusePaused(f *fleet) error {
	if !ptr.Deref(f.cluster.Spec.Paused, false) {
		return nil
	}
	return fmt.Errorf("the Cluster %s is paused. Once all its objects are in the store, run this against `ingot serve`: "+
		`kubectl patch -n %s clusters.cluster.x-k8s.io %[1]s --type merge -p '{"spec":{"paused":false}}'`, f.cluster.Name, stack.Namespace)
}

// warnIfApplied tells what a GitOps tool does after a command has changed the objects that it keeps.
func warnIfApplied(f *fleet, harm string) finding.List {
	if !f.wasApplied() {
		return nil
	}
	return finding.List{finding.Place{}.Warning("the objects of "+f.cluster.Name+" were applied, and a GitOps tool that keeps them "+harm, "suspend that tool first, and change its repository too")}
}

// CheckLeader returns a line that tells who answers the machines of a management cluster.
func CheckLeader(ctx context.Context, at state.Location) (string, finding.List) {
	var host string
	store, err := state.Connect(at.Kubeconfig)
	if err == nil {
		host, err = stack.Leader(ctx, store, at)
	}
	if err != nil {
		return "", finding.List{finding.Place{}.Error(err.Error(), "")}
	}
	return "the `ingot serve` on " + host + " answers the machines", nil
}

// warnIfLeft is to be deferred, since Ctrl-C or an error ends only the command.
func (o *operation) warnIfLeft(err *error) {
	if *err != nil && o.stack.Attached() {
		o.progress.Say("warning: `ingot serve` goes on with what was ordered, and still erases the machines that are due. " +
			"To stop that, lower the group's count or delete the cluster")
	}
}

// readyImages learns all that the objects need of the groups' images, and sees to it that machines can get them.
func (o *operation) readyImages(ctx context.Context, groups []*group, f *fleet) error {
	if !o.at.Remote() {
		if err := o.prepareImages(ctx, groups, f); err != nil || !o.stack.Attached() {
			return err
		}
		return checkServiceReads(o.at.StateDir, groups)
	}
	return inspectImages(ctx, groups, o.stack.Images, o.progress.Say)
}

// inspectImages is for images that an Ingot elsewhere serves. It fetches only one whose first bytes do not tell enough.
func inspectImages(ctx context.Context, groups []*group, cache *image.Cache, say osimage.Say) (err error) {
	for i, g := range groups {
		if j := slices.IndexFunc(groups[:i], g.sharesImage); j >= 0 {
			g.ready = groups[j].ready
		} else if g.ready = g.image.Ready; !g.image.Known() && !g.hasOnlyItsTemplate() {
			if g.ready, err = g.image.Prepare(ctx, cache, say, nil); err != nil {
				return fmt.Errorf("looking into the image: %w", err)
			}
		}
	}
	for _, need := range localFiles(groups) {
		say("warning: an `ingot serve` without it in an --allow-files folder cannot read %s", need)
	}
	return nil
}

// localFiles names each file of this host that the installs read, with the way to do without it.
func localFiles(groups []*group) (needs []string) {
	for _, g := range groups {
		if filepath.IsAbs(g.ready.Source) {
			needs = append(needs, "this host's image "+g.ready.Source+": give osImageURL a URL")
		}
		if g.ready.Layer != "" {
			needs = append(needs, "this host's Kubernetes layer "+g.ready.Layer+": use an image from `ingot image build`, which has its own")
		}
	}
	slices.Sort(needs)
	return slices.Compact(needs)
}
