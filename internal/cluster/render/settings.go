package render

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/ingot/ingot/internal/base/redact"
	"github.com/ingot/ingot/internal/input/clusterfile"
)

// The names of the settings that others ask about.
const (
	ImageSetting        = "osImageURL"
	VersionSetting      = "kubernetesVersion"
	UsersSetting        = "users"
	TaintsSetting       = "taints"
	CNISetting          = "cniConfig"
	LocalStorageSetting = "addOns.localStorage"
)

// ChangesInPlace tells whether a running node can be given a setting. The others reach it only when it is installed.
func ChangesInPlace(setting string) bool {
	return slices.Contains([]string{
		VersionSetting, TaintsSetting, "proxyConfiguration", "registryMirrorConfiguration", "clusterNetwork.dns", "kubeletConfiguration",
		UsersSetting, "hostOSConfiguration", "files", "certSans", "apiServerExtraArgs", "auditPolicyContent",
	}, setting)
}

// Settings returns a digest of each thing in the cluster file that
// reaches a node, under the name by which the user knows it. It is taken from
// the file and not from what Ingot makes of it, so that a newer Ingot finds no change.
func Settings(file *clusterfile.Cluster, g clusterfile.NodeGroup, controlPlane bool) map[string]string {
	s := map[string]string{}
	note(s, VersionSetting, file.KubernetesVersion)
	note(s, "clusterNetwork.pods", strings.Join(file.PodRanges(), ","))
	note(s, "clusterNetwork.services", strings.Join(file.ServiceRanges(), ","))
	note(s, "clusterNetwork.nodes", file.NodeCIDRMaskSize)
	note(s, CNISetting, file.CNI)
	note(s, LocalStorageSetting, file.LocalStorage)
	note(s, "endpoint", file.ControlPlane.Endpoint)
	// A password could be guessed from its digest.
	if proxy := file.Proxy; proxy != nil {
		note(s, "proxyConfiguration", append([]string{redact.URL(proxy.HTTP), redact.URL(proxy.HTTPS)}, proxy.NoProxy...))
	}
	note(s, "registryMirrorConfiguration", file.RegistryMirror)
	note(s, "clusterNetwork.dns", file.ResolvConf)
	note(s, ImageSetting, g.OSImageURL)
	note(s, "templateRef", g.TemplateText(nil))
	note(s, "hardwareSelector", g.Affinity)
	note(s, TaintsSetting, g.Taints)
	note(s, "kubeletConfiguration", g.Kubelet)
	note(s, UsersSetting, g.Users)
	note(s, "hostOSConfiguration", g.HostOS)
	var files []string
	for _, f := range g.Files {
		files = append(files, f.Path, f.Permissions, f.Owner, Digest(f.Content))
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

func note[T any](s map[string]string, name string, value T) {
	var tree any
	_ = json.Unmarshal([]byte(jsonOf(value)), &tree) // It is JSON.
	if tree = withoutNoise(tree); !isUnset(tree) {
		s[name] = Digest(tree)
	}
}

func isUnset(value any) bool { return value == nil || value == "" || value == false || value == 0.0 }

// withoutNoise drops the fields of Ingot's own types that are not set, since a newer Ingot has more of
// them. Their tags start with a capital. Stored digests leave out those that end in "At" too.
func withoutNoise(tree any) any {
	switch tree := tree.(type) {
	case map[string]any:
		for name, value := range tree {
			value = withoutNoise(value)
			isOwnField := name != "" && name[:1] != strings.ToLower(name[:1])
			if tree[name] = value; isOwnField && (strings.HasSuffix(name, "At") || isUnset(value)) {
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

const digestBytes = 5

// Digest is for values that JSON can hold.
func Digest[T any](value T) string {
	sum := sha256.Sum256([]byte(jsonOf(value)))
	return fmt.Sprintf("%x", sum[:digestBytes])
}

func jsonOf[T any](value T) string {
	text, _ := json.Marshal(value) // No caller has a channel, a function or a cycle.
	return string(text)
}
