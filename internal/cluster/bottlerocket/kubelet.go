package bottlerocket

import (
	"maps"
	"slices"

	"github.com/ingot/ingot/internal/input/clusterfile"
)

// kubernetes is the table settings.kubernetes.
type kubernetes struct {
	clusterfile.BottlerocketKubelet
	CPUManagerOptions  []string            `toml:"cpu-manager-policy-options,omitempty"`
	StandaloneMode     bool                `toml:"standalone-mode"`
	AuthenticationMode string              `toml:"authentication-mode"`
	ServerTLSBootstrap bool                `toml:"server-tls-bootstrap"`
	PauseImage         string              `toml:"pod-infra-container-image,omitempty"`
	NodeIP             string              `toml:"node-ip"`
	ProviderID         string              `toml:"provider-id,omitempty"`
	Labels             map[string]string   `toml:"node-labels,omitempty"`
	Taints             map[string][]string `toml:"node-taints,omitempty"`
}

func kubernetesOf(group clusterfile.NodeGroup) (kubernetes, error) {
	kubelet, err := group.KubeletOnBottlerocket()
	// The kubelet runs alone until the bootstrap container attaches it to the cluster.
	k := kubernetes{BottlerocketKubelet: kubelet, StandaloneMode: true, AuthenticationMode: "tls", Labels: group.Labels, Taints: map[string][]string{}}
	if k.ClusterDomain == "" {
		k.ClusterDomain = "cluster.local"
	}
	for _, option := range slices.Sorted(maps.Keys(k.CPUManagerPolicyOptions)) {
		if k.CPUManagerPolicyOptions[option] == "true" {
			k.CPUManagerOptions = append(k.CPUManagerOptions, option)
		}
	}
	for _, taint := range group.Taints {
		k.Taints[taint.Key] = append(k.Taints[taint.Key], taint.Value+":"+string(taint.Effect))
	}
	return k, err
}
