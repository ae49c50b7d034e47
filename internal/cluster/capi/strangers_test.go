package capi

import (
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
)

func TestAnOldCopyOfTheStateNeverReachesEtcd(t *testing.T) {
	scheme := runtime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(scheme), clusterv1.AddToScheme(scheme)); err != nil {
		t.Fatal(err)
	}
	for name, test := range map[string]struct {
		machines  []string
		second    corev1.ConditionStatus
		isRefused bool
	}{
		"both are known":              {[]string{"a", "b"}, corev1.ConditionTrue, false},
		"one is unknown":              {[]string{"a"}, corev1.ConditionTrue, true},
		"one is still being taken up": {[]string{"a", ""}, corev1.ConditionTrue, false},
		"one is left from a backup":   {[]string{"a"}, corev1.ConditionUnknown, false},
	} {
		objects := fake.NewClientBuilder().WithScheme(scheme)
		for node, ready := range map[string]corev1.ConditionStatus{"a": corev1.ConditionTrue, "b": test.second} {
			objects.WithObjects(&corev1.Node{
				ObjectMeta: metav1.ObjectMeta{Name: node, Labels: map[string]string{"node-role.kubernetes.io/control-plane": ""}},
				Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready}}},
			})
		}
		for _, node := range test.machines {
			labels := map[string]string{clusterv1.ClusterNameLabel: "edge", clusterv1.MachineControlPlaneLabel: ""}
			machine := &clusterv1.Machine{ObjectMeta: metav1.ObjectMeta{Namespace: "site", Name: "of-" + node + "x", Labels: labels}}
			machine.Status.NodeRef.Name = node
			objects.WithObjects(machine)
		}
		both := objects.Build()
		if err := checkMembers(t.Context(), both, both, client.ObjectKey{Namespace: "site", Name: "edge"}); (err != nil) != test.isRefused {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
