package addons

import (
	"cmp"
	"context"

	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/input/clusterfile"
)

const (
	ciliumRegistry = "quay.io"
	ciliumChart    = "oci://" + ciliumRegistry + "/cilium/charts/cilium"
	ciliumVersion  = "1.20.5"
)

// openKubeSystem keeps DNS alive where all traffic is denied by default, as EKS Anywhere does.
const openKubeSystem = `
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: allow-all-kube-system, namespace: kube-system}
spec: {podSelector: {}, policyTypes: [Ingress, Egress], ingress: [{}], egress: [{}]}
`

type values = clusterfile.Values

func (s sources) cilium(ctx context.Context, cluster *clusterfile.Cluster) ([]AddOn, finding.List) {
	chart := cluster.Cilium.Chart
	if chart.Source == "" && chart.SourceAt.Value != "" {
		return nil, nil // The file's reader has reported the fault.
	}
	chart.Source, chart.Version = cmp.Or(chart.Source, ciliumChart), cmp.Or(chart.Version, ciliumVersion)
	r, err := s.release(ctx, clusterfile.AddOn{Name: "cilium", Namespace: "kube-system", Chart: chart})
	if err != nil {
		return nil, finding.List{cluster.At.CNI.Error("Cilium's chart cannot be had: "+err.Error(),
			"name a copy with cniConfig.cilium.chart; or pass --cni bridge to use the built-in network")}
	}
	r.defaults = ciliumValues(cluster)
	if r.values()["policyEnforcementMode"] == "always" {
		return []AddOn{r, builtIn("the NetworkPolicy of kube-system", []byte(openKubeSystem))}, nil
	}
	return []AddOn{r}, nil
}

// ciliumValues starts from the choices that EKS Anywhere makes, so that a file means the same here.
func ciliumValues(cluster *clusterfile.Cluster) values {
	wanted := cluster.Cilium
	operator := values{"prometheus": values{"enabled": true}}
	all := values{
		"ipam":              values{"mode": "kubernetes"},
		"cni":               values{"chainingMode": "portmap", "exclusive": !wanted.SharesCNIFolder},
		"routingMode":       "tunnel",
		"tunnelProtocol":    "geneve",
		"rollOutCiliumPods": true,
		"envoy":             values{"enabled": false},
		"prometheus":        values{"enabled": true},
		"operator":          operator,
	}
	nodes := 0
	for _, group := range cluster.Groups() {
		nodes += group.Count
	}
	if nodes == 1 {
		operator["replicas"] = 1
	}
	// The nodes' containerd goes to the mirror by itself, but a copied image often has another digest.
	if cluster.RegistryMirror.Replacement(ciliumRegistry) != ciliumRegistry {
		all["image"], operator["image"] = values{"useDigest": false}, values{"useDigest": false}
	}
	if cluster.IsDualStack() {
		all["ipv6"] = values{"enabled": true}
	}
	if wanted.PolicyEnforcementMode != "" {
		all["policyEnforcementMode"] = wanted.PolicyEnforcementMode
	}
	if wanted.EgressMasqueradeInterfaces != "" {
		all["egressMasqueradeInterfaces"] = wanted.EgressMasqueradeInterfaces
	}
	if wanted.DirectRouting {
		all["routingMode"], all["autoDirectNodeRoutes"] = "native", true
		delete(all, "tunnelProtocol")
	}
	if wanted.IPv4NativeRoutingCIDR.IsValid() {
		all["ipv4NativeRoutingCIDR"] = wanted.IPv4NativeRoutingCIDR.String()
	}
	if wanted.IPv6NativeRoutingCIDR.IsValid() {
		all["ipv6NativeRoutingCIDR"] = wanted.IPv6NativeRoutingCIDR.String()
	}
	return all
}
