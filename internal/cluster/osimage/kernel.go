package osimage

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/image"
	"github.com/ingot/ingot/internal/input/clusterfile"
	"github.com/ingot/ingot/internal/installer/drivers"
)

// rhel810Kernel matches the one older kernel that Cilium accepts, since Red Hat has carried newer parts back into it.
var rhel810Kernel = regexp.MustCompile(`^4\.18\.0-553\..*el8`)

// CheckKernel finds an image on which Cilium would not start. It fetches the whole of an image that
// Ingot has not built, into the cache from which that is installed. What cannot be read is not held against it.
func (i Image) CheckKernel(ctx context.Context, cache *image.Cache) finding.List {
	isRecent := i.Manifest.FormatVersion != 0 || i.cloud != nil || i.Bottlerocket
	if isRecent || i.Source == "" || i.request.Elsewhere != "" || !needsRecentKernel(i.request.Cluster) {
		return nil
	}
	group := i.request.Group
	packed, err := cache.Prepare(ctx, i.request.Opener, i.Source, nil)
	if err != nil {
		return finding.List{group.At.OSImageURL.Error(err.Error(), "")}
	}
	var kernels []string
	err = image.Inspect(packed, func(contents *image.Contents) {
		if root := contents.Root(); root != nil {
			kernels = drivers.KernelVersions(root)
		}
	})
	if err != nil || len(kernels) == 0 || slices.ContainsFunc(kernels, runsCilium) {
		return nil
	}
	severity := finding.Error
	if group.Steps != nil {
		// The user's own steps may install another.
		severity = finding.Warning
	}
	return finding.List{group.At.OSImageURL.Finding(severity,
		"has Linux "+strings.Join(kernels, " and ")+", and Cilium needs 5.10 or later, or the kernel of RHEL 8.10",
		"use an image with a newer kernel, such as Ubuntu 22.04's; or pass --cni bridge")}
}

// needsRecentKernel spares a Cilium before 1.18 that the user has chosen.
func needsRecentKernel(cluster *clusterfile.Cluster) bool {
	chosen, err := version.ParseGeneric(cluster.Cilium.Version)
	return cluster.CNI == clusterfile.CNICilium && (err != nil || chosen.AtLeast(version.MajorMinor(1, 18)))
}

func runsCilium(kernel string) bool {
	parsed, err := version.ParseGeneric(kernel)
	return err != nil || parsed.AtLeast(version.MajorMinor(5, 10)) || rhel810Kernel.MatchString(kernel)
}

// CheckMirror finds an image that would not boot from a mirror.
func (i Image) CheckMirror(ctx context.Context, cache *image.Cache) error {
	if i.Source == "" {
		return nil
	}
	packed, err := cache.Prepare(ctx, i.request.Opener, i.Source, nil)
	if err != nil {
		return err
	}
	return image.CheckMirror(packed)
}
