// Package v1alpha1 holds the kinds of EKS Anywhere's cluster file. Their specs are stored as they
// come, so that the reader of the file judges them, and its findings show in the Cluster's status.
//
// +kubebuilder:object:generate=true
// +groupName=anywhere.eks.amazonaws.com
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the API group and version of this package's kinds.
var GroupVersion = schema.GroupVersion{Group: "anywhere.eks.amazonaws.com", Version: "v1alpha1"}

// SystemNamespace holds a cluster's Hardware, Secrets and Cluster API objects, wherever its Cluster is.
const SystemNamespace = "eksa-system"

// AddToScheme registers this package's kinds.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&Cluster{}, &ClusterList{},
		&TinkerbellDatacenterConfig{}, &TinkerbellDatacenterConfigList{},
		&TinkerbellMachineConfig{}, &TinkerbellMachineConfigList{},
		&TinkerbellTemplateConfig{}, &TinkerbellTemplateConfigList{},
		&OIDCConfig{}, &OIDCConfigList{},
	)
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
