package render

import (
	"slices"
	"strings"

	"k8s.io/utils/ptr"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/ingot/ingot/internal/cluster/osimage"
	"github.com/ingot/ingot/internal/image/layer"
	"github.com/ingot/ingot/internal/installer/installtemplate"
)

// ImageOf returns what a group's stored objects tell of the image that they were rendered for.
// A node's settings can so be changed years after that file has gone.
func ImageOf(config bootstrapv1.KubeadmConfigSpec, version, template string) osimage.Ready {
	cluster := config.ClusterConfiguration
	image := osimage.Ready{Source: installtemplate.ImageOf(template), Manifest: layer.Manifest{
		KubernetesVersion:          version,
		EtcdImageTag:               cluster.Etcd.Local.ImageTag,
		CoreDNSImageTag:            cluster.DNS.ImageTag,
		ControlPlaneTimeoutSeconds: ptr.Deref(config.JoinConfiguration.Timeouts.ControlPlaneComponentHealthCheckSeconds, 0),
		Preloaded: layer.Preloaded{
			Repository: cluster.ImageRepository, EtcdRepository: cluster.Etcd.Local.ImageRepository, CoreDNSRepository: cluster.DNS.ImageRepository,
		},
	}}
	image.Layer, image.ReplacesKubernetes = installtemplate.LayerOf(template)
	for _, command := range config.PreKubeadmCommands {
		if isImagesOwn(command) {
			image.Manifest.PreKubeadmCommands = append(image.Manifest.PreKubeadmCommands, command)
		}
	}
	if last := slices.IndexFunc(config.PostKubeadmCommands, isImagesOwn); last > 0 {
		image.Manifest.PostKubeadmCommands = slices.Clone(config.PostKubeadmCommands[1 : last+1])
	}
	return image
}

func isImagesOwn(command string) bool {
	return strings.HasPrefix(command, "/usr/local/sbin/ingot-") && strings.HasSuffix(command, "-kubeadm")
}
