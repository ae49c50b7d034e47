package inputs

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/clusterfile"
	"github.com/ingot/ingot/internal/finding"
)

// The minor versions of Kubernetes 1 that the built-in Cluster API can set up.
const (
	oldestMinor = 31
	newestMinor = 37
)

// checkSupport reports what a valid file may ask, but `create cluster` cannot do.
func (c *checker) checkSupport() {
	cluster := c.Cluster
	severity := finding.Warning
	if c.options.Creating {
		severity = finding.Error
	}
	beyond := func(at finding.Place, problem, fix string) { c.findings.Add(at.Finding(severity, problem, fix)) }

	versions := fmt.Sprintf("use a version from 1.%d to 1.%d", oldestMinor, newestMinor)
	switch minor, err := strconv.Atoi(strings.TrimPrefix(cluster.KubernetesVersion, "1.")); {
	case err != nil: // Already reported.
	case minor < oldestMinor:
		beyond(cluster.At.KubernetesVersion, "is past its end of life, and `create cluster` cannot install it", versions)
	case minor > newestMinor:
		beyond(cluster.At.KubernetesVersion, "is newer than `create cluster` can install", versions)
	}
	if cluster.CNI == clusterfile.CNICilium {
		beyond(cluster.At.CNI, "`create cluster` cannot yet install Cilium as the network between pods", "pass --cni bridge to use the built-in network, which lets every pod reach every other (it enforces no NetworkPolicy)")
	}
	if cluster.ManagementCluster != "" {
		beyond(cluster.At.ManagementCluster, "asks for a cluster that another manages, which `create cluster` cannot make yet", "delete managementCluster, or give the cluster's own name")
	}
	if cluster.ControlPlane.Count > 1 {
		beyond(cluster.ControlPlane.At.Count, "`create cluster` can make only one control plane node so far", "write count: 1")
	}
	for i, p := range c.pools {
		if i > 0 && p.Count == 0 {
			continue
		}
		if i > 0 {
			beyond(p.At.Count, "`create cluster` cannot make worker nodes yet", "delete workerNodeGroupConfigurations; pods then run on the control plane node")
		}
		if p.Template != "" {
			beyond(p.At.Template, "`create cluster` cannot run a template of your own yet", "delete templateRef to use the default, which `ingot generate tinkerbelltemplateconfig` prints")
		}
		if p.OSFamily == clusterfile.Bottlerocket {
			beyond(p.At.OSFamily, "Bottlerocket for bare metal ended at Kubernetes 1.28, and `create cluster` cannot install it", versions+", on debian, ubuntu or redhat")
		}
		if p.NoImage {
			beyond(p.At.OSImageURL, "is missing, and `create cluster` needs a node image: the operating system that it writes to the disk", clusterfile.NoImageFix)
		}
	}
	c.checkBMCs()
	for _, m := range c.pools[0].chosen() {
		if m.Arch == hardware.ArchAArch64 {
			at := finding.Place{File: c.csvPath, Line: m.Line, Field: "arch", Value: m.Arch}
			beyond(at, "this machine would be chosen for the control plane, and `create cluster` can install only x86_64 so far", "change its labels or the selector, so that an x86_64 machine is chosen")
		}
	}
}

// checkBMCs warns once, however many rows have one.
func (c *checker) checkBMCs() {
	if i := slices.IndexFunc(c.Machines, func(m hardware.Machine) bool { return m.BMC != nil }); i >= 0 {
		at := finding.Place{File: c.csvPath, Line: c.Machines[i].Line, Field: "bmc_ip"}
		c.findings.Add(at.Warning("`create cluster` cannot switch machines on through their BMCs (management controllers) yet",
			"power the machine on by hand when Ingot asks, with network boot first in its boot order"))
	}
}
