// Package deploy holds the manifests that teach an API server Ingot's kinds, and
// those that run Ingot in a cluster.
package deploy

import (
	"embed"
	"fmt"
	"io/fs"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/yaml"
)

//go:generate go tool controller-gen object paths=../api/...
//go:generate go tool controller-gen crd paths=../api/... output:crd:dir=crds

// Cluster API's descriptions are left out, and so are the kinds that none of the built-in controllers
// acts on: both cost memory. Its v1beta1 is kept apart, since only the embedded store can convert it.
//go:generate go tool controller-gen crd:maxDescLen=0 paths=sigs.k8s.io/cluster-api/api/core/v1beta2 paths=sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2 paths=sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2 output:crd:dir=standalone/crds
//go:generate rm standalone/crds/cluster.x-k8s.io_clusterclasses.yaml standalone/crds/cluster.x-k8s.io_machinepools.yaml standalone/crds/controlplane.cluster.x-k8s.io_kubeadmcontrolplanetemplates.yaml
//go:generate go tool controller-gen crd:maxDescLen=0 paths=sigs.k8s.io/cluster-api/api/core/v1beta1 paths=sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta1 paths=sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta1 output:crd:dir=v1beta1
//go:generate rm v1beta1/cluster.x-k8s.io_clusterclasses.yaml v1beta1/cluster.x-k8s.io_machinepools.yaml v1beta1/controlplane.cluster.x-k8s.io_kubeadmcontrolplanetemplates.yaml

//go:embed crds/*.yaml standalone/crds/*.yaml v1beta1/*.yaml
var manifests embed.FS

// CRDs returns the definitions of the kinds that Ingot's controllers act on.
func CRDs() ([]*apiextensionsv1.CustomResourceDefinition, error) {
	return readCRDs("crds/*.yaml")
}

// ClusterAPICRDs returns the definitions that the built-in Cluster API needs.
func ClusterAPICRDs() ([]*apiextensionsv1.CustomResourceDefinition, error) {
	crds, err := readCRDs("standalone/crds/*.yaml")
	for _, crd := range crds {
		// Controllers find the version of a provider's kind by this label.
		metav1.SetMetaDataLabel(&crd.ObjectMeta, clusterv1.GroupVersion.String(), clusterv1.GroupVersion.Version)
	}
	return crds, err
}

// ClusterAPICRDsWithV1Beta1 is ClusterAPICRDs with the older version too, in which most published templates are written.
func ClusterAPICRDsWithV1Beta1() ([]*apiextensionsv1.CustomResourceDefinition, error) {
	crds, err := ClusterAPICRDs()
	if err != nil {
		return nil, err
	}
	older, err := readCRDs("v1beta1/*.yaml")
	if err != nil {
		return nil, err
	}
	versions := map[string]apiextensionsv1.CustomResourceDefinitionVersion{}
	for _, crd := range older {
		versions[crd.Name] = crd.Spec.Versions[0]
	}
	for _, crd := range crds {
		version := versions[crd.Name]
		version.Storage = false
		crd.Spec.Versions = append(crd.Spec.Versions, version)
	}
	return crds, nil
}

func readCRDs(pattern string) ([]*apiextensionsv1.CustomResourceDefinition, error) {
	names, err := fs.Glob(manifests, pattern)
	if err != nil {
		return nil, err
	}
	crds := make([]*apiextensionsv1.CustomResourceDefinition, len(names))
	for i, name := range names {
		manifest, err := fs.ReadFile(manifests, name)
		if err != nil {
			return nil, err
		}
		if err := yaml.UnmarshalStrict(manifest, &crds[i]); err != nil {
			return nil, fmt.Errorf("reading %s: %w", name, err)
		}
	}
	return crds, nil
}
