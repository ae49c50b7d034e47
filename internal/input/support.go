package input

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/input/clusterfile"
)

// The minor versions of Kubernetes 1 that the built-in Cluster API can set up.
const (
	oldestMinor = 31
	newestMinor = 37
)

func supportedVersions() string {
	return fmt.Sprintf("use a version from 1.%d to 1.%d", oldestMinor, newestMinor)
}

// checkSupport reports what a valid file may ask, but `create cluster` cannot do.
func (c *checker) checkSupport() {
	cluster := c.Cluster
	severity := finding.Warning
	if c.options.Creating {
		severity = finding.Error
	}
	beyond := func(at finding.Place, problem, fix string) { c.findings.Add(at.Finding(severity, problem, fix)) }

	c.checkVersion(beyond)
	if cluster.LocalStorage && slices.ContainsFunc(cluster.Groups(), func(g clusterfile.NodeGroup) bool { return g.OSFamily == clusterfile.Bottlerocket }) {
		beyond(cluster.LocalStorageAt, "needs a script on each node, and Bottlerocket has no shell", "delete it, and install a storage driver's chart instead")
	}
	c.checkVolumeDisks()
	if cluster.ManagementCluster != "" && !c.options.Managed {
		beyond(cluster.At.ManagementCluster, "asks for a cluster that another manages, so `create cluster` needs the way to that one",
			"pass its kubeconfig with --kubeconfig; or delete managementCluster, since Ingot needs none")
	}
	var nodes []*hardware.Machine
	for i, p := range c.pools {
		if i > 0 && p.Count == 0 {
			continue
		}
		if p.NoImage && p.OSFamily != clusterfile.Ubuntu && p.Steps == nil {
			beyond(p.At.OSImageURL, "is missing, and `create cluster` needs a node image: the operating system that it writes to the disk", clusterfile.NoImageFix)
		}
		var rows []hardware.Machine
		for _, m := range p.chosen() {
			nodes, rows = append(nodes, m), append(rows, *m)
		}
		if p.OSFamily == clusterfile.Bottlerocket {
			c.findings.Add(p.At.OSFamily.Warning("is experimental: Bottlerocket's images for bare metal ended at Kubernetes "+clusterfile.BottlerocketMinor+
				", which is past its end of life and older than Cluster API supports", supportedVersions()+", on debian, ubuntu or redhat"))
			findings := CheckBottlerocket(cluster, p.NodeGroup, c.csvPath, rows)
			if !c.options.Creating {
				findings = findings.AsWarnings()
			}
			c.findings.Add(findings...)
		}
	}
	if i := slices.IndexFunc(nodes, func(m *hardware.Machine) bool { return m.Address.Masked() != nodes[0].Address.Masked() }); i >= 0 && cluster.CNI == clusterfile.CNIBridge {
		beyond(cluster.At.CNI, fmt.Sprintf("the built-in pod network needs all nodes on one subnet, and those at %s and %s are not", c.where(nodes[0]), c.where(nodes[i])),
			"move them to one subnet, or use Cilium")
	}
}

func (c *checker) checkVersion(beyond func(at finding.Place, problem, fix string)) {
	cluster := c.Cluster
	versions := supportedVersions()
	switch minor, err := strconv.Atoi(strings.TrimPrefix(cluster.KubernetesVersion, "1.")); {
	case err != nil: // Already reported.
	case cluster.ControlPlane.OSFamily == clusterfile.Bottlerocket && cluster.KubernetesVersion == clusterfile.BottlerocketMinor:
	case minor < oldestMinor:
		beyond(cluster.At.KubernetesVersion, "is past its end of life, and `create cluster` cannot install it", versions)
	case minor > newestMinor:
		beyond(cluster.At.KubernetesVersion, "is newer than `create cluster` can install", versions)
	}
}
