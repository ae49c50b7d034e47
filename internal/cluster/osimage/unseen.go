package osimage

import (
	"context"

	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/input/clusterfile"
)

// Unseen is Check for an image that only the user's own template names. The group's OSImageURL is that image, or empty
// if it is not known. The flags and the file must say what its start does not. It needs no Prepare.
func Unseen(ctx context.Context, request Request) (Image, finding.List) {
	i := Image{Ready: Ready{Source: request.Group.OSImageURL}, request: request}
	findings := i.checkFlags()
	if i.Source != "" {
		findings.Add(i.checkHead(ctx)...)
	}
	if i.Known() {
		return i, findings
	}
	i.Manifest.KubernetesVersion, i.Bottlerocket = i.version, request.Group.OSFamily == clusterfile.Bottlerocket
	// An image that cannot be had may yet tell its version.
	if request.KubernetesVersion == "" && !findings.HasErrors() {
		findings.Add(request.Group.At.Template.Error("decides the image, and Ingot must know the version of Kubernetes in it",
			"give the same image as osImageURL, or its version as in "+versionFlag+" "+request.Cluster.KubernetesVersion+".3"))
	}
	return i, findings
}

// CheckStart makes sure that the group's OSImageURL is a disk image, and not one for another Kubernetes.
func CheckStart(ctx context.Context, request Request) finding.List {
	i := Image{Ready: Ready{Source: request.Group.OSImageURL}, request: request}
	return i.checkHead(ctx)
}
