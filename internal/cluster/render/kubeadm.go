package render

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/ingot/ingot/internal/cluster/nodesettings"
	"github.com/ingot/ingot/internal/cluster/provider"
	"github.com/ingot/ingot/internal/input/clusterfile"
)

// stopUnlessBootstrapped keeps kubeadm's error as the last thing in the output.
// Cluster API would otherwise go on to the next command.
const stopUnlessBootstrapped = "test -e /run/cluster-api/bootstrap-success.complete || exit 1"

// system is what differs from one family of operating systems to the next.
type system interface {
	// addServices adds the built-in pod network and local storage, as far as the file asks for them.
	addServices(spec *bootstrapv1.KubeadmConfigSpec, file *clusterfile.Cluster, controlPlane bool) error
	// holdEndpoint has the only control plane node answer at the endpoint, if the user's own template sets up its network.
	holdEndpoint(*bootstrapv1.KubeadmConfigSpec, *clusterfile.Cluster) error
	// prepareJoin is for a group that has nodes which join.
	prepareJoin(*bootstrapv1.KubeadmConfigSpec)
	// adapt takes the finished configuration, and returns the Secrets to which it then refers.
	adapt(*bootstrapv1.KubeadmConfigSpec, *clusterfile.Cluster, clusterfile.NodeGroup) ([]*corev1.Secret, error)
}

func (g Group) system() system {
	if g.Image.Bottlerocket {
		return bottlerocketSystem{}
	}
	return cloudInitSystem{}
}

// kubeadmConfig returns how a group's nodes become nodes, and the Secrets that this refers to.
func (g Group) kubeadmConfig(file *clusterfile.Cluster) (spec bootstrapv1.KubeadmConfigSpec, secrets []*corev1.Secret, err error) {
	g.Users = nodesettings.WithSSHKey(g.Users, file.Choices.SSHKey)
	manifest := g.Image.Manifest
	spec.PreKubeadmCommands = slices.Clone(manifest.PreKubeadmCommands)
	spec.PostKubeadmCommands = append([]string{stopUnlessBootstrapped}, manifest.PostKubeadmCommands...)
	if err := g.system().addServices(&spec, file, g.IsControlPlane); err != nil {
		return spec, nil, err
	}
	spec.PostKubeadmCommands = append(spec.PostKubeadmCommands, "sync")

	spec.JoinConfiguration.NodeRegistration = g.registration(file)
	if seconds := manifest.ControlPlaneTimeoutSeconds; seconds > 0 {
		spec.JoinConfiguration.Timeouts = bootstrapv1.Timeouts{
			ControlPlaneComponentHealthCheckSeconds: &seconds, KubeletHealthCheckSeconds: &seconds, KubernetesAPICallSeconds: &seconds,
			EtcdAPICallSeconds: &seconds, TLSBootstrapSeconds: &seconds, DiscoverySeconds: &seconds,
		}
	}
	if !g.IsControlPlane || g.Count > 1 {
		g.system().prepareJoin(&spec)
	}
	if g.IsControlPlane {
		if err := g.addControlPlane(&spec, file); err != nil {
			return spec, nil, err
		}
	}
	if g.EncryptsSecrets {
		nodesettings.EncryptSecrets(&spec, file.Name)
	}
	if g.IsHardened {
		if err := nodesettings.Harden(&spec, g.Kubelet, g.IsControlPlane); err != nil {
			return spec, nil, err
		}
	}
	if secrets, err = nodesettings.Apply(&spec, file, g.NodeGroup, g.IsControlPlane); err != nil {
		return spec, nil, err
	}
	more, err := g.system().adapt(&spec, file, g.NodeGroup)
	secrets = append(secrets, more...)
	for _, secret := range secrets {
		secret.ObjectMeta = metaOf(file, secret.Name)
	}
	return spec, secrets, err
}

func (g Group) registration(file *clusterfile.Cluster) bootstrapv1.NodeRegistrationOptions {
	options := bootstrapv1.NodeRegistrationOptions{
		Name: provider.NamePlaceholder,
		KubeletExtraArgs: []bootstrapv1.Arg{
			{Name: "node-ip", Value: new(nodeAddresses(file))},
			{Name: "provider-id", Value: new(provider.ProviderIDPlaceholder)},
		},
	}
	// With no workers, the control plane runs the workloads.
	if g.Taints != nil || g.IsControlPlane && !HasWorkers(file) {
		options.Taints = new(append([]corev1.Taint{}, g.Taints...))
	}
	return options
}

func (g Group) addControlPlane(spec *bootstrapv1.KubeadmConfigSpec, file *clusterfile.Cluster) error {
	cluster, manifest := &spec.ClusterConfiguration, g.Image.Manifest
	cluster.ControllerManager.ExtraArgs = nodeMaskArgs(file)
	cluster.Etcd.Local.ImageTag = manifest.EtcdImageTag
	cluster.DNS.ImageTag = manifest.CoreDNSImageTag
	cluster.ImageRepository = manifest.Preloaded.Repository
	cluster.Etcd.Local.ImageRepository, cluster.DNS.ImageRepository = manifest.Preloaded.EtcdRepository, manifest.Preloaded.CoreDNSRepository

	// The endpoint may be on the same NIC, so the node's own address must be named.
	own := bootstrapv1.APIEndpoint{AdvertiseAddress: provider.AddressPlaceholder}
	spec.InitConfiguration.LocalAPIEndpoint, spec.JoinConfiguration.ControlPlane = own, &bootstrapv1.JoinControlPlane{LocalAPIEndpoint: own}
	spec.InitConfiguration.NodeRegistration = g.registration(file)
	if g.Data != "" {
		spec.InitConfiguration.NodeRegistration.IgnorePreflightErrors = []string{"DirAvailable--var-lib-etcd"}
	}
	if g.Data != "" && manifest.CoreDNSImageTag != "" {
		// The data has CoreDNS already, and kubeadm gives up on a running version that it does not know.
		spec.InitConfiguration.SkipPhases = []string{"addon/coredns"}
	}
	// Cluster API insists that the two agree.
	spec.InitConfiguration.Timeouts = spec.JoinConfiguration.Timeouts

	if manifest.ControlPlaneTimeoutSeconds > 0 {
		nodesettings.ForEmulation(spec)
	}
	switch {
	case file.ControlPlane.SkipLoadBalancer:
	case g.Holder == nodesettings.ByKeepalived:
		nodesettings.Keepalived(spec, file.ControlPlane.Endpoint)
	case g.Holder == nodesettings.ByKubeVIP:
		return addKubeVIP(spec, file)
	case g.Steps != nil:
		return g.system().holdEndpoint(spec, file)
	}
	return nil
}

func addKubeVIP(spec *bootstrapv1.KubeadmConfigSpec, file *clusterfile.Cluster) error {
	return nodesettings.KubeVIP(spec, file, file.Choices.KubeVIPImage)
}
