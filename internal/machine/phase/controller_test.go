package phase

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	infrav1 "github.com/ingot/ingot/api/infrastructure/v1beta1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/deploy"
	"github.com/ingot/ingot/internal/machine/timeline"
	"github.com/ingot/ingot/internal/store/apiserver/apiservertest"
)

// site is a store with one machine, and the controller. The test plays the engine and the provider.
type site struct {
	*testing.T
	store    client.Client
	hardware *tinkv1.Hardware
	tracker  *timeline.Tracker

	mu   sync.Mutex
	told []string
}

func (s *site) ok(errs ...error) {
	s.Helper()
	if err := errors.Join(errs...); err != nil {
		s.Fatal(err)
	}
}

func (s *site) Record(event timeline.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.told = append(s.told, fmt.Sprintf("%s %s: %s", event.Stage, event.Kind, event.Detail))
}

// expect waits for the phase, and for just these events since the last call.
func (s *site) expect(phase tinkv1.Phase, events ...string) {
	s.Helper()
	var told []string
	err := wait.PollUntilContextTimeout(s.Context(), 20*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		s.mu.Lock()
		told, s.told = append(told, s.told...), nil
		s.mu.Unlock()
		err := s.store.Get(ctx, client.ObjectKeyFromObject(s.hardware), s.hardware)
		return s.hardware.Status.Phase == phase && len(told) >= len(events), err
	})
	if err != nil || !slices.Equal(told, events) {
		s.Fatalf("got %s after %q, %v; want %s after %q", s.hardware.Status.Phase, told, err, phase, events)
	}
}

// open stores a Workflow with its status.
func (s *site) open(w *tinkv1.Workflow) *tinkv1.Workflow {
	status := w.Status
	w.UID = ""
	s.ok(s.store.Create(s.Context(), w))
	w.Status = status
	s.move(w, status.State)
	return w
}

func (s *site) move(w *tinkv1.Workflow, state tinkv1.WorkflowState, changes ...func(*tinkv1.Workflow)) {
	w.Status.State = state
	s.ok(s.store.Status().Update(s.Context(), changed(w, changes)))
}

func (s *site) change(edit func(*tinkv1.Hardware)) {
	before := s.hardware.DeepCopy()
	edit(s.hardware)
	s.ok(s.store.Patch(s.Context(), s.hardware, client.MergeFrom(before)))
}

