package workflows

import (
	"errors"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	infrav1 "github.com/ingot/ingot/api/infrastructure/v1beta1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
)

// The embedded store lets nobody write these annotations any more, so this test has another.
func TestInstallsThatAnEarlierReleaseNotedAreMoved(t *testing.T) {
	owner, node := &infrav1.TinkerbellMachine{ObjectMeta: meta("owner")}, &tinkv1.Hardware{ObjectMeta: meta("node")}
	owner.Labels = map[string]string{clusterv1.ClusterNameLabel: "red"}
	node.Labels = map[string]string{tinkv1.OwnerNameLabel: "owner", tinkv1.OwnerNamespaceLabel: "default"}
	node.Annotations = map[string]string{
		tinkv1.ProvisionedAnnotation: "true", "ingot/installs": "first/1 second/1", "ingot/erased-disk": "/dev/sda=" + oldDrive,
	}
	node.Spec.Disks = []tinkv1.Disk{{Device: "/dev/sda"}}
	scheme := runtime.NewScheme()
	must(t, errors.Join(tinkv1.AddToScheme(scheme), infrav1.AddToScheme(scheme)))
	store := fake.NewClientBuilder().WithScheme(scheme).WithObjects(owner, node).WithStatusSubresource(node).Build()

	must(t, (&Engine{client: store, live: store}).moveNotedInstalls(t.Context(), node))
	moved := &tinkv1.Hardware{}
	must(t, store.Get(t.Context(), client.ObjectKeyFromObject(node), moved))
	want := []tinkv1.Install{
		{ID: "first/1", Device: "/dev/sda", Drive: oldDrive, Finished: true},
		{ID: "second/1", Cluster: "red", Device: "/dev/sda", Drive: oldDrive, Finished: true},
	}
	if !slices.Equal(moved.Status.Installs, want) || len(moved.Annotations) != 1 {
		t.Errorf("got %+v and the annotations %v, want %+v and one annotation", moved.Status.Installs, moved.Annotations, want)
	}
}
