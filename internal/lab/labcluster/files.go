package labcluster

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"encoding/csv"
	"encoding/pem"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/image/nodeimage"
	"github.com/ingot/ingot/internal/lab"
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

const (
	columns    = "hostname,mac,ip_address,netmask,gateway,nameservers,labels,disk,vlan_id"
	bmcColumns = ",bmc_ip,bmc_username,bmc_password"
)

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
    count: %[7]d
    endpoint:
      host: %[3]s
    machineGroupRef: {kind: TinkerbellMachineConfig, name: %[1]s-cp}
%[6]s---
apiVersion: anywhere.eks.amazonaws.com/v1alpha1
kind: TinkerbellDatacenterConfig
metadata:
  name: %[1]s
spec:
  tinkerbellIP: %[4]s
  osImageURL: %[5]q
%[8]s`

const workerGroupText = `  workerNodeGroupConfigurations:
  - name: md-0
    count: %d
    machineGroupRef: {kind: TinkerbellMachineConfig, name: %s-worker}
`

const machineConfigText = `---
apiVersion: anywhere.eks.amazonaws.com/v1alpha1
kind: TinkerbellMachineConfig
metadata:
  name: %[1]s-%[2]s
spec:
  hardwareSelector: {type: %[2]s}
  users:
  - name: lab
    sshAuthorizedKeys:
    - %[3]s`

var firstDisk = map[lab.Bus]string{lab.Virtio: "/dev/vda", lab.SATA: "/dev/sda", lab.USB: "/dev/sda", lab.NVMe: "/dev/nvme0n1"}

// Software is what a lab's nodes run.
type Software struct {
	Image string
	// Version is the image's minor version of Kubernetes, or empty for the default. Layers are of the later ones.
	Version string
	Layers  []string
	// ISOBoot has them installed with no netboot.
	ISOBoot bool
}

// WriteInputs is WriteClusterInputs for one machine, with no add-on.
func WriteInputs(dir string, machine lab.Machine, image string) error {
	return writeInputs(dir, []lab.Machine{machine}, 1, Software{Image: image}, "")
}

// WriteClusterInputs writes the two files that install image on each machine's
// first disk, and the key of their user. The machines are those of a Lab's Spec.
// The first ones become the control plane, and the others the worker group md-0.
// It keeps a file that exists: the user may have changed it.
func WriteClusterInputs(dir string, machines []lab.Machine, controlPlanes int, software Software) error {
	more := "  addOns:\n    localStorage: true\n"
	if len(software.Layers) > 0 {
		more += "  ingot:\n    # For `ingot upgrade cluster`, since nothing can be fetched from within the lab.\n    kubernetesLayers:\n"
	}
	for _, path := range software.Layers {
		more += fmt.Sprintf("    - %q\n", path)
	}
	return writeInputs(dir, machines, controlPlanes, software, more)
}

func writeInputs(dir string, machines []lab.Machine, controlPlanes int, software Software, more string) error {
	public, private, err := newSSHKey()
	if err != nil {
		return err
	}
	workers, configs := "", fmt.Sprintf(machineConfigText, Name, "cp", public)
	if len(machines) > controlPlanes {
		workers = fmt.Sprintf(workerGroupText, len(machines)-controlPlanes, Name)
		configs += fmt.Sprintf(machineConfigText, Name, "worker", public)
	}
	gateway, datacenter := gatewayOf(machines[0]), ""
	if software.ISOBoot {
		datacenter = "  isoBoot: true\n"
	}
	return errors.Join(
		writeNew(filepath.Join(dir, sshKeyFile), private),
		writeNew(filepath.Join(dir, HardwareFile), hardwareText(machines, controlPlanes)),
		writeNew(filepath.Join(dir, ClusterFile), fmt.Sprintf(clusterText,
			Name, cmp.Or(software.Version, nodeimage.DefaultVersion), neighbour(gateway, endpointHost), neighbour(gateway, tinkerbellHost),
			software.Image, workers+more, controlPlanes, datacenter)+configs),
	)
}

func gatewayOf(machine lab.Machine) netip.Addr {
	if machine.Routed {
		return lab.RoutedGateway()
	}
	return lab.AdminAddress()
}

func hardwareText(machines []lab.Machine, controlPlanes int) string {
	header := columns
	anyBMC := slices.ContainsFunc(machines, func(m lab.Machine) bool { return m.BMC != nil })
	if anyBMC {
		header += bmcColumns
	}
	anyARM := slices.ContainsFunc(machines, func(m lab.Machine) bool { return m.Arch == arch.ARM64 })
	if anyARM {
		header += ",arch"
	}
	rows := [][]string{strings.Split(header, ",")}
	for i, m := range machines {
		gateway, labels, vlan := gatewayOf(m), "type=worker", ""
		if i < controlPlanes {
			labels = "type=cp"
		}
		if m.VLAN != 0 {
			vlan = fmt.Sprint(m.VLAN)
		}
		row := []string{
			m.Name, m.MAC.String(), neighbour(gateway, nodeHost+byte(i)).String(), "255.255.255.0", gateway.String(), gateway.String(),
			labels, firstDisk[m.Disks[0].Bus], vlan,
		}
		if m.BMC != nil {
			row = append(row, m.BMC.Address.String(), m.BMC.Username, m.BMC.Password)
		} else if anyBMC {
			row = append(row, "", "", "")
		}
		if anyARM {
			row = append(row, m.Arch.Kernel())
		}
		rows = append(rows, row)
	}
	var text strings.Builder
	_ = csv.NewWriter(&text).WriteAll(rows) // A Builder cannot fail.
	return text.String()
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
