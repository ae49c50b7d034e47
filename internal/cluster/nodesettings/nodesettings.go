// Package nodesettings turns the cluster file's settings for a group of nodes into
// the files, commands and kubeadm fields of Cluster API's bootstrap configuration.
//
// Cluster API pastes these into a Jinja template of YAML, in which the provider then
// replaces PROVIDER_ID. So users' files and commands travel as base64.
package nodesettings

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/ingot/ingot/internal/input/clusterfile"
	"github.com/ingot/ingot/internal/installer/sshd"
)

// Apply adds a group's settings to its base configuration. The same input gives the
// same output.
//
// It returns the Secrets to which spec now refers, with no namespace set. They must be
// stored beside it. A Secret's name changes with its content, passwords excepted, so
// one that exists must be updated.
func Apply(spec *bootstrapv1.KubeadmConfigSpec, cluster *clusterfile.Cluster, group clusterfile.NodeGroup, controlPlane bool) ([]*corev1.Secret, error) {
	// The base's lists may be shared with other groups.
	*spec = *spec.DeepCopy()
	n := &node{spec, map[string]storedFile{}}
	n.addUsers(group.Users)
	// The seed of Ingot's own template has this file. The user's template may write no seed.
	if group.TemplateText(nil) != "" {
		n.write("/"+sshd.DropIn, "0644", []byte(sshd.KeysOnly))
	}
	n.addNTP(group.NTPServers)
	n.addKubelet(cluster.ResolvConf, group.Kubelet, controlPlane)
	if controlPlane {
		n.addAPIServer(cluster.ControlPlane)
	}
	if cluster.IsDualStack() {
		n.addIPv6Forwarding()
	}
	if cluster.Proxy != nil {
		n.addProxy(cluster)
	}
	if cluster.RegistryMirror != nil {
		if err := n.addMirror(cluster.RegistryMirror); err != nil {
			return nil, fmt.Errorf("registryMirrorConfiguration: %w", err)
		}
	}
	if cluster.Proxy != nil || cluster.RegistryMirror != nil {
		// containerd may have started before cloud-init wrote its files.
		n.before("systemctl daemon-reload && systemctl restart containerd || exit 1")
	}
	n.addExtras(group)
	return n.seal(cluster.Name), nil
}

// node is one group's configuration while it is being made.
type node struct {
	spec *bootstrapv1.KubeadmConfigSpec
	// stored are the files that go into the Secret, by their path in spec.
	stored map[string]storedFile
}

func (n *node) before(command string) {
	n.spec.PreKubeadmCommands = append(n.spec.PreKubeadmCommands, command)
}

// after leaves a final sync in its place.
func (n *node) after(command string) {
	commands := n.spec.PostKubeadmCommands
	end := len(commands)
	if end > 0 && commands[end-1] == "sync" {
		end--
	}
	n.spec.PostKubeadmCommands = slices.Insert(commands, end, command)
}
