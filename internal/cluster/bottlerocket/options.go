package bottlerocket

import (
	"github.com/google/go-containerregistry/pkg/name"

	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/input"
)

// Check reports the images that are missing or malformed, under the names of their flags.
func (o Options) Check() (findings finding.List) {
	if o.BootstrapImage == "" {
		findings.Add(finding.Place{Field: "--bottlerocket-bootstrap-image"}.Error("is missing, and Bottlerocket has no kubeadm without this container",
			"name EKS Anywhere's bottlerocket-bootstrap image for Kubernetes "+input.BottlerocketMinor))
	}
	for _, at := range []finding.Place{
		{Field: "--bottlerocket-bootstrap-image", Value: o.BootstrapImage},
		{Field: "--bottlerocket-pause-image", Value: o.PauseImage},
		{Field: "--bottlerocket-admin-image", Value: o.AdminImage},
	} {
		if _, err := name.ParseReference(at.Value, name.StrictValidation); at.Value != "" && err != nil {
			findings.Add(at.Error("is not the full name of a container image", "write REGISTRY/NAME:TAG, or REGISTRY/NAME@DIGEST"))
		}
	}
	return findings
}
