package osimage

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/ingot/ingot/internal/base/finding"
)

// matchVersion returns the version that holder has as kubeadm wants it, without a
// vendor's suffix, and a finding unless it is the cluster file's minor version.
func (i Image) matchVersion(holder, text string) (string, finding.List) {
	cluster := i.request.Cluster
	parsed, err := version.ParseGeneric(strings.TrimSpace(text))
	if err != nil || len(parsed.Components()) < 3 {
		return "", finding.List{i.request.Group.At.OSImageURL.Error(
			fmt.Sprintf("%s's Kubernetes version is given as %.40q, which is not a whole version", holder, text),
			fmt.Sprintf("pass it as in %s %s.3", versionFlag, cluster.KubernetesVersion))}
	}
	minor := fmt.Sprintf("%d.%d", parsed.Major(), parsed.Minor())
	whole := fmt.Sprintf("v%s.%d", minor, parsed.Patch())
	if cluster.KubernetesVersion != "" && minor != cluster.KubernetesVersion && (holder == "the layer" || !i.isOutgrown(whole)) {
		return whole, finding.List{cluster.At.KubernetesVersion.Error(holder+" holds Kubernetes "+whole,
			fmt.Sprintf("write %q, or use one from `ingot image build --kubernetes-version %s`", minor, cluster.KubernetesVersion))}
	}
	return whole, nil
}
