// Package hardwarecheck gives stored Hardware the checks that a row of hardware.csv gets, and shows their findings in its status.
package hardwarecheck

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	bmcv1 "github.com/ingot/ingot/api/bmc/v1alpha1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/machine/phase"
	"github.com/ingot/ingot/internal/machine/timeline"
	"github.com/ingot/ingot/internal/netboot/boots"
	"github.com/ingot/ingot/internal/netboot/reservation"
)

const (
	// A round checks all Hardware at once. It waits for more changes first, and the longer the more machines
	// there are, so that a flood of changes keeps it to a small and constant share of the processor.
	leastPause      = 200 * time.Millisecond
	pausePerMachine = 200 * time.Microsecond
	// maxMessage is well within what the store takes in a condition.
	maxMessage = 4096
)

type checker struct {
	client client.Client
	mode   boots.Mode
	events timeline.Recorder
	// machines is how many the last round checked.
	machines atomic.Int64
	// told has what the timeline has heard of each faulty machine.
	told map[types.UID]string
}

// Setup adds the controller to mgr, whose scheme needs Hardware and the BMC kinds. The mode decides whether a machine needs an address.
func Setup(mgr manager.Manager, mode boots.Mode, events timeline.Recorder) error {
	c := &checker{client: mgr.GetClient(), mode: mode, events: events}
	type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]
	planRound := func(q queue) { q.AddAfter(reconcile.Request{}, c.pause()) }
	changes := handler.Funcs{
		CreateFunc: func(_ context.Context, _ event.CreateEvent, q queue) { planRound(q) },
		DeleteFunc: func(_ context.Context, _ event.DeleteEvent, q queue) { planRound(q) },
		UpdateFunc: func(_ context.Context, update event.UpdateEvent, q queue) {
			if needsCheck(update.ObjectOld, update.ObjectNew) {
				planRound(q)
			}
		},
	}
	return builder.ControllerManagedBy(mgr).Named("hardwarecheck").
		Watches(&tinkv1.Hardware{}, changes).
		Watches(&bmcv1.Machine{}, changes).
		Complete(c)
}

// needsCheck includes a change of the findings, since the round before may have seen the status as it was before that.
func needsCheck(before, after client.Object) bool {
	if before.GetGeneration() != after.GetGeneration() || before.GetUID() != after.GetUID() {
		return true
	}
	hardware, isHardware := after.(*tinkv1.Hardware)
	return isHardware && shownFindings(hardware) != shownFindings(before.(*tinkv1.Hardware))
}

func shownFindings(hardware *tinkv1.Hardware) string {
	if valid := meta.FindStatusCondition(hardware.Status.Conditions, tinkv1.HardwareValid); valid != nil {
		return valid.Message
	}
	return ""
}

func (c *checker) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	var all tinkv1.HardwareList
	var bmcs bmcv1.MachineList
	err := errors.Join(c.client.List(ctx, &all, client.UnsafeDisableDeepCopy), c.client.List(ctx, &bmcs, client.UnsafeDisableDeepCopy))
	if err != nil {
		return reconcile.Result{}, err
	}
	c.machines.Store(int64(len(all.Items)))
	var firstErr error
	told := map[types.UID]string{}
	for _, m := range check(all.Items, bmcs.Items, c.mode) {
		message := describe(m.findings)
		// The command that read a row has shown its warnings already.
		if m.findings.HasErrors() || message != "" && m.Spec.RowDigest == "" {
			told[m.UID] = message
		}
		if told[m.UID] != "" && message != c.told[m.UID] {
			c.events.Record(phase.EventOf(m.Hardware, timeline.DHCP, timeline.Warning, "in its Hardware, "+message))
		}
		firstErr = cmp.Or(firstErr, client.IgnoreNotFound(c.show(ctx, m, message)))
	}
	c.told = told
	if firstErr != nil {
		// A retry without the pause would spin while the cache is behind.
		log.FromContext(ctx).Info("a Hardware's findings will be stored later", "reason", firstErr.Error())
		return reconcile.Result{RequeueAfter: c.pause()}, nil
	}
	return reconcile.Result{}, nil
}

func (c *checker) pause() time.Duration {
	return leastPause + time.Duration(c.machines.Load())*pausePerMachine
}

// check returns the machines by name, so that a finding names the same other machine in every round.
func check(all []tinkv1.Hardware, bmcs []bmcv1.Machine, mode boots.Mode) []*machine {
	machines := make([]*machine, len(all))
	for i := range all {
		machines[i] = checkAlone(&all[i], mode)
	}
	slices.SortFunc(machines, func(a, b *machine) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	checkTogether(machines, bmcs)
	return machines
}

// describe puts the errors first, where no limit cuts them off.
func describe(findings finding.List) string {
	slices.SortStableFunc(findings, func(a, b finding.Finding) int { return cmp.Compare(a.Severity, b.Severity) })
	lines := make([]string, len(findings))
	for i, f := range findings {
		lines[i] = reservation.Describe(f)
	}
	return fmt.Sprintf("%.*s", maxMessage, strings.Join(lines, "; "))
}

func (c *checker) show(ctx context.Context, m *machine, message string) error {
	isError := m.findings.HasErrors()
	if message == shownFindings(m.Hardware) && isError == (m.Status.State == tinkv1.HardwareError) {
		return nil
	}
	return phase.ChangeStatus(ctx, c.client, m.DeepCopy(), func(status *tinkv1.HardwareStatus) {
		valid := metav1.Condition{Type: tinkv1.HardwareValid, Status: metav1.ConditionTrue, Reason: "Warnings", Message: message}
		status.State = ""
		if isError {
			status.State, valid.Status, valid.Reason = tinkv1.HardwareError, metav1.ConditionFalse, "Errors"
		}
		if message == "" {
			meta.RemoveStatusCondition(&status.Conditions, tinkv1.HardwareValid)
		} else {
			meta.SetStatusCondition(&status.Conditions, valid)
		}
	})
}
