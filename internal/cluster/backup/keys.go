package backup

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/secret"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/ingot/ingot/internal/cluster/nodesettings"
	"github.com/ingot/ingot/internal/cluster/nodeshell"
	"github.com/ingot/ingot/internal/input/clusterfile"
)

// Keys are the four pairs from which kubeadm makes all other certificates, as PURPOSE.crt and PURPOSE.key.
// A cluster whose Secrets Ingot has encrypted has nodesettings.EncryptionEntry too.
type Keys map[string][]byte

// encryptionScript ends in the wholeMark, since an answer that is cut short would pass for a node with no key.
const encryptionScript = `if [ -e "$1" ]; then cat "$1"; fi; echo whole`

// HasEncryption tells whether they include the key of the cluster's Secrets.
func (k Keys) HasEncryption() bool { return len(k[nodesettings.EncryptionEntry]) > 0 }

// pairs has each one's files in a control plane node's /etc/kubernetes/pki.
var pairs = []struct {
	purpose         secret.Purpose
	public, private string
}{
	{secret.ClusterCA, "ca.crt", "ca.key"},
	{secret.EtcdCA, "etcd/ca.crt", "etcd/ca.key"},
	{secret.FrontProxyCA, "front-proxy-ca.crt", "front-proxy-ca.key"},
	{secret.ServiceAccount, "sa.pub", "sa.key"},
}

func (k Keys) pair(purpose secret.Purpose) (public, private []byte) {
	return k[string(purpose)+".crt"], k[string(purpose)+".key"]
}

func (k Keys) setPair(purpose secret.Purpose, public, private []byte) {
	k[string(purpose)+".crt"], k[string(purpose)+".key"] = public, private
}

// StoredKeys returns those that Cluster API keeps for a cluster.
func StoredKeys(ctx context.Context, store client.Reader, cluster client.ObjectKey) (Keys, error) {
	keys := Keys{}
	for _, pair := range pairs {
		stored, err := secret.Get(ctx, store, cluster, pair.purpose)
		if err != nil {
			return nil, err
		}
		keys.setPair(pair.purpose, stored.Data[secret.TLSCrtDataName], stored.Data[secret.TLSKeyDataName])
	}
	return keys, nil
}

// KeysOfNode reads them from a control plane node.
func KeysOfNode(ctx context.Context, cluster *nodeshell.Cluster, node string) (Keys, error) {
	var names []string
	for _, pair := range pairs {
		names = append(names, pair.public, pair.private)
	}
	packed, err := cluster.Ask(ctx, node, `tar -C /etc/kubernetes/pki -cf - "$@"`, names...)
	encryption, encryptionErr := cluster.Ask(ctx, node, encryptionScript, clusterfile.EncryptionPath)
	if err := errors.Join(cmp.Or(err, encryptionErr), cluster.Leave(ctx, node)); err != nil {
		return nil, err
	}
	encryption, isWhole := strings.CutSuffix(encryption, wholeMark)
	if !isWhole {
		return nil, fmt.Errorf("reading the keys of %s: %w", node, io.ErrUnexpectedEOF)
	}
	files := map[string][]byte{}
	archive := tar.NewReader(strings.NewReader(packed))
	for range names {
		header, err := archive.Next()
		if err == nil {
			files[header.Name], err = io.ReadAll(archive)
		}
		if err != nil {
			return nil, fmt.Errorf("reading the keys of %s: %w", node, err)
		}
	}
	keys := Keys{}
	for _, pair := range pairs {
		keys.setPair(pair.purpose, files[pair.public], files[pair.private])
	}
	if encryption != "" {
		keys[nodesettings.EncryptionEntry] = []byte(encryption)
	}
	return keys, nil
}

// Secrets returns the Secrets in which Cluster API looks for a cluster's keys, before it would make new ones.
func (k Keys) Secrets(cluster client.ObjectKey) (secrets []*corev1.Secret) {
	for _, pair := range pairs {
		public, private := k.pair(pair.purpose)
		secrets = append(secrets, &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: cluster.Namespace, Name: secret.Name(cluster.Name, pair.purpose),
				Labels: map[string]string{clusterv1.ClusterNameLabel: cluster.Name},
			},
			Type: clusterv1.ClusterSecretType,
			Data: map[string][]byte{secret.TLSCrtDataName: public, secret.TLSKeyDataName: private},
		})
	}
	return secrets
}
