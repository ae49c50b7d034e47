// Package deploy holds the manifests that teach an API server Ingot's kinds.
package deploy

import (
	"embed"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/ingot/ingot/internal/crdfile"
)

//go:generate go tool controller-gen object paths=../api/...
//go:generate go tool controller-gen crd paths=../api/... output:crd:dir=crds

//go:embed crds/*.yaml
var manifests embed.FS

// CRDs returns the definitions of the kinds that Ingot's controllers act on.
func CRDs() ([]*apiextensionsv1.CustomResourceDefinition, error) {
	return crdfile.ReadAll(manifests)
}
