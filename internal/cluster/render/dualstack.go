package render

import (
	"strconv"

	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/ingot/ingot/internal/cluster/provider"
	"github.com/ingot/ingot/internal/input/clusterfile"
)

// nodeAddresses returns the kubelet's node-ip.
func nodeAddresses(file *clusterfile.Cluster) string {
	if file.IsDualStack() {
		return provider.AddressPlaceholder + "," + provider.IPv6Placeholder
	}
	return provider.AddressPlaceholder
}

// nodeMaskArgs are the controller manager's. With two families it refuses the flag that names none.
func nodeMaskArgs(file *clusterfile.Cluster) []bootstrapv1.Arg {
	size := new(strconv.Itoa(file.NodeCIDRMaskSize))
	if !file.IsDualStack() {
		return []bootstrapv1.Arg{{Name: "node-cidr-mask-size", Value: size}}
	}
	return []bootstrapv1.Arg{
		{Name: "node-cidr-mask-size-ipv4", Value: size},
		{Name: "node-cidr-mask-size-ipv6", Value: new(strconv.Itoa(clusterfile.NodeIPv6MaskSize))},
	}
}
