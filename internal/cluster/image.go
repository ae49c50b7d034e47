package cluster

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/ingot/ingot/internal/clusterfile"
	"github.com/ingot/ingot/internal/finding"
	"github.com/ingot/ingot/internal/image"
	"github.com/ingot/ingot/internal/layer"
)

const (
	// imagePatience bounds the look at an image's first bytes. A report that
	// already holds a busy port must not wait long for a server that is gone.
	imagePatience = 10 * time.Second
	// versionFile is where image-builder leaves the Kubernetes version.
	versionFile = "/etc/kubernetes-version"
)

// checkImage makes sure that osImageURL is a disk image, and one for this cluster.
func checkImage(ctx context.Context, cluster *clusterfile.Cluster, request Request) (layer.Manifest, finding.List) {
	group := cluster.ControlPlane
	if group.OSImageURL == "" {
		return layer.Manifest{}, nil
	}
	at := group.At.OSImageURL
	ctx, cancel := context.WithTimeout(ctx, imagePatience)
	defer cancel()
	head, err := image.Head(ctx, group.OSImageURL, layer.HeadSize)
	if err != nil {
		return layer.Manifest{}, finding.List{at.Error(err.Error(),
			"give the URL or path of a disk image that this host can read; `ingot image build -o node.img.zst` makes one")}
	}
	manifest, err := layer.ReadManifest(head)
	if errors.Is(err, layer.ErrNoManifest) {
		manifest, err = layer.Manifest{KubernetesVersion: request.ImageVersion}, nil
	}
	if err != nil {
		return manifest, finding.List{at.Error(err.Error(), "build the image again with this version of Ingot")}
	}
	var findings finding.List
	if manifest.KubernetesVersion != "" {
		manifest.KubernetesVersion, findings = matchVersion(manifest.KubernetesVersion, cluster)
	}
	if manifest.OSFamily != "" && group.OSFamily != "" && manifest.OSFamily != group.OSFamily {
		findings.Add(group.At.OSFamily.Warning("the image is "+manifest.OSFamily+", and the image decides", "write osFamily: "+manifest.OSFamily))
	}
	return manifest, findings
}

// matchVersion returns an image's version as kubeadm wants it, without a
// vendor's suffix, and a finding unless it is the cluster file's minor version.
func matchVersion(text string, cluster *clusterfile.Cluster) (string, finding.List) {
	parsed, err := version.ParseGeneric(strings.TrimSpace(text))
	if err != nil || len(parsed.Components()) < 3 {
		return "", finding.List{cluster.ControlPlane.At.OSImageURL.Error(
			fmt.Sprintf("the image's Kubernetes version is given as %.40q, which is not a whole version", text),
			"pass it as in --image-kubernetes-version "+cluster.KubernetesVersion+".3")}
	}
	minor := fmt.Sprintf("%d.%d", parsed.Major(), parsed.Minor())
	whole := fmt.Sprintf("v%s.%d", minor, parsed.Patch())
	if cluster.KubernetesVersion != "" && minor != cluster.KubernetesVersion {
		return whole, finding.List{cluster.At.KubernetesVersion.Error("the image holds Kubernetes "+whole,
			fmt.Sprintf("write %q, or use an image from `ingot image build --kubernetes-version %s`", minor, cluster.KubernetesVersion))}
	}
	return whole, nil
}

// versionInside reads the Kubernetes version from the root of a foreign image.
func versionInside(images *image.Cache, packed image.Packed, cluster *clusterfile.Cluster) (string, error) {
	text, err := images.ReadFile(packed, versionFile)
	if err != nil {
		problem := "could not read " + versionFile + " in the image: " + err.Error()
		if errors.Is(err, fs.ErrNotExist) {
			problem = "the image has no " + versionFile + ", so it may hold no Kubernetes"
		}
		return "", errors.New(cluster.ControlPlane.At.OSImageURL.Error(problem,
			"use an image from `ingot image build`; or, if this one has kubeadm, give its version with --image-kubernetes-version").String())
	}
	whole, findings := matchVersion(string(text), cluster)
	if len(findings) > 0 {
		return "", errors.New(findings[0].String())
	}
	return whole, nil
}
