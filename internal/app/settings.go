package app

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/ingot/ingot/internal/base/redact"
	"github.com/ingot/ingot/internal/input/clusterfile"
)

// settingsAnnotation on a group's object holds its settings, as of its last install.
const settingsAnnotation = "ingot/settings"

// settings has a digest of each thing in the cluster file that reaches a node only
// when it is installed, under the name by which the user knows it. It is taken from
// the file and not from what Ingot makes of it, so that a newer Ingot finds no change.
type settings map[string]string

func settingsOf(file *clusterfile.Cluster, g clusterfile.NodeGroup, controlPlane bool) settings {
	s := settings{}
	note(s, "kubernetesVersion", file.KubernetesVersion)
	note(s, "clusterNetwork.pods", file.PodCIDR)
	note(s, "clusterNetwork.services", file.ServiceCIDR)
	note(s, "clusterNetwork.nodes", file.NodeCIDRMaskSize)
	note(s, "cniConfig", file.CNI)
	note(s, localStorageSetting, file.LocalStorage)
	note(s, "endpoint", file.ControlPlane.Endpoint)
	// A password could be guessed from its digest.
	if proxy := file.Proxy; proxy != nil {
		note(s, "proxyConfiguration", append([]string{redact.URL(proxy.HTTP), redact.URL(proxy.HTTPS)}, proxy.NoProxy...))
	}
	note(s, "registryMirrorConfiguration", file.RegistryMirror)
	note(s, "clusterNetwork.dns", file.ResolvConf)
	note(s, imageSetting, g.OSImageURL)
	note(s, "templateRef", g.TemplateText(nil))
	note(s, "hardwareSelector", g.Affinity)
	note(s, "taints", g.Taints)
	note(s, "kubeletConfiguration", g.Kubelet)
	note(s, "users", g.Users)
	note(s, "hostOSConfiguration", g.HostOS)
	var files []string
	for _, f := range g.Files {
		files = append(files, f.Path, f.Permissions, f.Owner, digest(f.Content))
	}
	note(s, "files", files)
	note(s, "preKubeadmCommands", g.PreKubeadmCommands)
	note(s, "postKubeadmCommands", g.PostKubeadmCommands)
	if controlPlane {
		note(s, "certSans", file.ControlPlane.CertSANs)
		note(s, "skipLoadBalancerDeployment", file.ControlPlane.SkipLoadBalancer)
		note(s, "apiServerExtraArgs", file.ControlPlane.APIServerExtraArgs)
		note(s, "auditPolicyContent", file.ControlPlane.AuditPolicy)
	}
	return s
}

func note[T any](s settings, name string, value T) {
	var tree any
	_ = json.Unmarshal([]byte(jsonOf(value)), &tree) // It is JSON.
	if tree = withoutNoise(tree); !isUnset(tree) {
		s[name] = digest(tree)
	}
}

func isUnset(value any) bool { return value == nil || value == "" || value == false || value == 0.0 }

// withoutNoise drops the fields of Go structs that are not set, which a newer Ingot
// has more of, and those that tell where in the file a value stood.
func withoutNoise(tree any) any {
	switch tree := tree.(type) {
	case map[string]any:
		for name, value := range tree {
			value = withoutNoise(value)
			isGoField := name != "" && name[:1] != strings.ToLower(name[:1])
			if tree[name] = value; isGoField && (strings.HasSuffix(name, "At") || isUnset(value)) {
				delete(tree, name)
			}
		}
		if len(tree) == 0 {
			return nil
		}
	case []any:
		for i := range tree {
			tree[i] = withoutNoise(tree[i])
		}
	}
	return tree
}

func storedSettings(object client.Object) settings {
	stored := settings{}
	_ = json.Unmarshal([]byte(object.GetAnnotations()[settingsAnnotation]), &stored) // Without them, all has changed.
	return stored
}

// changedSince returns the names of the settings that differ from those in a group's object.
func (s settings) changedSince(object client.Object) (names []string) {
	stored := storedSettings(object)
	all := maps.Clone(s)
	maps.Copy(all, stored)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if s[name] != stored[name] {
			names = append(names, name)
		}
	}
	return names
}
