package clusterfile

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/ingot/ingot/internal/base/ipv4"
)

const (
	// ControlPlaneName is the Name of the control plane's NodeGroup.
	ControlPlaneName = "control-plane"
	maxCount         = 100_000
	maxCertSANs      = 90
)

var (
	// EKS Anywhere lets capitals pass, but no Kubernetes object can be named with them.
	clusterName  = regexp.MustCompile(`^[a-z][a-z0-9-]{0,33}[a-z0-9]$`)
	minorVersion = regexp.MustCompile(`^v?(1\.[1-9]\d{0,2})(\.\d+.*)?$`)
)

// NameRule says which names ValidName accepts.
const NameRule = "use 2 to 35 lower-case letters, digits and hyphens, with a letter first and no hyphen last"

// ValidName reports whether a cluster may have this name.
func ValidName(name string) bool { return clusterName.MatchString(name) }

func (r *reader) cluster() *Cluster {
	i := slices.IndexFunc(r.documents, func(d *document) bool { return d.kind == kindCluster })
	if i < 0 {
		if !r.findings.HasErrors() {
			r.findings.Add(r.at(0).Error("has no document of kind Cluster", "start from the file that `ingot generate clusterconfig NAME` prints"))
		}
		return nil
	}
	d := r.documents[i]
	c := &Cluster{At: ClusterPlaces{Name: d.nameAt.place()}, Attachments: r.attachments, read: r}
	if ValidName(d.name) {
		c.Name = d.name
	} else if d.name != "" {
		d.nameAt.fail("is not a name that a cluster may have", NameRule)
	}

	spec := d.spec.object(unusedInCluster, "kubernetesVersion", "clusterNetwork", "controlPlaneConfiguration",
		"workerNodeGroupConfigurations", "datacenterRef", "managementCluster", "externalEtcdConfiguration",
		"proxyConfiguration", "registryMirrorConfiguration", "identityProviderRefs", "addOns", choicesField)
	// The folder of the other fields' paths is among these.
	choices := spec.get(choicesField).choices()
	c.readVersion(spec.get("kubernetesVersion"))
	c.readNetwork(spec)
	c.Choose(choices)
	proxy, mirror := spec.get("proxyConfiguration"), spec.get("registryMirrorConfiguration")
	c.Proxy, c.At.Proxy = proxy.proxy(), proxy.placeShowing("")
	c.RegistryMirror, c.At.RegistryMirror = mirror.registryMirror(), mirror.placeShowing("")
	manager := spec.get("managementCluster").object(nil, "name").get("name")
	c.At.ManagementCluster = manager.place()
	if name := manager.text(); name != c.Name && c.Name != "" {
		c.ManagementCluster = name
	}
	if etcd := spec.get("externalEtcdConfiguration"); !etcd.blank() {
		etcd.fail("is not possible on bare metal, where etcd runs on the control plane nodes", "delete it")
	}
	shared := c.readDatacenter(spec.get("datacenterRef"))
	c.readControlPlane(spec.get("controlPlaneConfiguration"), shared)
	c.readIdentityProviders(spec.get("identityProviderRefs"))
	c.readWorkers(spec.get("workerNodeGroupConfigurations"), shared)
	c.checkTaints(r, spec.get("workerNodeGroupConfigurations"))
	return c
}

func (c *Cluster) readVersion(n node) {
	const fix = `give a minor version, such as "1.34"`
	c.At.KubernetesVersion = n.place()
	text := n.requiredText(fix)
	switch match := minorVersion.FindStringSubmatch(text); {
	case text == "":
	case match == nil:
		n.fail("is not a Kubernetes version", fix)
	case match[2] != "":
		n.fail("has a patch level, which the node image decides", fmt.Sprintf("write %q", match[1]))
	default:
		c.KubernetesVersion = match[1]
	}
}

// readDatacenter returns the image that the datacenter gives all groups.
func (c *Cluster) readDatacenter(reference node) image {
	nameAt, d := reference.follow(reference, kindDatacenter)
	if d == nil {
		c.At.TinkerbellIP, c.At.HookImagesURL = nameAt.place(), nameAt.place()
		return image{faulty: true}
	}
	spec := d.spec.object(unusedInDatacenter, "tinkerbellIP", "osImageURL", "hookImagesURLPath", "skipLoadBalancerDeployment", "isoBoot")
	c.ISOBoot = spec.get("isoBoot").flag()
	c.SkipServiceLoadBalancer = spec.get("skipLoadBalancerDeployment").flag()
	address := spec.get("tinkerbellIP")
	c.At.TinkerbellIP = address.place()
	if text := address.text(); text != "" {
		c.TinkerbellIP = address.hostAddress(text, "give a free address on the nodes' subnet, or leave it out")
	}
	c.HookImagesURL, c.At.HookImagesURL = spec.get("hookImagesURLPath").hookURL()
	return spec.get("osImageURL").image()
}

