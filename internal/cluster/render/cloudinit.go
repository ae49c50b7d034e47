package render

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/ingot/ingot/internal/cluster/provider"
	"github.com/ingot/ingot/internal/input/clusterfile"
	"github.com/ingot/ingot/internal/node/localstorage"
	"github.com/ingot/ingot/internal/node/podnetwork"
)

// endpointUnit is for a node whose network the user's own template sets up. Linux
// answers on every NIC for an address that it has on any, and lo's is left alone.
const endpointUnit = `[Unit]
Description=Hold the address of the Kubernetes API
Before=kubelet.service

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=/bin/sh -c "ip address replace %s/32 dev lo"

[Install]
WantedBy=multi-user.target
`

// cloudInitSystem is Debian, Ubuntu or Red Hat.
type cloudInitSystem struct{}

func (cloudInitSystem) addServices(spec *bootstrapv1.KubeadmConfigSpec, file *clusterfile.Cluster) error {
	if file.CNI == clusterfile.CNIBridge {
		podnetwork.Apply(spec, file.PodCIDR, file.NodeCIDRMaskSize)
	}
	if file.LocalStorage {
		localstorage.Apply(spec, provider.NamePlaceholder)
	}
	return nil
}

func (cloudInitSystem) holdEndpoint(spec *bootstrapv1.KubeadmConfigSpec, file *clusterfile.Cluster) error {
	spec.Files = append(spec.Files, bootstrapv1.File{
		Path:        "/etc/systemd/system/ingot-endpoint.service",
		Permissions: "0644",
		Content:     fmt.Sprintf(endpointUnit, file.ControlPlane.Endpoint),
	})
	spec.PreKubeadmCommands = append(spec.PreKubeadmCommands, "systemctl enable --now --no-reload ingot-endpoint.service")
	return nil
}

func (cloudInitSystem) adapt(*bootstrapv1.KubeadmConfigSpec, *clusterfile.Cluster, clusterfile.NodeGroup) ([]*corev1.Secret, error) {
	return nil, nil
}
