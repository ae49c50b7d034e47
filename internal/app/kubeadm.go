package app

import (
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/ingot/ingot/internal/cluster/bottlerocket"
	"github.com/ingot/ingot/internal/cluster/nodesettings"
	"github.com/ingot/ingot/internal/cluster/provider"
	"github.com/ingot/ingot/internal/input/clusterfile"
	"github.com/ingot/ingot/internal/node/localstorage"
	"github.com/ingot/ingot/internal/node/podnetwork"
)

// stopUnlessBootstrapped keeps kubeadm's error as the last thing in the output.
// Cluster API would otherwise go on to the next command.
const stopUnlessBootstrapped = "test -e /run/cluster-api/bootstrap-success.complete || exit 1"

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

// kubeadmConfig returns how a group's nodes become nodes, and the Secrets that this refers to.
func (p *Plan) kubeadmConfig(g *group) (spec bootstrapv1.KubeadmConfigSpec, secrets []client.Object, err error) {
	file, manifest := p.Cluster, g.ready.Manifest
	spec.PreKubeadmCommands = slices.Clone(manifest.PreKubeadmCommands)
	spec.PostKubeadmCommands = append([]string{stopUnlessBootstrapped}, manifest.PostKubeadmCommands...)
	if file.CNI == clusterfile.CNIBridge {
		podnetwork.Apply(&spec, file.PodCIDR, file.NodeCIDRMaskSize)
	}
	if file.LocalStorage {
		if g.ready.Bottlerocket {
			return spec, nil, fmt.Errorf("%s needs a script on each node, and the image of %s is Bottlerocket, which has no shell: delete the field", localStorageSetting, g.Name)
		}
		localstorage.Apply(&spec, provider.NamePlaceholder)
	}
	spec.PostKubeadmCommands = append(spec.PostKubeadmCommands, "sync")

	spec.JoinConfiguration.NodeRegistration = p.registration(g)
	if seconds := manifest.ControlPlaneTimeoutSeconds; seconds > 0 {
		spec.JoinConfiguration.Timeouts = bootstrapv1.Timeouts{
			ControlPlaneComponentHealthCheckSeconds: &seconds, KubeletHealthCheckSeconds: &seconds, KubernetesAPICallSeconds: &seconds,
			EtcdAPICallSeconds: &seconds, TLSBootstrapSeconds: &seconds, DiscoverySeconds: &seconds,
		}
	}
	if g.controlPlane {
		if err := p.addControlPlane(&spec, g); err != nil {
			return spec, nil, err
		}
	}
	settings, err := nodesettings.Apply(&spec, file, g.NodeGroup, g.controlPlane)
	if err == nil && g.ready.Bottlerocket {
		var more []*corev1.Secret
		more, err = bottlerocket.Adapt(&spec, file, g.NodeGroup, p.Bottlerocket)
		settings = append(settings, more...)
	}
	for _, secret := range settings {
		secret.ObjectMeta = p.meta(secret.Name)
		secrets = append(secrets, secret)
	}
	return spec, secrets, err
}

// hasPodNetwork tells whether nodes get Ready with no help from the user.
func (p *Plan) hasPodNetwork() bool {
	isBottlerocket := func(g *group) bool { return g.image.Bottlerocket || g.OSFamily == clusterfile.Bottlerocket }
	return p.Cluster.CNI == clusterfile.CNICilium || p.Cluster.CNI == clusterfile.CNIBridge && !slices.ContainsFunc(p.groups, isBottlerocket)
}

func (p *Plan) registration(g *group) bootstrapv1.NodeRegistrationOptions {
	options := bootstrapv1.NodeRegistrationOptions{
		Name: provider.NamePlaceholder,
		KubeletExtraArgs: []bootstrapv1.Arg{
			{Name: "node-ip", Value: new(provider.AddressPlaceholder)},
			{Name: "provider-id", Value: new(provider.ProviderIDPlaceholder)},
		},
	}
	// With no workers, the control plane runs the workloads.
	if g.Taints != nil || g.controlPlane && !p.hasWorkers() {
		options.Taints = new(append([]corev1.Taint{}, g.Taints...))
	}
	return options
}

func (p *Plan) addControlPlane(spec *bootstrapv1.KubeadmConfigSpec, g *group) error {
	cluster, manifest := &spec.ClusterConfiguration, g.ready.Manifest
	cluster.ControllerManager.ExtraArgs = []bootstrapv1.Arg{{Name: "node-cidr-mask-size", Value: new(strconv.Itoa(p.Cluster.NodeCIDRMaskSize))}}
	cluster.Etcd.Local.ImageTag = manifest.EtcdImageTag
	cluster.DNS.ImageTag = manifest.CoreDNSImageTag
	cluster.ImageRepository = manifest.Preloaded.Repository
	cluster.Etcd.Local.ImageRepository, cluster.DNS.ImageRepository = manifest.Preloaded.EtcdRepository, manifest.Preloaded.CoreDNSRepository

	// The endpoint may be on the same NIC, so the node's own address must be named.
	own := bootstrapv1.APIEndpoint{AdvertiseAddress: provider.AddressPlaceholder}
	spec.InitConfiguration.LocalAPIEndpoint, spec.JoinConfiguration.ControlPlane = own, &bootstrapv1.JoinControlPlane{LocalAPIEndpoint: own}
	spec.InitConfiguration.NodeRegistration = p.registration(g)
	// Cluster API insists that the two agree.
	spec.InitConfiguration.Timeouts = spec.JoinConfiguration.Timeouts

	switch address, ownTemplate := p.secondAddress(), g.Steps != nil; {
	case p.Cluster.ControlPlane.SkipLoadBalancer:
	case !address.IsValid() || ownTemplate && g.ready.Bottlerocket:
		return nodesettings.KubeVIP(spec, p.Cluster, p.KubeVIPImage)
	case ownTemplate:
		spec.Files = append(spec.Files, bootstrapv1.File{
			Path: "/etc/systemd/system/ingot-endpoint.service", Permissions: "0644", Content: fmt.Sprintf(endpointUnit, address),
		})
		spec.PreKubeadmCommands = append(spec.PreKubeadmCommands, "systemctl enable --now --no-reload ingot-endpoint.service")
	}
	return nil
}
