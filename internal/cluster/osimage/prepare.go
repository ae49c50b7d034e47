package osimage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/ingot/ingot/internal/image"
	"github.com/ingot/ingot/internal/image/layer"
	"github.com/ingot/ingot/internal/input/clusterfile"
)

// versionFile is where image-builder leaves the Kubernetes version.
const versionFile = "/etc/kubernetes-version"

// Say tells the user one thing.
type Say = func(format string, args ...any)

// Prepare fetches and packs the image, looks inside it unless it is Known, and
// builds the Kubernetes layer if it needs one. progress may be nil.
func (i Image) Prepare(ctx context.Context, cache *image.Cache, say Say, progress func(done, total int64)) (Ready, error) {
	if i.cloud != nil {
		if err := i.cloud.fetch(ctx, i.Source, say, progress); err != nil {
			return Ready{}, err
		}
	}
	packed, err := cache.Prepare(ctx, i.request.Opener, i.Source, progress)
	switch {
	case err != nil:
		return Ready{}, err
	case i.Known():
		return i.Ready, nil
	case i.cloud != nil:
		return i.withLayer(ctx, clusterfile.Ubuntu, say)
	case i.ReplacesKubernetes:
		return i.withLayer(ctx, i.Manifest.OSFamily, say)
	}
	i.Arch = cmp.Or(i.Arch, ArchOf(ctx, cache, packed))
	root := packedRoot{cache, packed}
	hasKubernetes, err := root.hasKubernetes()
	if err != nil {
		return i.unread(ctx, err, say)
	}
	family := root.family()
	if i.request.Group.OSFamily != clusterfile.Bottlerocket {
		for _, warning := range i.checkFamily(family) {
			say("%s", warning)
		}
	}
	if err := root.checkCloudInit(); err != nil {
		return Ready{}, i.fault(err.Error(), "use a cloud image, or one from `ingot image build`")
	}
	if !hasKubernetes {
		return i.withLayer(ctx, family, say)
	}
	if text, _ := root.read(versionFile); i.isOutgrown(strings.TrimSpace(string(text))) {
		i.ReplacesKubernetes = true
		return i.withLayer(ctx, family, say)
	}
	return i.withOwnKubernetes(root, family, say)
}

// unread leaves it to the flags to say what is in a root that cannot be read here.
func (i Image) unread(ctx context.Context, cause error, say Say) (Ready, error) {
	family := i.request.Group.OSFamily
	if family == clusterfile.Bottlerocket {
		family = ""
	}
	switch {
	case len(i.layers) > 0:
		return i.withLayer(ctx, family, say)
	case i.version != "":
		say(mayNeedInternet)
		return Ready{Source: i.Source, Manifest: layer.Manifest{OSFamily: family, KubernetesVersion: i.version}}, nil
	}
	return Ready{}, i.fault("Ingot cannot tell whether the image holds Kubernetes, since it reads only ext4 before an install: "+cause.Error(),
		fmt.Sprintf("if it has kubeadm, give its version with %s; if it is a stock cloud image, run %s and pass %s layer.tar.zst", versionFlag, i.layerCommand(), layerFlag))
}

const mayNeedInternet = "Ingot found no whole control plane among the image's container images: " +
	"unless it holds one under kubeadm's own names, the node needs the internet to pull it"

func (i Image) withOwnKubernetes(root packedRoot, family string, say Say) (Ready, error) {
	manifest := layer.Manifest{OSFamily: family, KubernetesVersion: i.version}
	if i.version == "" {
		text, err := root.read(versionFile)
		if errors.Is(err, fs.ErrNotExist) {
			err = errors.New("the image has kubeadm, but no " + versionFile)
		}
		if err != nil {
			return Ready{}, i.fault(err.Error(), "give its version with "+versionFlag)
		}
		whole, findings := i.matchVersion("the image", string(text))
		if len(findings) > 0 {
			return Ready{}, errors.New(findings[0].String())
		}
		manifest.KubernetesVersion = whole
	}
	if len(i.layers) > 0 {
		say("the image has its own Kubernetes, so %s is not used for it", layerFlag)
	}
	if names, err := root.containerImages(); err != nil || !usePreloaded(&manifest, names) {
		say(mayNeedInternet)
	}
	return Ready{Source: i.Source, Manifest: manifest}, nil
}

func (i Image) fault(problem, fix string) error {
	return errors.New(i.request.Group.At.OSImageURL.Error(problem, fix).String())
}
