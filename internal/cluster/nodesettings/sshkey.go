package nodesettings

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/ingot/ingot/internal/base/privatefile"
	"github.com/ingot/ingot/internal/input/clusterfile"
)

// SSHKeyFile is EKS Anywhere's name for the private key. The public one adds ".pub".
const SSHKeyFile = "eks-a-id_rsa"

const sshKeyBits = 3072

// LacksSSHKey tells whether a group has no user, or a user with no key.
func LacksSSHKey(group clusterfile.NodeGroup) bool {
	isKeyless := func(user clusterfile.User) bool { return len(user.SSHAuthorizedKeys) == 0 }
	return len(group.Users) == 0 || slices.ContainsFunc(group.Users, isKeyless)
}

// WithSSHKey gives key to the users who have none. A group with no user gets the default one. key may be empty.
func WithSSHKey(users []clusterfile.User, key string) []clusterfile.User {
	if key == "" {
		return users
	}
	if len(users) == 0 {
		users = []clusterfile.User{{Name: clusterfile.DefaultUser}}
	}
	users = slices.Clone(users)
	for i := range users {
		if len(users[i].SSHAuthorizedKeys) == 0 {
			users[i].SSHAuthorizedKeys = []string{key}
		}
	}
	return users
}

// EnsureSSHKey returns the public half of the key at path, which it makes once.
func EnsureSSHKey(path string) (string, error) {
	key, err := publicKey(path)
	if err != nil {
		return "", fmt.Errorf("the cluster's SSH key: %w", err)
	}
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key))), nil
}

// publicKey asks the public half first, since the user may have moved or encrypted the other.
func publicKey(path string) (ssh.PublicKey, error) {
	text, err := os.ReadFile(path + ".pub")
	if err == nil {
		key, _, _, _, err := ssh.ParseAuthorizedKey(text)
		if err != nil {
			return nil, fmt.Errorf("%s.pub is not a public key: delete it, and it is made again", path)
		}
		return key, nil
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	text, err = os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		text, err = newPrivateKey(path)
	}
	if err != nil {
		return nil, err
	}
	signer, err := ssh.ParsePrivateKey(text)
	if err != nil {
		return nil, fmt.Errorf("%s is not a private key without a passphrase: put its public key into %[1]s.pub, or delete it to get a new pair", path)
	}
	return signer.PublicKey(), privatefile.Write(path+".pub", ssh.MarshalAuthorizedKey(signer.PublicKey()))
}

func newPrivateKey(path string) ([]byte, error) {
	key, err := rsa.GenerateKey(rand.Reader, sshKeyBits)
	if err != nil {
		return nil, err
	}
	block, err := ssh.MarshalPrivateKey(key, "")
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	text := pem.EncodeToMemory(block)
	return text, privatefile.Write(path, text)
}

// GivenSSHKey returns the key that WithSSHKey has given to those users in a configuration, or "".
func GivenSSHKey(users []clusterfile.User, spec bootstrapv1.KubeadmConfigSpec) string {
	for i, user := range spec.Users {
		lacksKey := len(users) == 0 || i < len(users) && len(users[i].SSHAuthorizedKeys) == 0
		if lacksKey && len(user.SSHAuthorizedKeys) == 1 {
			return Unquote(user.SSHAuthorizedKeys[0])
		}
	}
	return ""
}
