// Package deploy holds the manifests that teach an API server Ingot's kinds.
package deploy

import (
	"embed"
	"fmt"
	"io/fs"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

//go:generate go tool controller-gen object paths=../api/...
//go:generate go tool controller-gen crd paths=../api/tinkerbell/... paths=../api/infrastructure/... output:crd:dir=crds

//go:embed crds/*.yaml
var manifests embed.FS

// CRDs returns the definitions of the kinds that Ingot's controllers act on.
func CRDs() ([]*apiextensionsv1.CustomResourceDefinition, error) {
	names, err := fs.Glob(manifests, "crds/*.yaml")
	if err != nil {
		return nil, err
	}
	crds := make([]*apiextensionsv1.CustomResourceDefinition, len(names))
	for i, name := range names {
		manifest, err := manifests.ReadFile(name)
		if err != nil {
			return nil, err
		}
		if err := yaml.UnmarshalStrict(manifest, &crds[i]); err != nil {
			return nil, fmt.Errorf("reading %s: %w", name, err)
		}
	}
	return crds, nil
}
