package capi

import (
	"embed"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/ingot/ingot/internal/crdfile"
)

// Only v1beta2 is served, so no conversion webhook is needed. Descriptions are
// left out, and so are the kinds that no controller here acts on: both cost memory.
//go:generate go tool controller-gen crd:maxDescLen=0 paths=sigs.k8s.io/cluster-api/api/core/v1beta2 paths=sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2 paths=sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2 output:crd:dir=crds
//go:generate rm crds/cluster.x-k8s.io_clusterclasses.yaml crds/cluster.x-k8s.io_machinepools.yaml crds/controlplane.cluster.x-k8s.io_kubeadmcontrolplanetemplates.yaml

//go:embed crds/*.yaml
var manifests embed.FS

// CRDs returns the definitions of Cluster API's kinds.
func CRDs() ([]*apiextensionsv1.CustomResourceDefinition, error) {
	crds, err := crdfile.ReadAll(manifests)
	for _, crd := range crds {
		// Controllers find the version of a provider's kind by this label.
		metav1.SetMetaDataLabel(&crd.ObjectMeta, clusterv1.GroupVersion.String(), clusterv1.GroupVersion.Version)
	}
	return crds, err
}
