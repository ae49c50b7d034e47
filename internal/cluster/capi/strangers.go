package capi

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/controllers/clustercache"
	"sigs.k8s.io/cluster-api/controllers/noderefutil"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// knownMembersOnly keeps the control plane's controller away from a cluster that has a working control plane node which the
// store does not know, as an old copy of the state does not. That controller would remove the node from etcd.
type knownMembersOnly struct {
	clustercache.ClusterCache
	store client.Reader
}

// GetRESTConfig is that controller's only way to etcd.
func (k knownMembersOnly) GetRESTConfig(ctx context.Context, cluster client.ObjectKey) (*rest.Config, error) {
	workload, err := k.GetUncachedClient(ctx, cluster)
	if err != nil {
		return nil, err
	}
	if err := checkMembers(ctx, k.store, workload, cluster); err != nil {
		return nil, err
	}
	return k.ClusterCache.GetRESTConfig(ctx, cluster)
}

func checkMembers(ctx context.Context, store, workload client.Reader, cluster client.ObjectKey) error {
	var nodes corev1.NodeList
	var machines clusterv1.MachineList
	err := errors.Join(
		workload.List(ctx, &nodes, client.HasLabels{"node-role.kubernetes.io/control-plane"}),
		store.List(ctx, &machines, client.InNamespace(cluster.Namespace),
			client.MatchingLabels{clusterv1.ClusterNameLabel: cluster.Name}, client.HasLabels{clusterv1.MachineControlPlaneLabel}),
	)
	if err != nil {
		return err
	}
	for _, node := range nodes.Items {
		// A Machine that has no node yet may be this one's, and the controller removes nothing until it knows.
		mayOwn := func(m clusterv1.Machine) bool {
			return !m.Status.NodeRef.IsDefined() || m.Status.NodeRef.Name == node.Name
		}
		if noderefutil.IsNodeReady(&node) && len(machines.Items) > 0 && !slices.ContainsFunc(machines.Items, mayOwn) {
			return fmt.Errorf("the control plane has the node %s, which this state does not know: if that is an old copy, use the newer one", node.Name)
		}
	}
	return nil
}
