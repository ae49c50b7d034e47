package osimage

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/ingot/ingot/internal/base/finding"
)

// Upgrade is the step from the version that a group runs to the one that its file asks for.
type Upgrade struct {
	// To is empty if there is none. It is a minor version until the layer tells more.
	To    string
	image Image
}

// FindUpgrade changes and builds nothing. A new patch of the same minor version comes only as a layer that the user gives.
func FindUpgrade(request Request, running string) (Upgrade, finding.List) {
	request.IsRunning = true
	i, at := Image{request: request}, request.Cluster.At.KubernetesVersion
	from, fromErr := version.ParseGeneric(running)
	to, toErr := version.ParseMajorMinor(request.Cluster.KubernetesVersion)
	if fromErr != nil || toErr != nil {
		return Upgrade{}, nil
	}
	switch now := version.MajorMinor(from.Major(), from.Minor()); {
	case to.LessThan(now):
		problem := fmt.Sprintf("is older than the %s that %s runs, and Kubernetes cannot go back", running, request.Group.Name)
		return Upgrade{}, finding.List{at.Error(problem, fmt.Sprintf("write %q", now))}
	case now.AddMinor(1).LessThan(to):
		problem := fmt.Sprintf("skips a version, since %s runs %s", request.Group.Name, running)
		return Upgrade{}, finding.List{at.Error(problem, fmt.Sprintf("write %q and upgrade, and then go on from there", now.AddMinor(1)))}
	}
	findings := i.checkLayers()
	given, misfit := i.givenLayer()
	switch {
	case given.Layer != "" && from.LessThan(version.MustParseGeneric(given.Manifest.KubernetesVersion)):
		return Upgrade{given.Manifest.KubernetesVersion, i}, findings
	case to.Minor() > from.Minor():
		return Upgrade{request.Cluster.KubernetesVersion, i}, append(findings, misfit...)
	}
	return Upgrade{}, findings
}

// Layer returns the user's layer, or else builds one.
func (u Upgrade) Layer(ctx context.Context, say Say) (Ready, error) {
	if given, _ := u.image.givenLayer(); given.Layer != "" {
		return given, nil
	}
	return u.image.buildLayer(ctx, say)
}

// isOutgrown tells whether a running cluster has been upgraded beyond that version of an image.
func (i Image) isOutgrown(text string) bool {
	has, hasErr := version.ParseMajorMinor(text)
	wanted, wantedErr := version.ParseMajorMinor(i.request.Cluster.KubernetesVersion)
	// The user's own template would lay no layer.
	return i.request.IsRunning && i.request.Group.Steps == nil && hasErr == nil && wantedErr == nil && has.LessThan(wanted)
}
