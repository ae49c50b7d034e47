package preflight

import (
	"context"
	"errors"
	"net/url"

	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/input/clusterfile"
)

// HookImages looks at the cluster's hookImagesURLPath. EKS Anywhere's HookOS has the same names as
// Ingot's, and boots but never asks for work. Only Ingot's comes with a list of licences.
func HookImages(ctx context.Context, cluster *clusterfile.Cluster, machine arch.Arch) finding.List {
	const fix = "delete it, and Ingot serves its own HookOS; or put into that folder all that `ingot hookos build -o` writes"
	folder, err := url.Parse(cluster.HookImagesURL)
	if err != nil || cluster.HookImagesURL == "" {
		return nil
	}
	name := "licences-" + machine.Kernel() + ".txt"
	switch err := call(ctx, folder.JoinPath(name), true); {
	case errors.Is(err, errNoSuchFile):
		return finding.List{cluster.At.HookImagesURL.Warning("has no "+name+", so it may not hold Ingot's HookOS, and EKS Anywhere's does not work", fix)}
	case err != nil:
		return finding.List{cluster.At.HookImagesURL.Warning(err.Error(), fix)}
	}
	return nil
}
