package bottlerocket

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/ingot/ingot/internal/clusterfile"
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
	kubelet, err := kubeletOf(group)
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

// kubeletOf lays a group's kubeletConfiguration over its bottlerocketConfiguration.
func kubeletOf(group clusterfile.NodeGroup) (clusterfile.BottlerocketKubelet, error) {
	var merged struct {
		clusterfile.BottlerocketKubelet `yaml:",inline"`
		ClusterDNS                      []netip.Addr         `yaml:"clusterDNS"`
		Others                          map[string]yaml.Node `yaml:",inline"`
	}
	// Going through text copies the maps, which groups with one machine config share.
	base, err := yaml.Marshal(group.BottlerocketKubelet)
	if err := errors.Join(err, yaml.Unmarshal(base, &merged), yaml.Unmarshal(group.Kubelet, &merged)); err != nil {
		return clusterfile.BottlerocketKubelet{}, fmt.Errorf("a value is not one that Bottlerocket takes: %w", err)
	}
	if len(merged.Others) > 0 {
		return clusterfile.BottlerocketKubelet{}, fmt.Errorf("there is no setting in Bottlerocket for %v", slices.Sorted(maps.Keys(merged.Others)))
	}
	if len(merged.ClusterDNS) > 0 {
		merged.ClusterDNSIPs = merged.ClusterDNS
	}
	return merged.BottlerocketKubelet, nil
}
