package consenttest

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/ingot/ingot/internal/image/layer"
)

const (
	kubernetesMinor   = "1.34"
	kubernetesVersion = "v" + kubernetesMinor + ".1"
)

// clusterFile names its image by a relative path. Its workers are replaced in place, so they need no spare.
const clusterFile = `apiVersion: anywhere.eks.amazonaws.com/v1alpha1
kind: Cluster
metadata: {name: ` + clusterName + `}
spec:
  kubernetesVersion: "` + kubernetesMinor + `"
  datacenterRef: {kind: TinkerbellDatacenterConfig, name: site}
  clusterNetwork: {pods: {cidrBlocks: [172.20.0.0/16]}, services: {cidrBlocks: [172.21.0.0/16]}}
  controlPlaneConfiguration:
    count: 1
    endpoint: {host: %[1]s}
    machineGroupRef: {kind: TinkerbellMachineConfig, name: cp}
  workerNodeGroupConfigurations:
  - name: pool
    count: %[2]d
    machineGroupRef: {kind: TinkerbellMachineConfig, name: worker}
    upgradeRolloutStrategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}
---
apiVersion: anywhere.eks.amazonaws.com/v1alpha1
kind: TinkerbellDatacenterConfig
metadata: {name: site}
spec: {tinkerbellIP: %[3]s}
---
apiVersion: anywhere.eks.amazonaws.com/v1alpha1
kind: TinkerbellMachineConfig
metadata: {name: cp}
spec:
  hardwareSelector: {type: cp}
  osImageURL: cp.img
  users: [{name: ops, sshAuthorizedKeys: [` + sshKey + `]}]
---
apiVersion: anywhere.eks.amazonaws.com/v1alpha1
kind: TinkerbellMachineConfig
metadata: {name: worker}
spec:
  hardwareSelector: {type: worker}
  osImageURL: worker.img
  preKubeadmCommands: [echo %[4]s]
  users: [{name: ops, sshAuthorizedKeys: [` + sshKey + `]}]
`

const sshKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIF4bDEgCSl5M0RL5KdURjVIIZmjJeT+N2WD+FjyJRH+A"

func (s *site) writeCluster(workers int) { s.writeClusterWith(workers, "hello") }

// writeClusterWith also gives a word of the workers' first boot. Another word replaces them.
func (s *site) writeClusterWith(workers int, word string) {
	s.write("cluster.yaml", fmt.Sprintf(clusterFile, s.endpoint(), workers, s.address(machineSubnet, 251), word))
}

func (s *site) writeRows(machines ...*machine) {
	text := "hostname,mac,ip_address,netmask,gateway,nameservers,labels,disk,bmc_ip,bmc_username,bmc_password\n"
	for _, m := range machines {
		bmc := ",,"
		if !m.unmanaged {
			bmc = fmt.Sprintf("%s,%s,%s", m.bmcAddress, bmcUser, bmcPassword)
		}
		text += fmt.Sprintf("%s,%s,%s,255.255.255.0,%s,%[4]s,type=%s,%s,%s\n",
			m.name, m.MAC, m.Address, s.gateway(), m.role, m.listedDisk, bmc)
	}
	s.write("hardware.csv", text)
}

// The partitions of an image start at these bytes.
const (
	manifestStart = 1 << 20
	rootStart     = 2 << 20
)

// blankImage passes for one from `ingot image build`, and has nothing in its root partition.
var blankImage = sync.OnceValues(func() ([]byte, error) {
	dir, err := os.MkdirTemp("", "image")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "image")
	if err := os.WriteFile(path, make([]byte, 4<<20), 0o600); err != nil {
		return nil, err
	}
	partition := exec.Command("sgdisk", "-n", "1:1M:+64K", "-t", "1:"+layer.PartitionType, "-n", "2:2M:+1M", path)
	if output, err := partition.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("sgdisk: %w\n%s", err, output)
	}
	manifest, manifestErr := json.Marshal(layer.Manifest{
		FormatVersion: layer.FormatVersion, OSFamily: "ubuntu", KubernetesVersion: kubernetesVersion, Architecture: "x86_64", HasKeepalived: true,
	})
	image, err := os.ReadFile(path)
	if err := errors.Join(manifestErr, err); err != nil {
		return nil, err
	}
	copy(image[manifestStart:], manifest)
	return image, nil
})

// writeImage writes an image with this text in its root partition.
func (s *site) writeImage(name, content string) {
	blank, err := blankImage()
	s.must(err)
	image := slices.Clone(blank)
	copy(image[rootStart:], content)
	s.write(name, string(image))
}

func (s *site) edit(name, old, replacement string) {
	s.Helper()
	text, err := os.ReadFile(filepath.Join(s.dir, name))
	if s.must(err); !strings.Contains(string(text), old) {
		s.Fatalf("%s lacks %q", name, old)
	}
	s.write(name, strings.Replace(string(text), old, replacement, 1))
}
