// Package podnetwork is the built-in network between pods: a bridge on each node,
// and a route to every other node's subnet. It needs no container image, since a
// small script on each node follows the list of nodes.
package podnetwork

import (
	_ "embed"
	"encoding/base64"
	"fmt"
	"net/netip"

	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
)

const scriptPath = "/usr/local/sbin/ingot-pod-network"

//go:embed pod-network.sh
var script string

const unit = `[Unit]
Description=Route pods' traffic between nodes
Wants=network-online.target
After=network-online.target
StartLimitIntervalSec=0

[Service]
ExecStart=` + scriptPath + ` follow %s
Restart=always
RestartSec=5

[Install]
WantedBy=multi-user.target
`

// networkd would otherwise take the routes away whenever it restarts.
const keepRoutes = "[Network]\nManageForeignRoutes=no\n"

// Apply adds the network to a node's configuration. Kubernetes gives each node a
// subnet of pods with nodeBits bits, and its first node the first.
func Apply(spec *bootstrapv1.KubeadmConfigSpec, pods netip.Prefix, nodeBits int) {
	pods = pods.Masked()
	for _, file := range []struct{ path, mode, content string }{
		{scriptPath, "0755", script},
		{"/etc/systemd/system/ingot-pod-network.service", "0644", fmt.Sprintf(unit, pods)},
		{"/etc/systemd/networkd.conf.d/ingot-pod-network.conf", "0644", keepRoutes},
	} {
		// Encoding hides the script's braces from cloud-init's template engine.
		spec.Files = append(spec.Files, bootstrapv1.File{
			Path: file.path, Permissions: file.mode, Encoding: bootstrapv1.Base64, Content: base64.StdEncoding.EncodeToString([]byte(file.content)),
		})
	}
	// The node that starts the cluster need not wait to be told its subnet.
	spec.PreKubeadmCommands = append(spec.PreKubeadmCommands,
		fmt.Sprintf("test ! -e /run/kubeadm/kubeadm.yaml || %s bridge %s", scriptPath, netip.PrefixFrom(pods.Addr(), nodeBits)))
	spec.PostKubeadmCommands = append(spec.PostKubeadmCommands, "systemctl enable --now --no-reload ingot-pod-network.service")
}