func (n node) hostAddress(text, fix string) netip.Addr {
	if text == "" {
		return netip.Addr{}
	}
	address, err := ipv4.ParseHost(text)
	if err != nil {
		n.fail(err.Error(), fix)
	}
	return address
}

func (c *Cluster) readControlPlane(n node, shared image) {
	const endpointFix = "give the cluster an IPv4 address of its own: on the same subnet as the machine's ip_address, and used by nothing else"
	fields := n.object(unusedInControlPlane, "count", "endpoint", "machineGroupRef", "labels", "certSans", "taints",
		"kubeletConfiguration", "skipLoadBalancerDeployment", "apiServerExtraArgs", "auditPolicyContent", "upgradeRolloutStrategy")
	c.ControlPlane.NodeGroup = fields.group(ControlPlaneName, shared)
	c.ControlPlane.Rollout.InPlace = fields.get("upgradeRolloutStrategy").rollout().InPlace
	count := fields.get("count")
	if nodes, ok := count.number(1, 1, maxCount); ok && nodes%2 == 0 {
		count.fail("is even, and control plane nodes decide by majority", "use 1, 3 or 5")
	} else if ok {
		c.ControlPlane.Count = nodes
	}
	host := fields.get("endpoint").object(nil, "host").get("host")
	c.At.Endpoint = host.place()
	c.ControlPlane.Endpoint = host.hostAddress(strings.TrimSuffix(host.requiredText(endpointFix), ":6443"), endpointFix)
	skip := fields.get("skipLoadBalancerDeployment")
	c.ControlPlane.SkipLoadBalancer, c.At.SkipLoadBalancer = skip.flag(), skip.place()
	c.ControlPlane.readAPIServerArgs(fields.get("apiServerExtraArgs"))
	c.ControlPlane.AuditPolicy = fields.get("auditPolicyContent").auditPolicy()
	for _, item := range fields.get("certSans").itemsUpTo(maxCertSANs, "use a name that starts with *.") {
		if name := item.text(); isHost(strings.TrimPrefix(name, "*."), !strings.HasPrefix(name, "*.")) {
			c.ControlPlane.CertSANs = append(c.ControlPlane.CertSANs, strings.ToLower(name))
		} else {
			item.fail("is neither an IP address nor a DNS name", "give one address or name in each item, with no scheme or port")
		}
	}
}

func (c *Cluster) readWorkers(n node, shared image) {
	items := n.items()
	if len(items) > maxWorkerGroups {
		n.fail(fmt.Sprintf("has more than the limit of %d groups", maxWorkerGroups), "merge groups that are alike")
		return
	}
	lines := map[string]int{}
	for i, item := range items {
		fields := item.object(unusedInWorkers, "name", "count", "machineGroupRef", "labels", "taints", "kubeletConfiguration", "upgradeRolloutStrategy")
		nameAt, name := fields.get("name"), "md-0"
		if i > 0 || !nameAt.blank() {
			name = nameAt.requiredText(fmt.Sprintf("name the group, such as md-%d", i))
		}
		switch {
		case name == "":
		case !isLabelName(name):
			nameAt.fail("is not a name that a group may have", "use up to 63 lower-case letters, digits, hyphens and dots")
			name = ""
		case lines[name] != 0:
			nameAt.fail(fmt.Sprintf("is also the name of the group on line %d", lines[name]), "give each group its own name")
		default:
			lines[name] = nameAt.line
		}
		group := fields.group(name, shared)
		group.Rollout = fields.get("upgradeRolloutStrategy").rollout()
		minimum, _ := fields.get("autoscalingConfiguration").object(nil, "minCount", "maxCount").get("minCount").number(1, 0, maxCount)
		if count, ok := fields.get("count").number(minimum, 0, maxCount); ok {
			group.Count = count
		}
		c.Workers = append(c.Workers, group)
	}
}

// group reads what the control plane and the worker groups have in common.
func (o object) group(name string, shared image) NodeGroup {
	var group NodeGroup
	if nameAt, d := o.follow(o.get("machineGroupRef"), kindMachine); d != nil {
		if d.machines == nil {
			d.machines = readMachineConfig(d.spec, shared)
		}
		// A guess must not take part in the counting of machines.
		if d.name == nameAt.text() {
			group = *d.machines
		}
	}
	group.Name, group.Labels, group.At.Count = name, o.get("labels").nodeLabels(), o.get("count").place()
	taints, kubelet := o.get("taints"), o.get("kubeletConfiguration")
	group.Taints, group.At.Taints = taints.taints(), taints.placeShowing("")
	group.Kubelet, group.At.Kubelet = kubelet.kubelet(), kubelet.placeShowing("")
	return group
}
