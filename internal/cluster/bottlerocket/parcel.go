package bottlerocket

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/pelletier/go-toml/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/ingot/ingot/internal/base/redact"
)

const (
	// parcelPath marks bootstrap data for Translate. No node gets this file.
	parcelPath = "/run/ingot/bottlerocket.json"
	parcelKey  = "settings"
)

// parcel takes a group's settings through Cluster API. It is kept in a Secret,
// since it may hold passwords, and be longer than a file in a spec may be.
type parcel struct {
	// The first three hold placeholders until a machine is chosen.
	Hostname   string `json:"hostname"`
	NodeIP     string `json:"nodeIP"`
	ProviderID string `json:"providerID"`
	// Settings is a document in TOML. As base64, no text of a user's passes for a placeholder.
	Settings []byte `json:"settings"`
}

func pack(cluster string, node bootstrapv1.NodeRegistrationOptions, config document) (*corev1.Secret, error) {
	content, contentErr := encodeParcel(node, config)
	// A password could be guessed from a digest.
	identity, identityErr := encodeParcel(node, withoutPasswords(config))
	return &corev1.Secret{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
		ObjectMeta: metav1.ObjectMeta{
			Name:   fmt.Sprintf("%s-bottlerocket-%.8x", cluster, sha256.Sum256(identity)),
			Labels: map[string]string{clusterv1.ClusterNameLabel: cluster},
		},
		Type: clusterv1.ClusterSecretType,
		Data: map[string][]byte{parcelKey: content},
	}, errors.Join(contentErr, identityErr)
}

func withoutPasswords(config document) document {
	s := &config.Settings
	s.Network.HTTPSProxy = redact.Password(s.Network.HTTPSProxy)
	s.Registry.Credentials = slices.Clone(s.Registry.Credentials)
	for i := range s.Registry.Credentials {
		s.Registry.Credentials[i].Password = ""
	}
	return config
}

func encodeParcel(node bootstrapv1.NodeRegistrationOptions, config document) ([]byte, error) {
	args := map[string]string{}
	for _, arg := range node.KubeletExtraArgs {
		args[arg.Name] = *arg.Value
	}
	text, err := toml.Marshal(config)
	if err != nil {
		return nil, err
	}
	return json.Marshal(parcel{Hostname: node.Name, NodeIP: args["node-ip"], ProviderID: args["provider-id"], Settings: text})
}

func unpack(content string) (config document, err error) {
	var p parcel
	if err := json.Unmarshal([]byte(content), &p); err != nil {
		return config, err
	}
	if toml.Unmarshal(p.Settings, &config) != nil {
		return config, errors.New("its settings are not TOML")
	}
	if _, err := netip.ParseAddr(p.NodeIP); err != nil {
		return config, fmt.Errorf("the node's address is %q: give the Hardware an interface with dhcp.ip", p.NodeIP)
	}
	s := &config.Settings
	s.Network.Hostname, s.Kubernetes.NodeIP, s.Kubernetes.ProviderID = p.Hostname, p.NodeIP, p.ProviderID
	if s.Network.HTTPSProxy != "" {
		s.Network.NoProxy = append(s.Network.NoProxy, p.NodeIP, p.Hostname)
	}
	return config, nil
}
