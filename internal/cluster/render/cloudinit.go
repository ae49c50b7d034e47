package render

import (
	corev1 "k8s.io/api/core/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/ingot/ingot/internal/cluster/nodesettings"
	"github.com/ingot/ingot/internal/input/clusterfile"
)

// cloudInitSystem is Debian, Ubuntu or Red Hat.
type cloudInitSystem struct{}

func (cloudInitSystem) addServices(spec *bootstrapv1.KubeadmConfigSpec, file *clusterfile.Cluster, controlPlane bool) error {
	nodesettings.AddService(spec, file, controlPlane)
	return nil
}

func (cloudInitSystem) holdEndpoint(spec *bootstrapv1.KubeadmConfigSpec, file *clusterfile.Cluster) error {
	nodesettings.EndpointOnLoopback(spec, file.ControlPlane.Endpoint)
	return nil
}

func (cloudInitSystem) adapt(*bootstrapv1.KubeadmConfigSpec, *clusterfile.Cluster, clusterfile.NodeGroup) ([]*corev1.Secret, error) {
	return nil, nil
}

func (cloudInitSystem) prepareJoin(spec *bootstrapv1.KubeadmConfigSpec) {
	nodesettings.JoinPatiently(spec)
}
