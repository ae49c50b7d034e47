package input

import (
	"slices"
	"strconv"
	"strings"

	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/input/clusterfile"
)

const adminLogin = clusterfile.DefaultUser

// CheckBottlerocket is for a group whose image has turned out to be Bottlerocket.
func (in *Inputs) CheckBottlerocket(group clusterfile.NodeGroup) finding.List {
	return CheckBottlerocket(in.Cluster, group, in.csvPath, Candidates(Install{Group: group}, in.Machines))
}

// CheckBottlerocket reports what a group asks that cannot work on Bottlerocket. machines
// are the rows of the file at csvPath that the group would use.
func CheckBottlerocket(cluster *clusterfile.Cluster, group clusterfile.NodeGroup, csvPath string, machines []hardware.Machine) (findings finding.List) {
	if version := cluster.KubernetesVersion; version != "" && version != clusterfile.BottlerocketMinor {
		findings.Add(group.At.OSFamily.Error("Bottlerocket for bare metal ended at Kubernetes "+clusterfile.BottlerocketMinor+", and the file asks for "+version,
			`use debian, ubuntu or redhat, or write kubernetesVersion: "`+clusterfile.BottlerocketMinor+`"`))
	}
	if cluster.CNI == clusterfile.CNIBridge {
		findings.Add(group.At.OSFamily.Warning("Bottlerocket cannot take the built-in pod network, so its nodes are not Ready until the cluster has another",
			"install a pod network, such as Cilium, once the API server answers"))
	}
	if slices.ContainsFunc(group.Users, func(user clusterfile.User) bool { return user.Name != adminLogin }) {
		findings.Add(group.At.Users.Warning("Bottlerocket has one login, "+adminLogin+", which gets the keys of all these users", "name the user "+adminLogin))
	}
	findings.Add(checkBottlerocketSettings(cluster, group)...)
	for _, m := range machines {
		findings.Add(checkBottlerocketLink(csvPath, m)...)
		// A template of the user's own can give the name.
		if m.VLAN != 0 && group.Template == "" {
			at := finding.Place{File: csvPath, Line: m.Line, Field: "vlan_id", Value: strconv.Itoa(m.VLAN)}
			findings.Add(at.Error("Bottlerocket needs the NIC's name for a VLAN, and this file has only its MAC",
				"use an untagged switch port, or a template of your own whose bottlerocket-seed action sets IFNAME to a name such as eno1"))
		}
	}
	return findings
}

func checkBottlerocketSettings(cluster *clusterfile.Cluster, group clusterfile.NodeGroup) (findings finding.List) {
	const (
		noShell = "cannot run, since Bottlerocket has no shell"
		fix     = "delete this, or use another osFamily"
	)
	if cluster.IsDualStack() {
		findings.Add(cluster.IPv6.PodsAt.Error("is an IPv6 range, and Bottlerocket's kubelet takes only one address", fix))
	}
	if len(group.PreKubeadmCommands) > 0 {
		findings.Add(group.At.PreKubeadmCommands.Error(noShell, fix))
	}
	if len(group.PostKubeadmCommands) > 0 {
		findings.Add(group.At.PostKubeadmCommands.Error(noShell, fix))
	}
	if len(group.Files) > 0 {
		findings.Add(group.At.Files.Error("cannot be written, since Bottlerocket makes its files from its settings", fix))
	}
	if _, err := group.KubeletOnBottlerocket(); err != nil {
		findings.Add(group.At.Kubelet.Error(strings.Join(strings.Fields(err.Error()), " "), "keep to clusterDNS and the fields of bottlerocketConfiguration.kubernetes"))
	}
	if m := cluster.RegistryMirror; m != nil && m.InsecureSkipVerify {
		findings.Add(cluster.At.RegistryMirror.Error("sets insecureSkipVerify, and Bottlerocket always checks a registry's certificate", "delete that, and give the mirror's CA as caCertContent"))
	}
	if cluster.ResolvConf != "" {
		findings.Add(group.At.OSFamily.Warning("Bottlerocket's kubelet takes no resolvConf, so pods get the node's own name servers", "delete clusterNetwork.dns"))
	}
	return findings
}
