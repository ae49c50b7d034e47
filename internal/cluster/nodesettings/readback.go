package nodesettings

import (
	"encoding/base64"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/ingot/ingot/internal/cluster/provider"
	"github.com/ingot/ingot/internal/input/clusterfile"
)

// File is one as a node has it after its first boot.
type File struct {
	Path, Permissions string
	Content           []byte
}

var noProxyLine = regexp.MustCompile(`(?m)^(NO_PROXY|no_proxy)='`)

// ChangeableFiles leaves out the key of the cluster's Secrets, which only an install writes and nothing removes.
func ChangeableFiles(spec bootstrapv1.KubeadmConfigSpec) []bootstrapv1.File {
	return slices.DeleteFunc(slices.Clone(spec.Files), func(f bootstrapv1.File) bool { return f.Path == clusterfile.EncryptionPath })
}

// FilesOf returns the ChangeableFiles that a configuration gives the node of that name and address. secrets are those that Apply returned.
func FilesOf(spec bootstrapv1.KubeadmConfigSpec, secrets []*corev1.Secret, name string, address netip.Addr) (files []File, err error) {
	placeholders := strings.NewReplacer(provider.NamePlaceholder, name, provider.AddressPlaceholder, address.String())
	for _, file := range ChangeableFiles(spec) {
		content := []byte(placeholders.Replace(file.Content))
		for _, secret := range secrets {
			if from := file.ContentFrom.Secret; from.Name == secret.Name {
				content = secret.Data[from.Key]
			}
		}
		if file.Encoding == bootstrapv1.Base64 {
			if content, err = base64.StdEncoding.AppendDecode(nil, content); err != nil {
				return nil, fmt.Errorf("the file %s: %w", file.Path, err)
			}
		}
		if file.Path == proxyVariables {
			// This is what exceptThisNode does.
			content = noProxyLine.ReplaceAll(content, fmt.Appendf(nil, "${0}%s,%s,", address, name))
		}
		files = append(files, File{Unquote(file.Path), file.Permissions, content})
	}
	return files, nil
}

// Unquote returns a path, name or key of a configuration as the user wrote it.
func Unquote(text string) string {
	if plain, err := strconv.Unquote(text); err == nil {
		return plain
	}
	return text
}

// StaticPods returns those of a group's own files that the kubelet runs.
func StaticPods(group clusterfile.NodeGroup) []clusterfile.File {
	return slices.DeleteFunc(slices.Clone(group.Files), func(f clusterfile.File) bool { return !strings.HasPrefix(f.Path, staticPodFolder) })
}

// BringsKubeVIP tells whether one of a group's own files is kube-vip's manifest.
func BringsKubeVIP(group clusterfile.NodeGroup) bool {
	return slices.ContainsFunc(group.Files, func(f clusterfile.File) bool { return f.Path == kubeVIPPath })
}

// HasOwnKubeVIP tells whether one of the user's files, which all travel in a Secret, is kube-vip's manifest.
func HasOwnKubeVIP(spec bootstrapv1.KubeadmConfigSpec) bool {
	return slices.ContainsFunc(spec.Files, func(f bootstrapv1.File) bool { return f.Path == kubeVIPPath && f.ContentFrom.IsDefined() })
}
