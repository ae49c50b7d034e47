package osimage

import (
	"context"

	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/input/clusterfile"
)

// Unseen is Check for an image that only the user's own template names. The flags
// and the file must then say what the image would. It needs no Prepare.
func Unseen(_ context.Context, request Request) (Image, finding.List) {
	i := Image{request: request}
	findings := i.checkFlags()
	i.Manifest.KubernetesVersion, i.Bottlerocket = i.version, request.Group.OSFamily == clusterfile.Bottlerocket
	if request.KubernetesVersion == "" {
		findings.Add(request.Group.At.Template.Error("decides the image, and Ingot must know the version of Kubernetes in it",
			"give the same image as osImageURL, or its version as in "+versionFlag+" "+request.Cluster.KubernetesVersion+".3"))
	}
	return i, findings
}
