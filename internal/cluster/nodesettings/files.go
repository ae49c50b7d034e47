package nodesettings

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/ingot/ingot/internal/base/yamltext"
	"github.com/ingot/ingot/internal/cluster/provider"
)

const (
	// ownFolder holds the files that no other program has a place for.
	ownFolder = "/etc/ingot"
	// maxInline is the most that Cluster API stores as a file's content.
	maxInline = 10240
)

// storedFile is a file whose content travels in a Secret.
type storedFile struct {
	content []byte
	// identity is the content without its passwords, which could be guessed from a digest.
	identity []byte
}

// write adds a file that is no secret.
func (n *node) write(path, permissions string, content []byte) {
	encoded := base64.StdEncoding.EncodeToString(content)
	if len(encoded) > maxInline {
		n.writeSecret(path, permissions, content, content)
		return
	}
	n.put(path, permissions, encoded)
}

// addUnit does not encode it, so that its placeholders are filled in.
func (n *node) addUnit(path, text string) {
	n.spec.Files = append(n.spec.Files, bootstrapv1.File{Path: path, Permissions: "0644", Content: text})
}

func (n *node) writeSecret(path, permissions string, content, identity []byte) {
	n.put(path, permissions, "")
	n.stored[quotePath(path)] = storedFile{content, identity}
}

// put replaces an earlier file, since Cluster API refuses two with one path.
func (n *node) put(path, permissions, encoded string) {
	path = quotePath(path)
	n.spec.Files = append(slices.DeleteFunc(n.spec.Files, func(f bootstrapv1.File) bool { return f.Path == path }),
		bootstrapv1.File{Path: path, Permissions: permissions, Encoding: bootstrapv1.Base64, Content: encoded})
}

// seal puts the stored files into a Secret, and makes the spec refer to it.
func (n *node) seal(cluster string) []*corev1.Secret {
	if len(n.stored) == 0 {
		return nil
	}
	digest := sha256.New()
	paths := slices.Sorted(maps.Keys(n.stored))
	for _, path := range paths {
		identity := n.stored[path].identity
		digest.Write(fmt.Appendf(nil, "%d %s", len(identity), identity))
	}
	secret := &corev1.Secret{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
		ObjectMeta: metav1.ObjectMeta{
			Name:   fmt.Sprintf("%s-node-files-%.8x", cluster, digest.Sum(nil)),
			Labels: map[string]string{clusterv1.ClusterNameLabel: cluster},
		},
		Type: clusterv1.ClusterSecretType,
		Data: map[string][]byte{},
	}
	for i, file := range n.spec.Files {
		if place, stored := slices.BinarySearch(paths, file.Path); stored {
			key := fmt.Sprintf("file-%d", place+1)
			secret.Data[key] = base64.StdEncoding.AppendEncode([]byte{}, n.stored[file.Path].content)
			n.spec.Files[i].ContentFrom.Secret = bootstrapv1.SecretFileSource{Name: secret.Name, Key: key}
		}
	}
	return []*corev1.Secret{secret}
}

// quotePath leaves an ordinary path as it is, for those who read the spec.
func quotePath(path string) string {
	if !strings.ContainsAny(path, " {") && !strings.HasSuffix(path, ":") && !strings.Contains(path, provider.ProviderIDPlaceholder) {
		return path
	}
	placeholder := provider.ProviderIDPlaceholder
	return strings.ReplaceAll(yamltext.Quote(path), placeholder, fmt.Sprintf(`\x%x%s`, placeholder[0], placeholder[1:]))
}
