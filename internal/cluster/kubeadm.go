package cluster

import (
	"fmt"
	"net/netip"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/ingot/ingot/internal/clusterfile"
	"github.com/ingot/ingot/internal/layer"
	"github.com/ingot/ingot/internal/provider"
	"github.com/ingot/ingot/internal/yamltext"
)

// cloud-init fills these in from the seed, since the machine is chosen later.
const (
	nodeName    = "{{ ds.meta_data.local_hostname }}"
	nodeAddress = "{{ ds.meta_data.local_ipv4 }}"
)

// stopUnlessBootstrapped keeps kubeadm's error as the last thing in the output.
// Cluster API would otherwise go on to the next command.
const stopUnlessBootstrapped = "test -e /run/cluster-api/bootstrap-success.complete || exit 1"

// bridgeConfig is the built-in pod network, for one subnet.
const bridgeConfig = `{
  "cniVersion": "1.0.0",
  "name": "ingot-bridge",
  "plugins": [
    {
      "type": "bridge",
      "bridge": "cni0",
      "isDefaultGateway": true,
      "ipMasq": true,
      "hairpinMode": true,
      "ipam": {"type": "host-local", "subnet": "%s", "dataDir": "/run/cni-ipam"}
    },
    {"type": "portmap", "capabilities": {"portMappings": true} }
  ]
}
`

func kubeadmConfig(file *clusterfile.Cluster, manifest layer.Manifest) bootstrapv1.KubeadmConfigSpec {
	// Kubernetes gives its first node the first subnet of the pod range.
	podSubnet := netip.PrefixFrom(file.PodCIDR.Masked().Addr(), file.NodeCIDRMaskSize)
	spec := bootstrapv1.KubeadmConfigSpec{
		Files: []bootstrapv1.File{
			{Path: "/etc/cni/net.d/10-ingot-bridge.conflist", Permissions: "0644", Content: fmt.Sprintf(bridgeConfig, podSubnet)},
		},
		PreKubeadmCommands:  manifest.PreKubeadmCommands,
		PostKubeadmCommands: append(append([]string{stopUnlessBootstrapped}, manifest.PostKubeadmCommands...), "sync"),
	}

	cluster := &spec.ClusterConfiguration
	cluster.APIServer.CertSANs = file.ControlPlane.CertSANs
	cluster.ControllerManager.ExtraArgs = []bootstrapv1.Arg{{Name: "node-cidr-mask-size", Value: new(strconv.Itoa(file.NodeCIDRMaskSize))}}
	cluster.Etcd.Local.ImageTag = manifest.EtcdImageTag
	cluster.DNS.ImageTag = manifest.CoreDNSImageTag

	// The endpoint is a second address on the same NIC, so the node's own must be named.
	spec.InitConfiguration.LocalAPIEndpoint.AdvertiseAddress = nodeAddress
	spec.InitConfiguration.NodeRegistration = bootstrapv1.NodeRegistrationOptions{
		Name: nodeName,
		// With no workers, the control plane runs the workloads.
		Taints: &[]corev1.Taint{},
		KubeletExtraArgs: []bootstrapv1.Arg{
			{Name: "node-ip", Value: new(nodeAddress)},
			{Name: "provider-id", Value: new(provider.ProviderIDPlaceholder)},
		},
	}
	if seconds := manifest.ControlPlaneTimeoutSeconds; seconds > 0 {
		spec.InitConfiguration.Timeouts = bootstrapv1.Timeouts{
			ControlPlaneComponentHealthCheckSeconds: &seconds, KubeletHealthCheckSeconds: &seconds, KubernetesAPICallSeconds: &seconds,
		}
		// Cluster API insists that the two agree.
		spec.JoinConfiguration.Timeouts = spec.InitConfiguration.Timeouts
	}

	// Cluster API pastes these into a Jinja template of YAML as they are.
	for _, user := range file.ControlPlane.Users {
		spec.Users = append(spec.Users, bootstrapv1.User{
			Name: yamltext.Quote(user.Name), SSHAuthorizedKeys: quoteAll(user.SSHAuthorizedKeys),
			Shell: "/bin/bash", Sudo: "ALL=(ALL) NOPASSWD:ALL",
		})
	}
	if servers := file.ControlPlane.NTPServers; len(servers) > 0 {
		spec.NTP = bootstrapv1.NTP{Enabled: new(true), Servers: quoteAll(servers)}
	}
	return spec
}

func quoteAll(texts []string) (quoted []string) {
	for _, text := range texts {
		quoted = append(quoted, yamltext.Quote(text))
	}
	return quoted
}
