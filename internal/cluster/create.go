package cluster

import (
	"context"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/image"
	"github.com/ingot/ingot/internal/provider"
	"github.com/ingot/ingot/internal/stack"
	"github.com/ingot/ingot/internal/timeline"
	"github.com/ingot/ingot/internal/ui"
)

// StateDir is where the cluster's state is kept, under the working folder.
func (p *Plan) StateDir() string { return filepath.Join(p.Cluster.Name, "state") }

// Kubeconfig is the file that Create writes last.
func (p *Plan) Kubeconfig() string {
	return filepath.Join(p.Cluster.Name, p.Cluster.Name+"-eks-a-cluster.kubeconfig")
}

// creation is one run of Create.
type creation struct {
	*Plan
	stack    *stack.Stack
	progress *ui.Progress
}

// Create makes the cluster, or takes up an earlier run, and returns once it is
// Ready. timeout limits the wait for the machine; zero means none.
func (p *Plan) Create(ctx context.Context, timeout time.Duration, progress *ui.Progress) error {
	options := stack.Options{
		StateDir: p.StateDir(), Host: p.Host, Network: p.Network.Network, HookImagesURL: p.Cluster.HookImagesURL,
		Machines: p.Machines, Progress: progress,
		MayNetboot: func(hardware *tinkv1.Hardware) bool {
			return provider.Claimed(hardware) && !provider.Installed(hardware)
		},
	}
	return stack.Run(ctx, options, func(ctx context.Context, s *stack.Stack) error {
		return (&creation{Plan: p, stack: s, progress: progress}).run(ctx, timeout)
	})
}

func (c *creation) run(ctx context.Context, timeout time.Duration) error {
	c.progress.Say("the state is in %s; to look inside: kubectl --kubeconfig %s get hardware,workflows,machines -A",
		c.StateDir(), filepath.Join(c.StateDir(), "kubeconfig"))
	if err := c.prepare(ctx); err != nil {
		return err
	}
	var ready atomic.Bool
	if err := c.stack.ServeMachines(ctx, ready.Load); err != nil {
		return err
	}
	chosen, err := c.awaitChoice(ctx)
	if err != nil {
		return err
	}
	c.stack.Tracker.Expect(chosen.standing())
	ready.Store(true)
	return c.awaitReady(ctx, chosen.hardware.Name, timeout)
}

// prepare readies the image and the store.
func (c *creation) prepare(ctx context.Context) error {
	n, err := c.readNode(ctx)
	switch {
	case err != nil:
		return err
	case c.imageFault != nil && n.installed():
		c.progress.Say("resuming the last run, which has no more need of the image")
		return nil
	case c.imageFault != nil:
		return c.imageFault
	}
	if err := c.prepareImage(ctx, n.workflow.Status.State == tinkv1.WorkflowStateRunning); err != nil {
		return err
	}
	return c.order(ctx)
}

// prepareImage packs the image while the machine powers on. It waits only if the
// Kubernetes version has to be read from the image, or an agent may be in the
// middle of fetching it.
func (c *creation) prepareImage(ctx context.Context, underWay bool) error {
	source := c.Cluster.ControlPlane.OSImageURL
	prepare := sync.OnceValues(func() (image.Packed, error) {
		var last atomic.Int64
		packed, err := c.stack.Images.Prepare(ctx, source, func(done, total int64) {
			if now := time.Now().Unix(); last.Swap(now) != now {
				c.progress.Record(timeline.Event{At: time.Now(), Kind: timeline.Progress, Detail: "preparing the image", Done: done, Total: total})
			}
		})
		if err != nil {
			return packed, fmt.Errorf("preparing the image: %w", err)
		}
		c.stack.Tracker.Record(timeline.Event{Detail: "the image is ready to be served"})
		return packed, nil
	})
	c.stack.Go(ctx, func() error {
		_, err := prepare()
		return err
	})
	knowsVersion := c.manifest.KubernetesVersion != ""
	if knowsVersion && !underWay {
		return nil
	}
	packed, err := prepare()
	if err != nil || knowsVersion {
		return err
	}
	c.progress.Say("Ingot did not build this image: unless it holds the control plane's container images under kubeadm's own names, " +
		"which those built for EKS Anywhere do not, the node needs the internet to pull them")
	c.manifest.KubernetesVersion, err = versionInside(c.stack.Images, packed, c.Cluster)
	return err
}
