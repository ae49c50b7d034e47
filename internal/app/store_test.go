package app

import (
	"errors"
	"io"
	"testing"
	"time"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/app/ui"
	"github.com/ingot/ingot/internal/cluster"
	"github.com/ingot/ingot/internal/machine/phase"
	"github.com/ingot/ingot/internal/store/apiserver"
	"github.com/ingot/ingot/internal/store/inventory"
	"github.com/ingot/ingot/internal/store/state"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func TestAWipeIsWithdrawnUnlessItHasBegun(t *testing.T) {
	o, ctx := newSession(t), t.Context()
	store := o.store
	for name, state := range map[string]tinkv1.WorkflowState{"w-1": tinkv1.WorkflowStatePending, "w-2": tinkv1.WorkflowStateRunning} {
		machine, order := inventory.RowObject(rowNamed(t, name)), &tinkv1.Workflow{}
		must(t, store.Create(ctx, machine))
		must(t, o.orderWipe(ctx, newHolding(machine, []tinkv1.Install{{}}), false))
		must(t, store.Get(ctx, phase.WipeOrder(machine), order))
		order.Status.State = state
		must(t, store.Status().Update(ctx, order), o.withdrawWipe(ctx, machine, keepRunning), store.Get(ctx, cluster.Key(name), machine))

		stands := !apierrors.IsNotFound(store.Get(ctx, phase.WipeOrder(machine), order))
		netboots, want := *machine.Spec.Interfaces[0].Netboot.AllowPXE, state == tinkv1.WorkflowStateRunning
		if stands != want || netboots != want {
			t.Errorf("at %s the order stands: %t, and the machine may netboot: %t; want both %t", state, stands, netboots, want)
		}
	}
}

// newSession works on a real store, in which no controller runs.
func newSession(t *testing.T) *session {
	server, release, err := state.Start(t.Context(), apiserver.Options{Dir: t.TempDir(), Log: zap.NewNop()})
	scheme, schemeErr := state.Scheme()
	must(t, err, schemeErr)
	t.Cleanup(func() { must(t, release()) })
	store, err := client.New(server.RESTConfig(), client.Options{Scheme: scheme})
	must(t, err)
	return &session{store: store, progress: ui.NewProgress(io.Discard, time.Now())}
}
