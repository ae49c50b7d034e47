package app

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/ingot/ingot/api/infrastructure/v1beta1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/app/stack"
	"github.com/ingot/ingot/internal/app/ui"
	"github.com/ingot/ingot/internal/machine/phase"
	"github.com/ingot/ingot/internal/machine/timeline"
	"github.com/ingot/ingot/internal/store/state"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: stack.Namespace, Name: name}
}

// newOperation works on a real store, in which no controller runs.
func newOperation(t *testing.T) *operation {
	dir := t.TempDir()
	must(t, os.Mkdir(filepath.Join(dir, "etcd"), 0o700))
	store, release, err := state.Open(t.Context(), dir)
	must(t, err)
	t.Cleanup(func() { must(t, release()) })
	return &operation{
		name: "edge", at: state.Location{StateDir: dir}, progress: ui.NewProgress(io.Discard, time.Now()),
		stack: &stack.Stack{Client: store, Tracker: timeline.NewTracker(nil)},
	}
}

// storeNode leaves a machine claimed, with its install ordered or done.
func (o *operation) storeNode(t *testing.T, name string, installed bool) *node {
	n := &node{
		machine:  infrav1.TinkerbellMachine{ObjectMeta: named("owner-" + name)},
		hardware: *stack.RowObject(*planFor(t, nil).row(name)),
		workflow: tinkv1.Workflow{ObjectMeta: named("owner-" + name), Spec: tinkv1.WorkflowSpec{Disabled: new(!installed)}},
	}
	n.hardware.Labels[tinkv1.OwnerNameLabel] = n.machine.Name
	if installed {
		n.hardware.Annotations[tinkv1.ProvisionedAnnotation] = "true"
	}
	for _, object := range []client.Object{&n.machine, &n.hardware, &n.workflow} {
		must(t, o.stack.Client.Create(t.Context(), object))
	}
	return n
}

func TestAWipeIsWithdrawnUnlessItHasBegun(t *testing.T) {
	o, ctx := newOperation(t), t.Context()
	store := o.stack.Client
	for name, state := range map[string]tinkv1.WorkflowState{"w-1": tinkv1.WorkflowStatePending, "w-2": tinkv1.WorkflowStateRunning} {
		machine, order := stack.RowObject(*planFor(t, nil).row(name)), &tinkv1.Workflow{}
		must(t, store.Create(ctx, machine))
		must(t, o.orderWipe(ctx, newHolding(machine, []tinkv1.Install{{}}), false))
		must(t, store.Get(ctx, phase.WipeOrder(machine), order))
		order.Status.State = state
		must(t, store.Status().Update(ctx, order), o.withdrawWipe(ctx, machine, keepRunning), store.Get(ctx, key(name), machine))

		stands := !apierrors.IsNotFound(store.Get(ctx, phase.WipeOrder(machine), order))
		netboots, want := *machine.Spec.Interfaces[0].Netboot.AllowPXE, state == tinkv1.WorkflowStateRunning
		if stands != want || netboots != want {
			t.Errorf("at %s the order stands: %t, and the machine may netboot: %t; want both %t", state, stands, netboots, want)
		}
	}
}

func TestAReadThatIsCutShortGivesNoCluster(t *testing.T) {
	o := newOperation(t)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, kubeconfig := range []string{"", "management"} {
		o.at.Kubeconfig = kubeconfig
		if f, err := o.readFleet(ctx); f != nil || !errors.Is(err, context.Canceled) {
			t.Errorf("with the kubeconfig %q: got %v and %v, want only the cancellation", kubeconfig, f, err)
		}
	}
}

// The store stands in for the new cluster too.
func TestAnExpiredJoinTokenIsPutBack(t *testing.T) {
	o, ctx := newOperation(t), t.Context()
	store := o.stack.Client
	kubeconfig, err := os.ReadFile(filepath.Join(o.at.StateDir, "kubeconfig"))
	config, n := &bootstrapv1.KubeadmConfig{ObjectMeta: named("config")}, &node{}
	config.Spec.JoinConfiguration.Discovery.BootstrapToken.Token = "abcdef.0123456789abcdef"
	n.owner.Spec.Bootstrap.ConfigRef = clusterv1.ContractVersionedObjectReference{Name: config.Name}
	must(t, err, o.restoreToken(ctx, n), // It has no config yet.
		client.IgnoreAlreadyExists(store.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: metav1.NamespaceSystem}})),
		store.Create(ctx, &corev1.Secret{ObjectMeta: named("edge-kubeconfig"), Data: map[string][]byte{"value": kubeconfig}}),
		store.Create(ctx, config), o.restoreToken(ctx, n), o.restoreToken(ctx, n))

	var token corev1.Secret
	must(t, store.Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: "bootstrap-token-abcdef"}, &token))
	for name, want := range map[string]string{
		"token-id": "abcdef", "token-secret": "0123456789abcdef", "usage-bootstrap-signing": "true", "usage-bootstrap-authentication": "true",
		"auth-extra-groups": "system:bootstrappers:kubeadm:default-node-token",
	} {
		if got := string(token.Data[name]); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
	expiry, err := time.Parse(time.RFC3339, string(token.Data["expiration"]))
	if left := time.Until(expiry); err != nil || left <= 0 || left > time.Hour || token.Type != corev1.SecretTypeBootstrapToken {
		t.Errorf("got a Secret of type %s with %s left, %v; want a short-lived token", token.Type, left, err)
	}
}

func TestAnotherClustersObjectIsNotTakenUp(t *testing.T) {
	o, ctx := newOperation(t), t.Context()
	secretOf := func(cluster, password string) []client.Object {
		secret := &corev1.Secret{ObjectMeta: named("a-b-c"), Data: map[string][]byte{"password": []byte(password)}}
		secret.Labels = map[string]string{clusterv1.ClusterNameLabel: cluster}
		return []client.Object{secret}
	}
	must(t, o.store(ctx, secretOf("a", "old")), o.store(ctx, secretOf("a", "new")))
	var stored corev1.Secret
	err := o.store(ctx, secretOf("a-b", "other"))
	if must(t, o.stack.Client.Get(ctx, key("a-b-c"), &stored)); err == nil || string(stored.Data["password"]) != "new" {
		t.Errorf("got %v and the password %q, want an error and the first cluster's new one", err, stored.Data["password"])
	}
}
