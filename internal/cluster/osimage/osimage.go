// Package osimage finds out what kind of image a node group has, and gets
// whatever else its nodes need to run Kubernetes.
package osimage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/image"
	"github.com/ingot/ingot/internal/image/layer"
	"github.com/ingot/ingot/internal/input/clusterfile"
	"github.com/ingot/ingot/internal/installer/disk"
)

const (
	// patience bounds a quick look at a server. A report that already holds a
	// busy port must not wait long for one that is gone.
	patience = 10 * time.Second

	versionFlag = "--image-kubernetes-version"
)

// Request is one node group's image, and what the command line says about it.
type Request struct {
	Cluster *clusterfile.Cluster
	Group   clusterfile.NodeGroup
	// KubernetesVersion is the value of --image-kubernetes-version.
	KubernetesVersion string
	// Layers are the values of --kubernetes-layer.
	Layers []string
	// Arch is that of the group's machines. It chooses the image that Ingot fetches,
	// and the layer for an image that does not tell its own.
	Arch arch.Arch
	// CacheDir is Ingot's cache folder.
	CacheDir string
	// Opener, if set, admits oci:// images.
	Opener image.Opener
	// IsRunning is set for a cluster that may have been upgraded since its image was built.
	IsRunning bool
	// Elsewhere, if set, is the host of an `ingot serve` that cannot read this host's files.
	Elsewhere string
}

// Ready is what a workflow installs. Source and Layer are the same in every run.
type Ready struct {
	// Source is the image's URL or absolute path.
	Source string
	// Layer is the absolute path of the archive to lay on the image, or empty if
	// the image has its own Kubernetes.
	Layer string
	// ReplacesKubernetes says that the image has its own too, which is older.
	ReplacesKubernetes bool
	Manifest           layer.Manifest
	Bottlerocket       bool
}

// Image is what the first bytes of an image tell.
type Image struct {
	// Ready is complete if Known is true. Otherwise Prepare completes it.
	Ready
	// Arch is empty if it does not show.
	Arch arch.Arch

	request Request
	// version is the Request's, as kubeadm wants it.
	version string
	// layers are those of the Request's that have the cluster's version, and otherVersions the findings about the rest.
	layers        []Ready
	otherVersions finding.List
	// cloud is set if the image is the one that Ingot fetches.
	cloud *cloudImage
}

// Known reports whether i.Ready can be used without waiting for Prepare.
func (i Image) Known() bool { return i.Manifest.KubernetesVersion != "" }

// Check makes sure that the group has a disk image, and one for this cluster. It
// changes nothing. A group with no image and an osFamily other than ubuntu gets
// the zero Image and no finding, since the checks of the files report it.
func Check(ctx context.Context, request Request) (Image, finding.List) {
	group := request.Group
	fetched := group.NoImage && group.OSFamily == clusterfile.Ubuntu
	if group.OSImageURL == "" && !fetched {
		return Image{}, nil
	}
	i := Image{Ready: Ready{Source: group.OSImageURL}, request: request}
	if host := request.Elsewhere; host != "" && (fetched || filepath.IsAbs(i.Source)) {
		return i, finding.List{group.At.OSImageURL.Error("is not a URL, and the `ingot serve` on "+host+" cannot read this host's files",
			"put an image that holds Kubernetes, such as one from `ingot image build`, on a web server or in a registry, and give its URL")}
	}
	findings := i.checkFlags()
	if fetched {
		i.Arch, i.cloud = request.Arch, new(ubuntuLTS(request.Arch))
		_, misfit := i.givenLayer()
		findings.Add(slices.Concat(misfit, i.checkSomeLayerFits())...)
		return i, append(findings, i.checkCloudImage()...)
	}
	if findings.Add(i.checkHead(ctx)...); !i.Known() {
		findings.Add(i.checkSomeLayerFits()...)
	}
	if i.Known() && len(i.layers) > 0 && !request.IsRunning {
		findings.Add(group.At.OSImageURL.Warning("the image has its own Kubernetes, so "+layerFlag+" is not used for it", ""))
	}
	return i, append(findings, i.checkFamily(i.Manifest.OSFamily)...)
}

func (i *Image) checkFlags() (findings finding.List) {
	if text := i.request.KubernetesVersion; text != "" {
		i.version, findings = i.matchVersion("the image", text)
	}
	if i.isOutgrown(i.version) {
		i.version, i.ReplacesKubernetes = "", true
	}
	return append(findings, i.checkLayers()...)
}

// unreadable knows that root's command may work through an `ingot serve` with a user of its own, as the package's service has.
func unreadable(at finding.Place, err error, fix string) finding.Finding {
	if errors.Is(err, fs.ErrPermission) {
		fix = fmt.Sprintf("Ingot reads it as user %d: copy it to a folder such as /srv, let all read it, and name the copy here", os.Geteuid())
	}
	return at.Error(err.Error(), fix)
}

func (i *Image) checkHead(ctx context.Context) (findings finding.List) {
	at := i.request.Group.At.OSImageURL
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	head, err := image.Head(ctx, i.request.Opener, i.Source, layer.HeadSize)
	if err != nil {
		const fix = "give the URL or path of a disk image that this host can read; `ingot image build -o node.img.zst` makes one"
		return finding.List{unreadable(at, err, fix)}
	}
	i.Arch = archOfStart(ctx, i.request.Opener, i.Source, head)
	switch i.Manifest, err = layer.ReadManifest(head); {
	case err == nil && i.isOutgrown(i.Manifest.KubernetesVersion):
		i.Manifest, i.ReplacesKubernetes = layer.Manifest{OSFamily: i.Manifest.OSFamily, HasKeepalived: i.Manifest.HasKeepalived}, true
	case err == nil:
		_, findings = i.matchVersion("the image", i.Manifest.KubernetesVersion)
	case !errors.Is(err, layer.ErrNoManifest):
		findings.Add(at.Error(err.Error(), "build the image again with this version of Ingot"))
	case isBottlerocket(head):
		i.Bottlerocket = true
		i.Manifest = layer.Manifest{OSFamily: clusterfile.Bottlerocket, KubernetesVersion: i.version}
		if minor := i.request.Cluster.KubernetesVersion; i.request.KubernetesVersion == "" && minor != "" {
			i.Manifest.KubernetesVersion = "v" + minor + ".0"
			findings.Add(at.Warning(fmt.Sprintf("Ingot cannot read the Kubernetes version of a Bottlerocket image, and takes it for v%s.0", minor),
				fmt.Sprintf("give the right one, as in %s %s.3", versionFlag, minor)))
		}
	default:
		// Which Linux it is shows only once the image is packed, but this much is certain.
		if i.request.Group.OSFamily == clusterfile.Bottlerocket {
			findings.Add(i.request.Group.At.OSFamily.Warning("the image is not Bottlerocket, and the image decides", "leave osFamily out"))
		}
	}
	return findings
}

func isBottlerocket(head []byte) bool {
	table, err := disk.ReadTable(head)
	return err == nil && slices.ContainsFunc(table.Partitions, func(p disk.Partition) bool { return p.Type == disk.BottlerocketPrivate })
}

func (i Image) checkFamily(found string) finding.List {
	group := i.request.Group
	if found == "" || group.OSFamily == "" || found == group.OSFamily {
		return nil
	}
	return finding.List{group.At.OSFamily.Warning("the image is "+found+", and the image decides", "write osFamily: "+found)}
}
