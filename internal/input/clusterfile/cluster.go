// Package clusterfile reads EKS Anywhere's cluster file into typed, defaulted
// values, and remembers the line on which each was written.
//
// The json tags of a setting's fields are part of its stored digest, so they never change.
package clusterfile

import (
	"encoding/json"
	"net/netip"

	corev1 "k8s.io/api/core/v1"

	infrav1 "github.com/ingot/ingot/api/infrastructure/v1beta1"
	"github.com/ingot/ingot/internal/base/finding"
)

// The values of NodeGroup.OSFamily.
const (
	Debian       = "debian"
	Ubuntu       = "ubuntu"
	RedHat       = "redhat"
	Bottlerocket = "bottlerocket"
)

// Cluster is a cluster file with its references followed and its defaults
// filled in. A value that was reported as an error is left at zero.
type Cluster struct {
	Name string
	// KubernetesVersion is a minor version, such as "1.34".
	KubernetesVersion    string
	PodCIDR, ServiceCIDR netip.Prefix
	NodeCIDRMaskSize     int
	IPv6                 IPv6
	// ResolvConf is the file on the nodes from which pods get their name servers. It may be empty.
	ResolvConf string
	AddOns
	// Proxy and RegistryMirror are nil when the file has none.
	Proxy          *Proxy
	RegistryMirror *RegistryMirror
	// ManagementCluster is empty for a cluster that manages itself.
	ManagementCluster string
	// TinkerbellIP is the zero Addr when the file gives none.
	TinkerbellIP  netip.Addr
	HookImagesURL string
	// ISOBoot has the machines start HookOS from an ISO, with no DHCP.
	ISOBoot bool
	// SkipServiceLoadBalancer keeps ingot-node and kube-vip from serving Services of type LoadBalancer.
	SkipServiceLoadBalancer bool
	ControlPlane            ControlPlane
	Workers                 []NodeGroup

	Choices     Choices
	Attachments *Attachments `json:"-"`

	At   ClusterPlaces
	read *reader
}

// ClusterPlaces says where a Cluster's values were written, so that later checks
// can report at them: c.At.KubernetesVersion.Error(problem, fix). A value that
// was left out has the line of the block that would hold it.
type ClusterPlaces struct {
	Name, KubernetesVersion   finding.Place
	PodCIDR, ServiceCIDR, CNI finding.Place
	ManagementCluster         finding.Place
	TinkerbellIP, Endpoint    finding.Place
	HookImagesURL             finding.Place
	Proxy, RegistryMirror     finding.Place
	SkipLoadBalancer          finding.Place
}

// ControlPlane is the group of nodes that run the API server.
type ControlPlane struct {
	NodeGroup
	Endpoint netip.Addr
	CertSANs []string
	// SkipLoadBalancer says that the endpoint is a load balancer of the user's own.
	SkipLoadBalancer   bool
	APIServerExtraArgs map[string]string
	// EncryptionAt is where those have EncryptionFlag, if they do.
	EncryptionAt finding.Place
	// AuditPolicy is the text of a Policy, or empty for the default.
	AuditPolicy string
}

// NodeGroup is a number of nodes that are chosen and installed alike.
type NodeGroup struct {
	// Name is "control-plane" for the control plane.
	Name   string
	Count  int
	Labels map[string]string
	// Taints is nil when the file gives none, and empty when it says "taints: []".
	Taints []corev1.Taint
	// Kubelet is a JSON object with the KubeletConfiguration fields that the file sets, or nil.
	Kubelet json.RawMessage
	// Of Rollout, the control plane has only InPlace.
	Rollout Rollout
	// Affinity comes from hardwareSelector or hardwareAffinity.
	Affinity *infrav1.HardwareAffinity
	// OSFamily is empty when the file leaves it to the image.
	OSFamily string
	// OSImageURL is an http, https or oci URL, or an absolute path on this host.
	OSImageURL string
	// NoImage says that OSImageURL is empty because none was given, not because it was faulty.
	NoImage bool
	// Template is the name of the TinkerbellTemplateConfig that templateRef gives.
	Template string
	// Steps is what that says, and nil if there is none. TemplateText makes a Template of it.
	Steps *Steps
	Users []User
	HostOS
	Files []File
	// The commands are shell scripts.
	PreKubeadmCommands, PostKubeadmCommands []string

	At GroupPlaces
}

// GroupPlaces says where a NodeGroup's values were written.
type GroupPlaces struct {
	Count, Affinity, OSFamily, OSImageURL, Template, Users          finding.Place
	Taints, Kubelet, Files, PreKubeadmCommands, PostKubeadmCommands finding.Place
}

// User is a login on a group's nodes.
type User struct {
	Name              string   `json:"Name"`
	SSHAuthorizedKeys []string `json:"SSHAuthorizedKeys"`
}

// Groups returns the control plane followed by the worker groups.
func (c *Cluster) Groups() []NodeGroup {
	return append([]NodeGroup{c.ControlPlane.NodeGroup}, c.Workers...)
}
