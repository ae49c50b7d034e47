// Package layer describes the Kubernetes layer of a node image. The description
// lies at the start of the disk, or of the layer's archive,
// so that it can be read without fetching the rest.
package layer

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/installer/disk"
)

const (
	// FormatVersion is the only format of manifest that this build reads.
	FormatVersion = 1
	// HeadSize is how much of an image's start ReadManifest needs.
	HeadSize = 2 << 20
	// PartitionType is the GPT type of the partition that holds the manifest,
	// as JSON padded with zeros.
	PartitionType = "6F676E69-2D74-4C61-B965-722D6D616E69"
)

// ErrNoManifest marks an image that `ingot image build` did not make.
var ErrNoManifest = errors.New("the image has no Kubernetes layer manifest")

// Manifest says what a layer holds, and what it needs done differently from
// kubeadm's defaults. An empty field asks for no change.
type Manifest struct {
	FormatVersion int    `json:"formatVersion"`
	OSFamily      string `json:"osFamily"`
	// KubernetesVersion is complete, as in v1.34.3.
	KubernetesVersion string `json:"kubernetesVersion"`
	// Architecture is spelt as uname does, as in x86_64.
	Architecture    string `json:"architecture"`
	EtcdImageTag    string `json:"etcdImageTag,omitempty"`
	CoreDNSImageTag string `json:"coreDNSImageTag,omitempty"`
	// ControlPlaneTimeoutSeconds is for kubeadm's timeouts.controlPlaneComponentHealthCheck.
	ControlPlaneTimeoutSeconds int32 `json:"controlPlaneTimeoutSeconds,omitempty"`
	// PreKubeadmCommands and PostKubeadmCommands are for every node, whether
	// it starts the cluster or joins it.
	PreKubeadmCommands  []string `json:"preKubeadmCommands,omitempty"`
	PostKubeadmCommands []string `json:"postKubeadmCommands,omitempty"`
	// HasKeepalived says that the image can hold an endpoint with no container.
	HasKeepalived bool `json:"hasKeepalived,omitempty"`
	// ImageNameDigests stand for the user's own container images, since an archive's head has no room for their names.
	ImageNameDigests []string `json:"imageNameDigests,omitempty"`
	// Preloaded is set if the control plane's images are not under kubeadm's names.
	Preloaded Preloaded `json:"preloaded,omitzero"`
}

// Arch returns the Architecture, or the zero value for one that Ingot does not know.
func (m Manifest) Arch() arch.Arch {
	parsed, _ := arch.Parse(m.Architecture)
	return parsed
}

// Preloaded says where a vendor's control plane images are. The tags of etcd
// and CoreDNS are in the Manifest.
type Preloaded struct {
	// Repository is for kubeadm's imageRepository.
	Repository string `json:"repository"`
	// Version is the images' tag, such as v1.34.3-eks-1-34-7. kubeadm finds them
	// only if it is given this as the Kubernetes version.
	Version           string `json:"version"`
	EtcdRepository    string `json:"etcdRepository"`
	CoreDNSRepository string `json:"coreDNSRepository"`
}

var completeVersion = regexp.MustCompile(`^v\d+\.\d+\.\d+$`)

// ReadManifest finds the manifest in the first HeadSize bytes of a disk image.
func ReadManifest(head []byte) (Manifest, error) {
	table, err := disk.ReadTable(head)
	if err != nil || !strings.EqualFold(table.Partitions[0].Type, PartitionType) {
		return Manifest{}, ErrNoManifest
	}
	start, end := table.Partitions[0].Start, table.Partitions[0].Start+table.Partitions[0].Size
	if end > int64(len(head)) {
		return Manifest{}, damaged(fmt.Errorf("bytes %d to %d are not among the first %d", start, end, len(head)))
	}
	return parseManifest(bytes.TrimRight(head[start:end], "\x00"))
}

func parseManifest(content []byte) (Manifest, error) {
	// Another format may give the other fields other types.
	var format struct {
		Version int `json:"formatVersion"`
	}
	if err := json.Unmarshal(content, &format); err != nil {
		return Manifest{}, damaged(err)
	}
	if format.Version != FormatVersion {
		return Manifest{}, fmt.Errorf("the image's manifest has format %d, and this ingot reads format %d: build the image again with this ingot",
			format.Version, FormatVersion)
	}
	var manifest Manifest
	if err := json.Unmarshal(content, &manifest); err != nil {
		return Manifest{}, damaged(err)
	}
	if !completeVersion.MatchString(manifest.KubernetesVersion) {
		return Manifest{}, damaged(fmt.Errorf("kubernetesVersion is %.40q, not one such as v1.34.3", manifest.KubernetesVersion))
	}
	return manifest, nil
}

func damaged(cause error) error {
	return fmt.Errorf("the image's manifest is damaged (%w): build the image again", cause)
}
