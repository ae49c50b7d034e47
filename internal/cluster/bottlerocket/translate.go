package bottlerocket

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"

	"github.com/pelletier/go-toml/v2"
	"go.yaml.in/yaml/v3"
)

// Where Cluster API puts kubeadm's configuration, and where the bootstrap container looks for it.
const (
	capiInitConfig      = "/run/kubeadm/kubeadm.yaml"
	capiJoinConfig      = "/run/kubeadm/kubeadm-join-config.yaml"
	capiPlaceholder     = "/run/cluster-api/placeholder"
	containerInitConfig = "/tmp/kubeadm.yaml"
	containerJoinConfig = "/tmp/kubeadm-join-config.yaml"
)

// file is an item of write_files, in cloud-init's form and the bootstrap container's.
type file struct {
	Path        string `yaml:"path"`
	Owner       string `yaml:"owner"`
	Permissions string `yaml:"permissions,omitempty"`
	Encoding    string `yaml:"encoding,omitempty"`
	Content     string `yaml:"content"`
}

// payload is the bootstrap container's user data.
type payload struct {
	Files []file `yaml:"write_files"`
	Role  string `yaml:"runcmd"`
}

// Translate turns the bootstrap data of a configuration that went through Adapt
// into user-data.toml. The machine's name, address and provider ID must have
// replaced their placeholders. Any other data is returned as it is.
func Translate(bootstrapData []byte) (userData []byte, err error) {
	if !bytes.Contains(bootstrapData, []byte(parcelPath)) {
		return bootstrapData, nil
	}
	var cloudConfig struct {
		Files []file `yaml:"write_files"`
	}
	if yaml.Unmarshal(bootstrapData, &cloudConfig) != nil {
		// The parser's own message may quote a secret.
		return nil, errors.New("the bootstrap data for Bottlerocket is not cloud-config: leave the KubeadmConfig's format at its default")
	}
	i := slices.IndexFunc(cloudConfig.Files, func(f file) bool { return f.Path == parcelPath })
	if i < 0 {
		return bootstrapData, nil
	}
	config, err := unpack(cloudConfig.Files[i].Content)
	if err != nil {
		return nil, fmt.Errorf("%s in the bootstrap data: %w", parcelPath, err)
	}
	orders, err := payloadOf(slices.Delete(cloudConfig.Files, i, i+1))
	if err != nil {
		return nil, fmt.Errorf("the bootstrap data for Bottlerocket: %w", err)
	}
	config.Settings.HostContainers.Bootstrap.UserData = base64.StdEncoding.EncodeToString(orders)
	return toml.Marshal(config)
}

func payloadOf(files []file) ([]byte, error) {
	var orders payload
	for _, f := range files {
		if err := f.decode(); err != nil {
			return nil, err
		}
		switch f.Path {
		case capiPlaceholder:
			continue
		case capiInitConfig:
			f.Path, orders.Role = containerInitConfig, "ControlPlaneInit"
		case capiJoinConfig:
			var join struct {
				ControlPlane *struct{} `yaml:"controlPlane"`
			}
			if yaml.Unmarshal([]byte(f.Content), &join) != nil {
				return nil, fmt.Errorf("%s is not YAML", f.Path)
			}
			f.Path, orders.Role = containerJoinConfig, "WorkerJoin"
			if join.ControlPlane != nil {
				orders.Role = "ControlPlaneJoin"
			}
		}
		if f.Owner == "" {
			// The container has no default, and fails without an owner.
			f.Owner = "root:root"
		}
		orders.Files = append(orders.Files, f)
	}
	if orders.Role == "" {
		return nil, fmt.Errorf("it has neither %s nor %s", capiInitConfig, capiJoinConfig)
	}
	return yaml.Marshal(orders)
}

// decode undoes f's encoding, of which the container knows nothing.
func (f *file) decode() error {
	if f.Encoding == "" {
		return nil
	}
	content, err := base64.StdEncoding.DecodeString(f.Content)
	if f.Encoding != "base64" || err != nil {
		return fmt.Errorf("the file %s must be plain text or valid base64", f.Path)
	}
	f.Encoding, f.Content = "", string(content)
	return nil
}
