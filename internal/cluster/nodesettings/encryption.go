package nodesettings

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/ingot/ingot/internal/input/clusterfile"
)

// EncryptionEntry is the name of the API server's file of keys within a Secret or a backup.
const EncryptionEntry = "encryption.yaml"

// secretbox needs no rotation, unlike AES-GCM. identity reads the Secrets of a backup that was made without a key.
const encryptionText = `# Backups and further nodes get Ingot's own copy of this file. If you change it,
# move Ingot's state aside and run "ingot recover cluster", which reads it again.
apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources:
- resources: [secrets]
  providers:
  - secretbox:
      keys:
      - name: ingot
        secret: %s
  - identity: {}
`

// NewEncryptionFile returns the API server's file, with a random key.
func NewEncryptionFile() []byte {
	var key [32]byte
	rand.Read(key[:])
	return fmt.Appendf(nil, encryptionText, base64.StdEncoding.EncodeToString(key[:]))
}

// EncryptionSecret returns the Secret in which the store keeps a cluster's file, with no namespace set.
func EncryptionSecret(cluster string, file []byte) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: encryptionSecretName(cluster), Labels: map[string]string{clusterv1.ClusterNameLabel: cluster}},
		Type:       clusterv1.ClusterSecretType,
		Data:       map[string][]byte{EncryptionEntry: file},
		// With another key, the cluster could not read its Secrets.
		Immutable: new(true),
	}
}

func encryptionSecretName(cluster string) string { return cluster + "-encryption-key" }

// EncryptSecrets has a control plane use the cluster's EncryptionSecret. It only refers to that,
// so that no rendering can ever make a key.
func EncryptSecrets(spec *bootstrapv1.KubeadmConfigSpec, cluster string) {
	source := bootstrapv1.FileSource{Secret: bootstrapv1.SecretFileSource{Name: encryptionSecretName(cluster), Key: EncryptionEntry}}
	spec.Files = append(spec.Files, bootstrapv1.File{Path: clusterfile.EncryptionPath, Permissions: "0600", ContentFrom: source})
	server := &spec.ClusterConfiguration.APIServer
	server.ExtraArgs = append(server.ExtraArgs, bootstrapv1.Arg{Name: clusterfile.EncryptionFlag, Value: new(clusterfile.EncryptionPath)})
	server.ExtraVolumes = append(server.ExtraVolumes, readOnlyFile("encryption", clusterfile.EncryptionPath))
}

// EncryptsSecrets tells whether a configuration has had EncryptSecrets.
func EncryptsSecrets(spec bootstrapv1.KubeadmConfigSpec) bool {
	return hasFile(spec, clusterfile.EncryptionPath)
}
