package clusterfile

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"go.yaml.in/yaml/v3"
)

// KubeletOnBottlerocket lays a group's kubeletConfiguration over its bottlerocketConfiguration.
func (group NodeGroup) KubeletOnBottlerocket() (BottlerocketKubelet, error) {
	var merged struct {
		BottlerocketKubelet `yaml:",inline"`
		ClusterDNS          []netip.Addr         `yaml:"clusterDNS"`
		Others              map[string]yaml.Node `yaml:",inline"`
	}
	// Going through text copies the maps, which groups with one machine config share.
	base, err := yaml.Marshal(group.BottlerocketKubelet)
	if err := errors.Join(err, yaml.Unmarshal(base, &merged), yaml.Unmarshal(group.Kubelet, &merged)); err != nil {
		return BottlerocketKubelet{}, fmt.Errorf("a value is not one that Bottlerocket takes: %w", err)
	}
	if len(merged.Others) > 0 {
		return BottlerocketKubelet{}, fmt.Errorf("there is no setting in Bottlerocket for %v", slices.Sorted(maps.Keys(merged.Others)))
	}
	if len(merged.ClusterDNS) > 0 {
		merged.ClusterDNSIPs = merged.ClusterDNS
	}
	return merged.BottlerocketKubelet, nil
}

// BottlerocketMinor is the last version of Kubernetes for which Bottlerocket had an image for bare metal.
const BottlerocketMinor = "1.28"
