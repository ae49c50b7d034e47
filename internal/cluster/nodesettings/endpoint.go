package nodesettings

import (
	_ "embed"
	"fmt"
	"net/netip"
	"slices"

	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/ingot/ingot/internal/cluster/provider"
)

// Holder is what keeps the endpoint's address on one of several control plane nodes. It is empty
// where they share none: the only node has the address for good, or the user's own balancer has it.
type Holder string

// The holders.
const (
	ByKeepalived Holder = "keepalived"
	ByKubeVIP    Holder = "kube-vip"
)

const (
	endpointUnitPath = "/etc/systemd/system/ingot-endpoint.service"
	keepalivedPath   = ownFolder + "/keepalived.sh"
	startEndpoint    = "systemctl enable --now --no-reload ingot-endpoint.service"
)

const endpointUnit = `[Unit]
Description=Hold the address of the Kubernetes API
Before=kubelet.service
[Service]
%s
[Install]
WantedBy=multi-user.target
`

//go:embed keepalived.sh
var keepalivedScript []byte

// HolderScript prints the Holder of the node on which it runs.
const HolderScript = `if [ -e ` + keepalivedPath + ` ]; then printf ` + string(ByKeepalived) + `; else printf ` + string(ByKubeVIP) + `; fi`

func hasFile(spec bootstrapv1.KubeadmConfigSpec, path string) bool {
	return slices.ContainsFunc(spec.Files, func(f bootstrapv1.File) bool { return f.Path == path })
}

// HolderOf returns the one that a control plane's configuration starts.
func HolderOf(spec bootstrapv1.KubeadmConfigSpec) Holder {
	switch {
	case hasFile(spec, keepalivedPath):
		return ByKeepalived
	case slices.Contains(spec.PreKubeadmCommands, useSuperAdmin):
		return ByKubeVIP
	}
	return ""
}

// EndpointOnLoopback is for an only node whose network the user's own template sets up.
// Linux answers on every NIC for an address that it has on any, and lo's is left alone.
func EndpointOnLoopback(spec *bootstrapv1.KubeadmConfigSpec, endpoint netip.Addr) {
	n := node{spec: spec}
	n.addEndpointUnit(fmt.Sprintf("Type=oneshot\nRemainAfterExit=yes\nExecStart=/bin/sh -c \"ip address replace %s/32 dev lo\"", endpoint))
	n.before(startEndpoint)
}

// Keepalived has the control plane's nodes elect one that holds the endpoint. It needs no image and no API server.
func Keepalived(spec *bootstrapv1.KubeadmConfigSpec, endpoint netip.Addr) {
	n := node{spec: spec}
	n.write(keepalivedPath, "0644", keepalivedScript)
	n.addEndpointUnit(fmt.Sprintf("ExecStart=/bin/sh %s %s %s\nRestart=always\nRestartSec=3", keepalivedPath, provider.AddressPlaceholder, endpoint))
	// The first node needs the endpoint for kubeadm, and one that joins has no API server until then.
	n.before("if [ -f /run/kubeadm/kubeadm.yaml ]; then " + startEndpoint + "; fi")
	n.after(startEndpoint)
}

func (n *node) addEndpointUnit(service string) {
	n.addUnit(endpointUnitPath, fmt.Sprintf(endpointUnit, service))
}
