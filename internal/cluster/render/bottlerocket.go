package render

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/ingot/ingot/internal/cluster/bottlerocket"
	"github.com/ingot/ingot/internal/input/clusterfile"
)

// bottlerocketSystem has no shell, and so none of the built-in services.
type bottlerocketSystem struct{}

func (bottlerocketSystem) addServices(_ *bootstrapv1.KubeadmConfigSpec, file *clusterfile.Cluster, _ bool) error {
	if file.LocalStorage {
		return fmt.Errorf("%s needs a service on each node, and the image is Bottlerocket, which takes none: delete the field", LocalStorageSetting)
	}
	return nil
}

func (bottlerocketSystem) holdEndpoint(spec *bootstrapv1.KubeadmConfigSpec, file *clusterfile.Cluster) error {
	return addKubeVIP(spec, file)
}

func (bottlerocketSystem) adapt(spec *bootstrapv1.KubeadmConfigSpec, file *clusterfile.Cluster, g clusterfile.NodeGroup) ([]*corev1.Secret, error) {
	return bottlerocket.Adapt(spec, file, g, file.Choices.Bottlerocket)
}

// A container of EKS Anywhere's runs kubeadm.
func (bottlerocketSystem) prepareJoin(*bootstrapv1.KubeadmConfigSpec) {}
