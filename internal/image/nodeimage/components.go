package nodeimage

import (
	"fmt"

	"github.com/ingot/ingot/internal/base/arch"
)

// The versions of the components, which module/go.mod.txt must name too.
const (
	// containerd 2.3 has long-term support. 2.4 is to drop registry.configs, where a mirror's login goes.
	containerdVersion = "2.3.7"
	crictlVersion     = "1.36.0"
	coreDNSVersion    = "1.13.2"
	// Later releases of metrics-server need a newer Go than Ingot does.
	metricsServerVersion = "0.9.0"
)

const metricsServerImage = MetricsServerRepository + ":v" + metricsServerVersion

// releaseSite is where the components' makers publish them.
const releaseSite = "https://github.com"

// component is software that a node needs, and that neither Kubernetes' release
// nor Debian has in a version that will do. It can be downloaded or compiled.
type component struct {
	name, version string
	// archive is the path of a gzipped tar file on the release site. Its checksum's path adds checksumSuffix.
	archive, checksumSuffix string
	// programs are Go packages. Each one's last element is the program's name, in the archive too.
	programs []string
}

func (c component) String() string { return c.name + " " + c.version }

// nodeComponents returns what every image and layer gets.
func nodeComponents(a arch.Arch) []component {
	const commands = "github.com/containerd/containerd/v2/cmd/"
	return []component{{
		name:    "containerd",
		version: containerdVersion,
		archive: fmt.Sprintf("/containerd/containerd/releases/download/v%s/containerd-static-%[1]s-linux-%s.tar.gz",
			containerdVersion, a),
		checksumSuffix: ".sha256sum",
		programs:       []string{commands + "containerd", commands + "containerd-shim-runc-v2", commands + "ctr"},
	}, {
		name:    "crictl",
		version: crictlVersion,
		archive: fmt.Sprintf("/kubernetes-sigs/cri-tools/releases/download/v%s/crictl-v%[1]s-linux-%s.tar.gz",
			crictlVersion, a),
		checksumSuffix: ".sha256",
		programs:       []string{"sigs.k8s.io/cri-tools/cmd/crictl"},
	}}
}

// coreDNS is needed only where the recipe assembles the control plane's images.
func coreDNS(a arch.Arch) component {
	return component{
		name:           "CoreDNS",
		version:        coreDNSVersion,
		archive:        fmt.Sprintf("/coredns/coredns/releases/download/v%s/coredns_%[1]s_linux_%s.tgz", coreDNSVersion, a),
		checksumSuffix: ".sha256",
		programs:       []string{"./coredns"},
	}
}

// metricsServer is compiled where CoreDNS is. It has no archive, so without Go the image does without it.
func metricsServer() component {
	return component{name: "metrics-server", version: metricsServerVersion, programs: []string{"sigs.k8s.io/metrics-server/cmd/metrics-server"}}
}