func TestTheControllerFollowsAMachineThroughItsLife(t *testing.T) {
	log.SetLogger(logr.Discard())
	s, ctx, scheme := &site{T: t, hardware: machine("")}, t.Context(), runtime.NewScheme()
	crds, err := deploy.CRDs()
	upstream, upstreamErr := deploy.ClusterAPICRDs()
	s.ok(err, upstreamErr, tinkv1.AddToScheme(scheme), infrav1.AddToScheme(scheme), clusterv1.AddToScheme(scheme))
	server := apiservertest.Start(t, append(crds, upstream...)...)
	s.store, err = client.New(server, client.Options{Scheme: scheme})
	s.ok(err)
	start := func() (stop func()) {
		mgr, err := manager.New(server, manager.Options{
			Scheme: scheme, Metrics: metrics.Options{BindAddress: "0"}, Controller: config.Controller{SkipNameValidation: new(true)},
		})
		s.ok(err)
		tracker := timeline.NewTracker(nil)
		s.ok(Setup(mgr, tracker))
		s.tracker = tracker
		running, cancel := context.WithCancel(ctx)
		var parts sync.WaitGroup
		parts.Go(func() { tracker.Run(running, s) })
		parts.Go(func() { _ = mgr.Start(running) }) // A manager that fails meets no expectation.
		t.Cleanup(parts.Wait)
		return func() {
			cancel()
			parts.Wait()
		}
	}
	s.hardware.UID = ""
	s.ok(s.store.Create(ctx, s.hardware))
	stop := start()
	const (
		erases  = "; its disk /dev/sda will be erased"
		powerOn = "power offered: power on m (" + mac + ") now, or restart it, and have it boot from the network" + erases
		deleted = "action idle: its workflow has been deleted"
	)

	t.Log("A user's Workflow is announced once in each process, and so is its end.")
	w := s.open(workflow(pending))
	s.expect(tinkv1.PhaseInstalling, powerOn)
	stop()
	stop = start()
	s.expect(tinkv1.PhaseInstalling, powerOn)
	s.move(w, running)
	s.ok(ChangeStatus(ctx, s.store, s.hardware, func(status *tinkv1.HardwareStatus) {
		status.Installs = []tinkv1.Install{{ID: string(w.UID) + "/1", Finished: true}}
	}))
	s.move(w, succeeded)
	s.expect(tinkv1.PhaseInstalled, "ready reached: the workflow w has succeeded")
	stop()
	stop = start()
	s.ok(s.store.Delete(ctx, w))

	t.Log("One that names only a MAC is found too, and nothing is expected once it is held or gone.")
	w = s.open(workflow(pending, func(w *tinkv1.Workflow) { w.Spec.HardwareRef = "" }))
	s.expect(tinkv1.PhaseInstalling, powerOn)
	s.move(w, "", has(tinkv1.Waiting, metav1.ConditionTrue))
	s.expect(tinkv1.PhaseInstalled, "action idle: the workflow w is held", "power warning: because")
	s.ok(s.store.Delete(ctx, w))
	s.expect(tinkv1.PhaseInstalled, deleted)
	if stall, waits := s.tracker.Diagnosis("default/m"); waits {
		t.Errorf("with no Workflow, the diagnosis is %+v", stall)
	}

	t.Log("A wipe's end is told even if its order goes at once.")
	w = s.open(workflow(tinkv1.WorkflowStatePreparing, runs("wipe-disk"), func(w *tinkv1.Workflow) {
		w.Name, w.Spec.BootOptions.BootMode = WipeOrder(s.hardware).Name, tinkv1.BootModeNetboot
	}))
	s.expect(tinkv1.PhaseWiping, "power offered: its BMC starts m ("+mac+") from the network"+erases)
	s.ok(ChangeStatus(ctx, s.store, s.hardware, func(status *tinkv1.HardwareStatus) { status.Installs = nil }))
	s.move(w, succeeded)
	s.ok(s.store.Delete(ctx, w))
	s.expect(tinkv1.PhaseAvailable, "power reached: erased, and free for another use")

	t.Log("A cluster's machine is expected until it is a node, though its OS never calls.")
	infrastructure := clusterv1.ContractVersionedObjectReference{APIGroup: infrav1.GroupVersion.Group, Kind: "TinkerbellMachine", Name: "owner"}
	node := &clusterv1.Machine{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "node"},
		Spec: clusterv1.MachineSpec{
			ClusterName: "edge", InfrastructureRef: infrastructure, Bootstrap: clusterv1.Bootstrap{DataSecretName: new("data")},
		},
	}
	s.ok(s.store.Create(ctx, node))
	owner := &infrav1.TinkerbellMachine{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "owner"}}
	owner.Spec.HardwareName = "m"
	s.ok(controllerutil.SetControllerReference(node, owner, scheme), s.store.Create(ctx, owner))
	s.change(claimed)
	s.expect(tinkv1.PhaseClaimed)
	w = s.open(workflow(pending, func(w *tinkv1.Workflow) { s.ok(controllerutil.SetControllerReference(owner, w, scheme)) }))
	s.expect(tinkv1.PhaseInstalling, powerOn)
	s.move(w, succeeded)
	s.change(provisioned)
	s.expect(tinkv1.PhaseInstalled)
	stop()
	start()
	s.expect(tinkv1.PhaseInstalled, "reboot reached: already installed; waiting for its OS")
	node.Status.NodeRef.Name = "m"
	s.ok(s.store.Status().Update(ctx, node))
	s.expect(tinkv1.PhaseNode)
	if stall, waits := s.tracker.Diagnosis("default/m"); waits {
		t.Errorf("of a node, the diagnosis is %+v", stall)
	}
}
