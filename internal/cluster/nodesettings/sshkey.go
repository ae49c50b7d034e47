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
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/ingot/ingot/internal/base/privatefile"
	"github.com/ingot/ingot/internal/input/clusterfile"
)

// SSHKeyFile is EKS Anywhere's name for the private key. The public one adds ".pub".
const SSHKeyFile = "eks-a-id_rsa"

const sshKeyBits = 3072

// EnsureSSHKey gives every user who has no key the one in dir, which it makes once. A
// group with no user gets the default one. It returns the private key's path, or ""
// if every user has a key already.
func EnsureSSHKey(dir string, cluster *clusterfile.Cluster) (string, error) {
	groups := []*clusterfile.NodeGroup{&cluster.ControlPlane.NodeGroup}
	for i := range cluster.Workers {
		groups = append(groups, &cluster.Workers[i])
	}
	var keyless []*clusterfile.User
	for _, group := range groups {
		if len(group.Users) == 0 {
			group.Users = []clusterfile.User{{Name: clusterfile.DefaultUser}}
		}
		for i := range group.Users {
			if len(group.Users[i].SSHAuthorizedKeys) == 0 {
				keyless = append(keyless, &group.Users[i])
			}
		}
	}
	if keyless == nil {
		return "", nil
	}
	path := filepath.Join(dir, SSHKeyFile)
	key, err := publicKey(path)
	if err != nil {
		return "", fmt.Errorf("the cluster's SSH key: %w", err)
	}
	for _, user := range keyless {
		user.SSHAuthorizedKeys = []string{strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))}
	}
	return path, nil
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
