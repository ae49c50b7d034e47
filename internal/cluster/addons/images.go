package addons

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"github.com/distribution/reference"
	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	releasev1 "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/image/registry"
	"github.com/ingot/ingot/internal/input/clusterfile"
)

// Pull is a container image without which the cluster does not start.
type Pull struct {
	Image string
	// At is what asks for the image, and Fix says how to name another.
	At  finding.Place
	Fix string
}

// NetworkPulls returns the images that the pod network's chart runs with its values.
func (s Set) NetworkPulls(ctx context.Context, cluster *clusterfile.Cluster) (pulls []Pull, findings finding.List) {
	const fix = "copy it to the mirror, or name another in cniConfig.cilium.helmValues"
	for _, addOn := range s.Network {
		chart, isChart := addOn.(*release)
		if !isChart {
			continue
		}
		images, err := chart.images(ctx, cluster.KubernetesVersion)
		if err != nil {
			// A chart may need the cluster's answers, so this proves no fault.
			problem := "the images of " + chart.String() + " were not checked: " + redacted{err, chart.Values}.Error()
			findings.Add(cluster.At.CNI.Warning(problem, ""))
		}
		for _, image := range images {
			pulls = append(pulls, Pull{image, cluster.At.CNI, fix})
		}
	}
	return pulls, findings
}

// images renders the chart as `helm template` does, with no cluster.
func (r *release) images(ctx context.Context, kubernetesVersion string) (images []string, err error) {
	chart, err := loader.LoadFiles(r.files)
	if err != nil {
		return nil, err
	}
	install := action.NewInstall(action.NewConfiguration(action.ConfigurationSetLogger(slog.DiscardHandler)))
	install.ReleaseName, install.Namespace, install.DryRunStrategy = r.Name, r.Namespace, action.DryRunClient
	if install.KubeVersion, err = common.ParseKubeVersion(kubernetesVersion + ".0"); err != nil {
		return nil, err
	}
	rendered, err := install.RunWithContext(ctx, chart, r.values())
	result, isRelease := rendered.(*releasev1.Release)
	if err != nil || !isRelease {
		return nil, err
	}
	texts := []string{result.Manifest}
	for _, hook := range result.Hooks {
		// Only `helm test` runs those.
		if !slices.Equal(hook.Events, []releasev1.HookEvent{releasev1.HookTest}) {
			texts = append(texts, hook.Manifest)
		}
	}
	return ImagesIn(strings.Join(texts, "\n---\n")), nil
}

// ImagesOf returns those that an add-on's objects name. It cannot know of those that an operator goes on to start.
func ImagesOf(ctx context.Context, addOn AddOn, kubernetesVersion string) ([]string, error) {
	switch addOn := addOn.(type) {
	case *release:
		images, err := addOn.images(ctx, kubernetesVersion)
		if err != nil {
			return nil, redacted{err, addOn.Values}
		}
		return images, nil
	case *manifest:
		text, err := addOn.text()
		return ImagesIn(string(text)), err
	}
	return nil, nil
}

// ImagesIn returns the value of every field named image in YAML or JSON. What does not parse names none.
func ImagesIn(text string) (images []string) {
	for documents := yaml.NewYAMLOrJSONDecoder(strings.NewReader(text), 4096); ; {
		var document any
		if documents.Decode(&document) != nil {
			slices.Sort(images)
			return slices.Compact(images)
		}
		images = append(images, imagesBelow(document)...)
	}
}

func imagesBelow(tree any) (images []string) {
	switch tree := tree.(type) {
	case []any:
		for _, item := range tree {
			images = append(images, imagesBelow(item)...)
		}
	case map[string]any:
		// An entry of these may have any name, and may be a secret.
		if tree["kind"] == "Secret" || tree["kind"] == "ConfigMap" {
			return nil
		}
		for name, value := range tree {
			if image, isText := value.(string); isText && name == "image" && image != "" {
				images = append(images, image)
			}
			images = append(images, imagesBelow(value)...)
		}
	}
	return images
}

// CheckPulls asks for each image where the nodes would. Only one that is known to be missing is an
// error, since the nodes may reach a registry that this host does not.
func CheckPulls(ctx context.Context, cluster *clusterfile.Cluster, registries registry.Config, machine arch.Arch, pulls []Pull) finding.List {
	from := sources{registries: registries, mirror: cluster.RegistryMirror}
	findings := make([]finding.List, len(pulls))
	var checks sync.WaitGroup
	for i, pull := range pulls {
		checks.Go(func() { findings[i] = from.checkPull(ctx, pull, machine) })
	}
	checks.Wait()
	return slices.Concat(findings...)
}

func (s sources) checkPull(ctx context.Context, pull Pull, machine arch.Arch) finding.List {
	named, err := reference.ParseNormalizedNamed(pull.Image)
	if err != nil {
		return finding.List{pull.At.Error("names an image that is not of the form REGISTRY/NAME:TAG", pull.Fix)}
	}
	// Such a name stands for what the node image holds.
	if strings.HasPrefix(named.String(), "localhost/") {
		return nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	switch _, err := s.resolve(ctx, named.String(), machine); {
	case err == nil:
		return nil
	case errors.Is(err, registry.ErrNotFound):
		return finding.List{pull.At.Error("the nodes could not pull the "+err.Error(), pull.Fix)}
	default:
		return finding.List{pull.At.Warning("the nodes must pull an image that this host cannot: "+err.Error(), "make sure that they can; or "+pull.Fix)}
	}
}
