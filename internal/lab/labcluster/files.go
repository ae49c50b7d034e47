package labcluster

import (
	"context"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"

	"golang.org/x/crypto/ssh"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/ingot/ingot/internal/lab"
	"github.com/ingot/ingot/internal/nodeimage"
)

// The cluster's name, which is also its folder's, and the files in the lab's folder.
const (
	Name           = "lab"
	HardwareFile   = "hardware.csv"
	ClusterFile    = "cluster.yaml"
	kubeconfigFile = "kubeconfig"
	sshKeyFile     = "ssh-key"
)

// The last bytes of addresses on the machine's subnet.
const (
	nodeHost       = 11
	endpointHost   = 100
	tinkerbellHost = 101
)

const apiPort = 6443

const hardwareText = `hostname,mac,ip_address,netmask,gateway,nameservers,labels,disk,vlan_id
%s,%s,%s,255.255.255.0,%s,%[4]s,type=cp,%s,%s
`

const clusterText = `apiVersion: anywhere.eks.amazonaws.com/v1alpha1
kind: Cluster
metadata:
  name: %[1]s
spec:
  kubernetesVersion: %[2]q
  datacenterRef: {kind: TinkerbellDatacenterConfig, name: %[1]s}
  clusterNetwork:
    pods:
      cidrBlocks: [10.244.0.0/16]
    services:
      cidrBlocks: [10.96.0.0/12]
  controlPlaneConfiguration:
    count: 1
    endpoint:
      host: %[3]s
    machineGroupRef: {kind: TinkerbellMachineConfig, name: %[1]s-cp}
---
apiVersion: anywhere.eks.amazonaws.com/v1alpha1
kind: TinkerbellDatacenterConfig
metadata:
  name: %[1]s
spec:
  tinkerbellIP: %[4]s
  osImageURL: %[5]q
---
apiVersion: anywhere.eks.amazonaws.com/v1alpha1
kind: TinkerbellMachineConfig
metadata:
  name: %[1]s-cp
spec:
  hardwareSelector: {type: cp}
  users:
  - name: lab
    sshAuthorizedKeys:
    - %[6]s`

var firstDisk = map[lab.Bus]string{lab.Virtio: "/dev/vda", lab.SATA: "/dev/sda", lab.USB: "/dev/sda", lab.NVMe: "/dev/nvme0n1"}

// WriteInputs writes the two files that install image on machine's first disk,
// and the key of its user. It keeps a file that exists: the user may have changed it.
func WriteInputs(dir string, machine lab.Machine, image string) error {
	gateway, vlan := lab.AdminAddress(), ""
	if machine.Routed {
		gateway = lab.RoutedGateway()
	}
	if machine.VLAN != 0 {
		vlan = fmt.Sprint(machine.VLAN)
	}
	public, private, err := newSSHKey()
	if err != nil {
		return err
	}
	return errors.Join(
		writeNew(filepath.Join(dir, sshKeyFile), private),
		writeNew(filepath.Join(dir, HardwareFile), fmt.Sprintf(hardwareText,
			machine.Name, machine.MAC, neighbour(gateway, nodeHost), gateway, firstDisk[machine.Disks[0].Bus], vlan)),
		writeNew(filepath.Join(dir, ClusterFile), fmt.Sprintf(clusterText,
			Name, nodeimage.DefaultVersion, neighbour(gateway, endpointHost), neighbour(gateway, tinkerbellHost), image, public)),
	)
}

func newSSHKey() (public, private string, err error) {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return "", "", err
	}
	signer, signerErr := ssh.NewSignerFromKey(key)
	block, blockErr := ssh.MarshalPrivateKey(key, "")
	if err := errors.Join(signerErr, blockErr); err != nil {
		return "", "", err
	}
	return string(ssh.MarshalAuthorizedKey(signer.PublicKey())), string(pem.EncodeToMemory(block)), nil
}

func writeNew(path, text string) error {
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	return os.WriteFile(path, []byte(text), 0o600)
}

func neighbour(address netip.Addr, host byte) netip.Addr {
	bytes := address.As4()
	bytes[3] = host
	return netip.AddrFrom4(bytes)
}

// WriteKubeconfig copies the cluster's kubeconfig, with an address on the host's
// loopback that leads into the lab, and returns the copy's path.
func WriteKubeconfig(ctx context.Context, l *lab.Lab) (string, error) {
	config, err := clientcmd.LoadFromFile(filepath.Join(l.Dir(), Name, Name+"-eks-a-cluster.kubeconfig"))
	if err != nil {
		return "", err
	}
	local, err := l.Forward(ctx, netip.AddrPortFrom(neighbour(lab.AdminAddress(), endpointHost), apiPort))
	if err != nil {
		return "", err
	}
	for _, cluster := range config.Clusters {
		// Every API server's certificate has this name.
		cluster.Server, cluster.TLSServerName = "https://"+local.String(), "kubernetes"
	}
	path := filepath.Join(l.Dir(), kubeconfigFile)
	return path, clientcmd.WriteToFile(*config, path)
}
