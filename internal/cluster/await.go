package cluster

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/ingot/ingot/internal/provider"
	"github.com/ingot/ingot/internal/stack"
	"github.com/ingot/ingot/internal/timeline"
	"github.com/ingot/ingot/internal/ui"
)

const (
	controllerPoll = 100 * time.Millisecond
	machinePoll    = 500 * time.Millisecond
	// controllerPatience is for steps that involve no machine, and take seconds.
	controllerPatience = 3 * time.Minute
)

// awaitControllers waits for the controllers to do what task says.
func (c *creation) awaitControllers(ctx context.Context, task string, done wait.ConditionWithContextFunc) error {
	err := wait.PollUntilContextTimeout(ctx, controllerPoll, controllerPatience, true, done)
	if !wait.Interrupted(err) || ctx.Err() != nil {
		return err
	}
	why := ""
	if n, err := c.readNode(ctx); err == nil {
		if ready := meta.FindStatusCondition(n.machine.Status.Conditions, clusterv1.ReadyCondition); ready != nil {
			why = fmt.Sprintf(" (%s %s)", ready.Reason, ready.Message)
		}
	}
	return fmt.Errorf("the controllers did not %s within %s%s; their log is %s", task, controllerPatience, why, filepath.Join(c.StateDir(), stack.LogFile))
}

// awaitChoice returns once a machine is claimed, and would be installed if it booted.
func (c *creation) awaitChoice(ctx context.Context) (n *node, err error) {
	err = c.awaitControllers(ctx, "choose a machine", func(ctx context.Context) (bool, error) {
		n, err = c.readNode(ctx)
		return err == nil && (n.installed() || n.workflow.Status.State != ""), err
	})
	return n, err
}

// awaitReady ends at once on a failure that waiting cannot mend.
func (c *creation) awaitReady(ctx context.Context, machine string, timeout time.Duration) error {
	waiting := ctx
	if timeout > 0 {
		var cancel context.CancelFunc
		waiting, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	finish := &finish{creation: c}
	err := wait.PollUntilContextCancel(waiting, machinePoll, true, func(ctx context.Context) (bool, error) {
		n, err := c.readNode(ctx)
		if err == nil {
			err = c.failure(n)
		}
		if err != nil || !n.installed() {
			return false, err
		}
		return finish.try(ctx, n)
	})
	if err == nil || ctx.Err() != nil || !errors.Is(waiting.Err(), context.DeadlineExceeded) {
		return err
	}
	diagnosis, _ := c.stack.Tracker.Diagnosis(machine)
	return fmt.Errorf("no cluster after %s. This is where it stopped:\n%s\nRun the same command again to go on waiting", timeout, ui.Describe(diagnosis))
}

// failure puts a stored failure on the timeline, where the engine has mostly
// put it already, and returns what to do about it.
func (c *creation) failure(n *node) error {
	switch name := n.hardware.Name; {
	case n.installFailed():
		c.stack.Tracker.Record(n.event(timeline.Action, timeline.Failed, provider.FailureOf(&n.workflow)))
		return fmt.Errorf("%s could not be installed. Mend the cause above and run the same command again; `ingot logs %s` has the machine's output", name, name)
	case n.firstBootIs(metav1.ConditionFalse):
		c.stack.Tracker.Record(n.event(timeline.Kubeadm, timeline.Failed, n.firstBoot().Message))
		return fmt.Errorf("the first boot of %s failed; `ingot logs %s` has all its output. Mend the cause above and run the same command with --reimage", name, name)
	}
	return nil
}
