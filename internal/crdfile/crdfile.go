// Package crdfile reads the definitions that controller-gen writes.
package crdfile

import (
	"fmt"
	"io/fs"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

// ReadAll returns the definitions in the folder crds of files.
func ReadAll(files fs.FS) ([]*apiextensionsv1.CustomResourceDefinition, error) {
	names, err := fs.Glob(files, "crds/*.yaml")
	if err != nil {
		return nil, err
	}
	crds := make([]*apiextensionsv1.CustomResourceDefinition, len(names))
	for i, name := range names {
		manifest, err := fs.ReadFile(files, name)
		if err != nil {
			return nil, err
		}
		if err := yaml.UnmarshalStrict(manifest, &crds[i]); err != nil {
			return nil, fmt.Errorf("reading %s: %w", name, err)
		}
	}
	return crds, nil
}
