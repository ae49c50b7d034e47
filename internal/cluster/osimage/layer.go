package osimage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/image/layer"
	"github.com/ingot/ingot/internal/image/nodeimage"
)

const layerFlag = "--kubernetes-layer"

// layerArch is the architecture of the layer that the image would need.
func (i Image) layerArch() arch.Arch { return cmp.Or(i.Arch, i.request.Arch) }

func (i Image) layerCommand() string {
	return fmt.Sprintf("`ingot image build --layer-only --arch %s --kubernetes-version %s -o layer.tar.zst`", i.layerArch(), i.request.Cluster.KubernetesVersion)
}

func readLayer(path string) (ready Ready, err error) {
	if ready.Layer, err = filepath.Abs(path); err == nil {
		ready.Manifest, err = layer.ReadArchive(ready.Layer)
	}
	return ready, err
}

// checkLayers passes over those of other versions, which are for another upgrade. One that was for the last may be gone.
func (i *Image) checkLayers() (findings finding.List) {
	for _, path := range i.request.Layers {
		given, err := readLayer(path)
		if err != nil {
			findings.Add(unreadable(finding.Place{Field: layerFlag, Value: path}, err, "give a file from "+i.layerCommand()))
		} else if _, mismatch := i.matchVersion("the layer", given.Manifest.KubernetesVersion); len(mismatch) > 0 {
			i.otherVersions.Add(mismatch...)
		} else {
			i.layers = append(i.layers, given)
		}
	}
	if i.request.IsRunning {
		return findings.AsWarnings()
	}
	return findings
}

// checkSomeLayerFits is for a new cluster, whose user would not want a layer built in place of the one that was given.
func (i Image) checkSomeLayerFits() finding.List {
	if i.request.IsRunning || len(i.layers) > 0 {
		return nil
	}
	return i.otherVersions
}

// givenLayer returns the user's layer for the image: the last that fits, as with any flag.
// It is zero if the user gave none.
func (i Image) givenLayer() (fitting Ready, findings finding.List) {
	for _, given := range i.layers {
		if cmp.Or(given.Manifest.Arch(), i.layerArch()) == i.layerArch() {
			fitting = given
		}
	}
	if fitting.Layer == "" && len(i.layers) > 0 {
		findings.Add(finding.Place{Field: layerFlag, Value: i.layers[0].Layer}.Error(
			fmt.Sprintf("is not for %s, which %s needs", i.layerArch().Name(), i.request.Group.Name),
			"give the flag once for each architecture; "+i.layerCommand()+" builds this one"))
	}
	return fitting, findings
}

// ExpectedManifest is that of the image's own Kubernetes, or else of the user's layer, as far as that is known before Prepare.
func (i Image) ExpectedManifest() layer.Manifest {
	if i.Known() {
		return i.Manifest
	}
	given, _ := i.givenLayer() // Check and Prepare report a layer that does not fit.
	return given.Manifest
}

func (i Image) withLayer(ctx context.Context, family string, say Say) (ready Ready, err error) {
	if host := i.request.Elsewhere; host != "" {
		return Ready{}, i.fault("holds no Kubernetes, and the `ingot serve` on "+host+" cannot read a layer on this host", "use an image from `ingot image build`, which has its own")
	}
	ready, misfit := i.givenLayer()
	if len(misfit) > 0 {
		return Ready{}, errors.New(misfit[0].String())
	}
	if ready.Layer == "" {
		if ready, err = i.buildLayer(ctx, say); err != nil {
			return Ready{}, err
		}
	}
	ready.Source, ready.Manifest.OSFamily, ready.ReplacesKubernetes = i.Source, family, i.ReplacesKubernetes
	ready.Manifest.HasKeepalived = i.Manifest.HasKeepalived
	say("Kubernetes %s will be laid on the image", ready.Manifest.KubernetesVersion)
	return ready, nil
}

func (i Image) buildLayer(ctx context.Context, say Say) (Ready, error) {
	path, err := nodeimage.Cached(ctx, nodeimage.Options{
		LayerOnly: true, Arch: i.layerArch(), KubernetesVersion: cmp.Or(i.version, i.request.Cluster.KubernetesVersion), CacheDir: i.request.CacheDir,
		Progress: func(step string) { say("Kubernetes layer: %s", step) },
	})
	if err != nil {
		return Ready{}, fmt.Errorf("building the layer of Kubernetes %s failed: %w\nAnother machine can build it with %s; pass that file as %s",
			i.request.Cluster.KubernetesVersion, err, i.layerCommand(), layerFlag)
	}
	ready, err := readLayer(path)
	if err != nil {
		return Ready{}, fmt.Errorf("%w; delete it, and it is built again", err)
	}
	return ready, nil
}
