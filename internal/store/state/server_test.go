package state

import (
	"context"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	anywherev1 "github.com/ingot/ingot/api/anywhere/v1alpha1"
	"github.com/ingot/ingot/internal/store/apiserver/apiservertest"
)

func TestALeaderIsKnownByItsRenewalsWhateverItsClockSays(t *testing.T) {
	scheme, err := Scheme()
	if err != nil {
		t.Fatal(err)
	}
	store, err := client.New(apiservertest.Start(t), client.Options{Scheme: scheme})
	if err != nil {
		t.Fatal(err)
	}
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: anywherev1.SystemNamespace, Name: "ingot"}, Spec: coordinationv1.LeaseSpec{
		HolderIdentity: new("east_1"), LeaseDurationSeconds: new(int32(15)), RenewTime: new(metav1.NewMicroTime(time.Now().Add(-time.Hour))),
	}}
	if err := store.Create(t.Context(), lease); err != nil {
		t.Fatal(err)
	}
	at := Location{Kubeconfig: "hub"}
	if host, err := Leader(t.Context(), store, at); err == nil || !strings.Contains(err.Error(), "no `ingot serve` holds") {
		t.Errorf("a dead holder gave %q, %v", host, err)
	}
	go wait.UntilWithContext(t.Context(), func(ctx context.Context) {
		lease.Spec.RenewTime.Time = lease.Spec.RenewTime.Add(time.Second)
		_ = store.Update(ctx, lease) // It fails once the test is over.
	}, 100*time.Millisecond)
	if host, err := Leader(t.Context(), store, at); host != "east" || err != nil {
		t.Errorf("got %q, %v, want east", host, err)
	}
}
