package capi

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/ingot/ingot/deploy"
)

// CRDs returns the definitions of Cluster API's kinds.
func CRDs() ([]*apiextensionsv1.CustomResourceDefinition, error) {
	crds, err := deploy.ClusterAPICRDs()
	for _, crd := range crds {
		// Controllers find the version of a provider's kind by this label.
		metav1.SetMetaDataLabel(&crd.ObjectMeta, clusterv1.GroupVersion.String(), clusterv1.GroupVersion.Version)
	}
	return crds, err
}
