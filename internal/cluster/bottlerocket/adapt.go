// Package bottlerocket lets upstream Cluster API set up Bottlerocket, which has
// no cloud-init, shell or kubeadm. Adapt sends a node group's settings along
// with its kubeadm configuration. Translate turns what Cluster API makes of both
// into user-data.toml, for a host container that brings kubeadm and runs it.
package bottlerocket

import (
	"encoding/base64"
	"fmt"
	"path"
	"strings"

	corev1 "k8s.io/api/core/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	"sigs.k8s.io/yaml"

	"github.com/ingot/ingot/internal/input/clusterfile"
)

// The bootstrap container's kubeadmFolder is a link to the host's hostFolder.
// Static pods run on the host, so their volumes need the host's name for it.
const (
	kubeadmFolder   = "/etc/kubernetes/"
	manifestsFolder = kubeadmFolder + "manifests/"
	hostFolder      = "/var/lib/kubeadm/"
)

// Adapt makes a group's finished kubeadm configuration fit for Bottlerocket. The
// node's name and its kubelet's node-ip and provider-id must be set. What needs
// cloud-init is dropped: commands, users, NTP, and files that kubeadm does not read.
//
// It returns the Secrets to which spec now refers, with no namespace set. They must
// be stored beside it. A Secret's name changes with its content, passwords excepted.
func Adapt(spec *bootstrapv1.KubeadmConfigSpec, cluster *clusterfile.Cluster, group clusterfile.NodeGroup, options clusterfile.BottlerocketImages) ([]*corev1.Secret, error) {
	spec.BootCommands, spec.PreKubeadmCommands, spec.PostKubeadmCommands = nil, nil, nil
	spec.Users, spec.NTP = nil, bootstrapv1.NTP{}
	files, err := kubeadmFiles(spec.Files)
	if err != nil {
		return nil, err
	}
	node := spec.JoinConfiguration.NodeRegistration
	// Only the control plane has an init configuration.
	if first := spec.InitConfiguration.NodeRegistration; first.Name != "" {
		node = first
		adaptControlPlane(&spec.ClusterConfiguration)
	}
	config, err := settingsOf(cluster, group, options)
	if err != nil {
		return nil, err
	}
	secret, err := pack(cluster.Name, node, config)
	if err != nil {
		return nil, err
	}
	source := bootstrapv1.FileSource{Secret: bootstrapv1.SecretFileSource{Name: secret.Name, Key: parcelKey}}
	spec.Files = append(files, bootstrapv1.File{Path: parcelPath, Permissions: "0600", ContentFrom: source})
	return []*corev1.Secret{secret}, nil
}

func adaptControlPlane(config *bootstrapv1.ClusterConfiguration) {
	config.CertificatesDir = hostFolder + "pki"
	// A volume of this name replaces kubeadm's own.
	kubeconfig := func(name string) bootstrapv1.HostPathMount {
		return bootstrapv1.HostPathMount{
			Name: "kubeconfig", HostPath: hostFolder + name, MountPath: kubeadmFolder + name, PathType: corev1.HostPathFile, ReadOnly: new(true),
		}
	}
	config.ControllerManager.ExtraVolumes = append(volumesOnHost(config.ControllerManager.ExtraVolumes), kubeconfig("controller-manager.conf"))
	config.Scheduler.ExtraVolumes = append(volumesOnHost(config.Scheduler.ExtraVolumes), kubeconfig("scheduler.conf"))
	config.APIServer.ExtraVolumes = volumesOnHost(config.APIServer.ExtraVolumes)
}

func volumesOnHost(volumes []bootstrapv1.HostPathMount) (moved []bootstrapv1.HostPathMount) {
	for _, volume := range volumes {
		volume.HostPath = onHost(volume.HostPath)
		moved = append(moved, volume)
	}
	return moved
}

func onHost(name string) string {
	if rest, ok := strings.CutPrefix(name+"/", kubeadmFolder); ok {
		return path.Join(hostFolder, rest)
	}
	return name
}

// kubeadmFiles returns the files that reach the host. Any other would stay in the container.
func kubeadmFiles(files []bootstrapv1.File) (kept []bootstrapv1.File, err error) {
	for _, f := range files {
		if strings.HasPrefix(f.Path, manifestsFolder) && f.Content != "" {
			if f, err = podOnHost(f); err != nil {
				return nil, fmt.Errorf("the static pod %s: %w", f.Path, err)
			}
		}
		if strings.HasPrefix(onHost(f.Path), hostFolder) {
			kept = append(kept, f)
		}
	}
	return kept, nil
}

func podOnHost(manifest bootstrapv1.File) (bootstrapv1.File, error) {
	plain := file{Path: manifest.Path, Encoding: string(manifest.Encoding), Content: manifest.Content}
	if err := plain.decode(); err != nil {
		return manifest, err
	}
	var pod corev1.Pod
	if err := yaml.Unmarshal([]byte(plain.Content), &pod); err != nil {
		return manifest, err
	}
	for _, volume := range pod.Spec.Volumes {
		if volume.HostPath != nil {
			volume.HostPath.Path = onHost(volume.HostPath.Path)
		}
	}
	text, err := yaml.Marshal(pod)
	manifest.Encoding, manifest.Content = bootstrapv1.Base64, base64.StdEncoding.EncodeToString(text)
	return manifest, err
}
