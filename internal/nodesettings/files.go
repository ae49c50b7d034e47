package nodesettings

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/ingot/ingot/internal/provider"
	"github.com/ingot/ingot/internal/yamltext"
)

const (
	// ownFolder holds the files that no other program has a place for.
	ownFolder = "/etc/ingot"
	// maxInline is the most that Cluster API stores as a file's content.
	maxInline = 10240
)

// storedFile is a file whose content travels in a Secret.
type storedFile struct {
	// index is its place in spec.Files.
	index   int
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
	n.spec.Files = append(n.spec.Files, bootstrapv1.File{Path: quotePath(path), Permissions: permissions, Encoding: bootstrapv1.Base64, Content: encoded})
}

func (n *node) writeSecret(path, permissions string, content, identity []byte) {
	n.stored = append(n.stored, storedFile{len(n.spec.Files), content, identity})
	n.spec.Files = append(n.spec.Files, bootstrapv1.File{Path: quotePath(path), Permissions: permissions, Encoding: bootstrapv1.Base64})
}

// seal puts the stored files into a Secret, and makes the spec refer to it.
func (n *node) seal(cluster string) []*corev1.Secret {
	if len(n.stored) == 0 {
		return nil
	}
	digest := sha256.New()
	for _, file := range n.stored {
		digest.Write(fmt.Appendf(nil, "%d %s", len(file.identity), file.identity))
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
	for i, file := range n.stored {
		key := fmt.Sprintf("file-%d", i+1)
		secret.Data[key] = base64.StdEncoding.AppendEncode([]byte{}, file.content)
		n.spec.Files[file.index].ContentFrom.Secret = bootstrapv1.SecretFileSource{Name: secret.Name, Key: key}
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
