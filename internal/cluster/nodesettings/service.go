package nodesettings

import (
	"crypto/sha256"
	"fmt"
	"net/netip"
	"strings"

	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/ingot/ingot/internal/cluster/provider"
	"github.com/ingot/ingot/internal/input/clusterfile"
	"github.com/ingot/ingot/internal/installer/nodeprogram"
	"github.com/ingot/ingot/internal/node/localstorage"
)

// serviceRevision goes up whenever running nodes are to get a new ingot-node.
const serviceRevision = 3

const serviceUnitPath = "/etc/systemd/system/ingot-node.service"

// The service is root, since the kubelet's key and the runtime's records are root's. But it has only two capabilities, and
// sees nothing else of /etc/kubernetes, /var/lib and /run. The kubelet waits for it, so that no pod starts before the firewall.
const serviceUnit = `[Unit]
Description=Ingot's pod network, local volumes and Service addresses (revision %d)
Wants=ingot-node-prepare.service ingot-node-grant.service ingot-node-volumes.service
After=ingot-node-prepare.service
Before=kubelet.service
ConditionPathExists=/etc/kubernetes/kubelet.conf
StartLimitIntervalSec=0

[Service]
Type=notify
ExecStart=` + nodeprogram.Path + ` run %s
Restart=always
RestartSec=2
OOMScoreAdjust=-998
CapabilityBoundingSet=CAP_NET_ADMIN CAP_NET_RAW
NoNewPrivileges=yes
ProtectSystem=strict
ProtectHome=yes
PrivateDevices=yes
TemporaryFileSystem=/etc/kubernetes:ro /var/lib:ro /run:ro
BindReadOnlyPaths=/etc/kubernetes/kubelet.conf /var/lib/kubelet/pki /run/systemd/notify -/var/lib/cni -/run/cni-ipam
BindPaths=-` + localstorage.Folder + `
InaccessiblePaths=-/etc/ssh -/etc/shadow -/etc/containerd -` + ownFolder + `
ReadWritePaths=-/etc/cni/net.d

[Install]
WantedBy=multi-user.target
`

// Even a privileged command of the service's own unit would find these folders hidden.
const prepareUnit = `[Unit]
Description=Make what ingot-node needs and may not make

[Service]
Type=oneshot
ExecStart=/bin/sh -ec '%s'
`

const grantUnit = `[Unit]
Description=Give ingot-node its rights in the cluster
StartLimitIntervalSec=0

[Service]
ExecStart=` + nodeprogram.Path + ` grant %s
Restart=on-failure
RestartSec=5
`

const (
	// Without br_netfilter, two pods on one node would reach each other past the firewall.
	readyNetwork = "mkdir -p /etc/cni/net.d /var/lib/cni /run/cni-ipam; modprobe br_netfilter; " +
		"echo 1 >/proc/sys/net/bridge/bridge-nf-call-iptables; echo 1 >/proc/sys/net/bridge/bridge-nf-call-ip6tables"
	readyStorage = "mkdir -p -m 0700 " + localstorage.Folder
	// networkd would otherwise take the routes away whenever it restarts.
	keepRoutes = "[Network]\nManageForeignRoutes=no\n"
)

// serviceUnits returns empty texts if the file leaves ingot-node nothing to do.
func serviceUnits(file *clusterfile.Cluster) (service, prepare, grant string) {
	flags, preparations := []string{"--node " + provider.NamePlaceholder}, []string{}
	if file.CNI == clusterfile.CNIBridge {
		flags, preparations = append(flags, podFlags(file)), append(preparations, readyNetwork)
	}
	if file.LocalStorage {
		flags, preparations = append(flags, "--local-storage"), append(preparations, readyStorage)
	}
	if len(preparations) == 0 {
		return "", "", ""
	}
	if file.CNI == clusterfile.CNIBridge && !file.SkipServiceLoadBalancer {
		flags = append(flags, "--load-balancers")
		for _, addresses := range file.LoadBalancerAddresses {
			flags = append(flags, "--addresses "+addresses.String())
		}
	}
	arguments := strings.Join(flags, " ")
	return fmt.Sprintf(serviceUnit, serviceRevision, arguments), fmt.Sprintf(prepareUnit, strings.Join(preparations, "; ")), fmt.Sprintf(grantUnit, arguments)
}

func podFlags(file *clusterfile.Cluster) string {
	flags := "--pods " + file.PodCIDR.String()
	if file.IsDualStack() {
		flags += " --ipv6-pods " + file.IPv6.Pods.String()
	}
	return flags
}

// firstSubnetFlags spares the node that starts the cluster the wait to be told its subnets, which are the first.
func firstSubnetFlags(file *clusterfile.Cluster) string {
	flags := "--subnet " + netip.PrefixFrom(file.PodCIDR.Addr(), file.NodeCIDRMaskSize).String()
	if file.IsDualStack() {
		flags += " --ipv6-subnet " + netip.PrefixFrom(file.IPv6.Pods.Addr(), clusterfile.NodeIPv6MaskSize).String()
	}
	return flags
}

// AddService has a node run ingot-node, if the file needs that.
func AddService(spec *bootstrapv1.KubeadmConfigSpec, file *clusterfile.Cluster, controlPlane bool) {
	service, prepare, grant := serviceUnits(file)
	if service == "" {
		return
	}
	n := node{spec: spec}
	n.addUnit(serviceUnitPath, service)
	n.addUnit("/etc/systemd/system/ingot-node-prepare.service", prepare)
	if controlPlane {
		n.addUnit("/etc/systemd/system/ingot-node-grant.service", grant)
	}
	n.before(fmt.Sprintf("if [ ! -x %s ]; then echo 'error: the install could not add %[1]s, so the image must have it' >&2; exit 1; fi", nodeprogram.Path))
	if file.LocalStorage {
		n.addVolumeKeeper()
	}
	if file.CNI == clusterfile.CNIBridge {
		n.write("/etc/systemd/networkd.conf.d/ingot-pod-network.conf", "0644", []byte(keepRoutes))
		n.before(fmt.Sprintf("test ! -e /run/kubeadm/kubeadm.yaml || %s prepare %s %s || exit 1", nodeprogram.Path, podFlags(file), firstSubnetFlags(file)))
	}
	n.after("if ! systemctl enable --now --no-reload ingot-node.service; then journalctl -n 9 -u 'ingot-node*' >&2; sync; exit 1; fi")
}

// ServiceFor returns a digest of the ingot-node that a file's nodes are to run, or "" for none.
func ServiceFor(file *clusterfile.Cluster) string {
	service, _, _ := serviceUnits(file)
	return serviceDigest(service)
}

// ServiceIn is ServiceFor for the nodes that a configuration installs.
func ServiceIn(spec bootstrapv1.KubeadmConfigSpec) string {
	for _, file := range spec.Files {
		if file.Path == serviceUnitPath {
			return serviceDigest(file.Content)
		}
	}
	return ""
}

func serviceDigest(unit string) string {
	if unit == "" {
		return ""
	}
	return fmt.Sprintf("%.5x", sha256.Sum256([]byte(unit)))
}
