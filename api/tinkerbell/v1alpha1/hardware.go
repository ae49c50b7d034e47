package v1alpha1

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

// Marks that the infrastructure provider leaves on Hardware.
const (
	// OwnerNameLabel names the TinkerbellMachine that has claimed the Hardware.
	OwnerNameLabel = "v1alpha1.tinkerbell.org/ownerName"
	// OwnerNamespaceLabel is that TinkerbellMachine's namespace.
	OwnerNamespaceLabel = "v1alpha1.tinkerbell.org/ownerNamespace"
	// ProvisionedAnnotation is "true" once the owner's install has finished.
	ProvisionedAnnotation = "v1alpha1.tinkerbell.org/provisioned"
)

// UserDataAnnotation, set to UserDataAlways on a Hardware, has the metadata
// service give that machine its user data whenever it asks.
const (
	UserDataAnnotation = "ingot/user-data"
	UserDataAlways     = "always"
)

// HardwareError is the state of Hardware that has to be corrected.
const HardwareError = "Error"

// HardwareValid is the condition whose message lists a Hardware's faults. It is true if they are all only warnings.
const HardwareValid = "Valid"

// Hardware is one physical machine.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:path=hardware,singular=hardware,shortName=hw,categories=tinkerbell
// +kubebuilder:metadata:labels="clusterctl.cluster.x-k8s.io="
// +kubebuilder:metadata:labels="clusterctl.cluster.x-k8s.io/move="
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=".status.phase"
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=".status.state"
// +kubebuilder:printcolumn:name="MAC",type=string,JSONPath=".spec.interfaces[0].dhcp.mac"
// +kubebuilder:printcolumn:name="Address",type=string,JSONPath=".spec.interfaces[0].dhcp.ip.address"
// +kubebuilder:printcolumn:name="Owner",type=string,JSONPath=".metadata.labels.v1alpha1\\.tinkerbell\\.org/ownerName"
type Hardware struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec HardwareSpec `json:"spec,omitempty"`
	// +kubebuilder:default={}
	Status HardwareStatus `json:"status,omitzero,omitempty"`
}

// HardwareSpec describes a machine's NICs, disks and BMC.
type HardwareSpec struct {
	AgentID     string                            `json:"agentID,omitempty"`
	Auto        AutoCapabilities                  `json:"auto,omitzero,omitempty"`
	BMCRef      *corev1.TypedLocalObjectReference `json:"bmcRef,omitempty"`
	Disks       []Disk                            `json:"disks,omitempty"`
	Interfaces  []Interface                       `json:"interfaces,omitempty"`
	Metadata    *HardwareMetadata                 `json:"metadata,omitempty"`
	References  map[string]Reference              `json:"references,omitempty"`
	Resources   map[string]resource.Quantity      `json:"resources,omitempty"`
	TinkVersion int64                             `json:"tinkVersion,omitempty"`
	UserData    *string                           `json:"userData,omitempty"`
	VendorData  *string                           `json:"vendorData,omitempty"`
	// RowDigest is set on Hardware that a row of hardware.csv made, and tells when that row has changed.
	RowDigest string `json:"rowDigest,omitempty"`
	// VolumeDisk names a disk for a node's local volumes, which no install erases.
	VolumeDisk string `json:"volumeDisk,omitempty"`
}

// AutoCapabilities is what may happen to a machine unasked.
type AutoCapabilities struct {
	// EnrollmentEnabled lets a WorkflowRuleSet give it a Workflow, as if it were not listed.
	EnrollmentEnabled bool `json:"enrollmentEnabled,omitempty"`
}

// Reference names another object. Ingot lets no template read it.
type Reference struct {
	Group     string `json:"group,omitempty"`
	Version   string `json:"version,omitempty"`
	Resource  string `json:"resource,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
}

// HardwareStatus is a machine's observed state.
type HardwareStatus struct {
	// Phase has a default, so that listing a machine takes one write.
	// +kubebuilder:default=Available
	Phase Phase `json:"phase,omitempty"`
	// State is Error while the condition Valid is false.
	State string `json:"state,omitempty"`
	// Conditions has Valid if the checks have found anything, so that sound Hardware takes no second write.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// Attributes has under inBand what HookOS last found out about the machine. Other programs' keys are kept as they came.
	Attributes *runtime.RawExtension `json:"attributes,omitempty"`
	// BootPort is the MAC of the port from which a machine that has several last started HookOS.
	BootPort string `json:"bootPort,omitempty"`
	// BootsFromISO says that its last install started from an ISO, as a wipe of it then does too.
	BootsFromISO bool `json:"bootsFromISO,omitempty"`
	// Installs are what this store has had written to the machine's disks, and has not seen erased since.
	Installs []Install `json:"installs,omitempty"`
	// SSHHostKeys are the public keys of the installed OS, as its agent reported them.
	SSHHostKeys []string `json:"sshHostKeys,omitempty"`
	// Refused says that a command has left the machine alone and named it, so that a bare --reimage covers it.
	Refused bool `json:"refused,omitempty"`
}

// Install is an image on one disk of a machine.
type Install struct {
	// ID is what the install leaves on the disk: its Workflow's UID, a slash, and its task's id.
	ID string `json:"id"`
	// Cluster is the cluster whose node it made. It is empty for a user's own Workflow.
	Cluster string `json:"cluster,omitempty"`
	// Device is the name that the template gave the disk, such as /dev/sda.
	Device string `json:"device,omitempty"`
	// Drive is the disk's lasting name under /dev/disk/by-id. It is empty if that is not known.
	Drive string `json:"drive,omitempty"`
	// Finished is set once the disk can boot. Only then does the record vouch for the id on the disk.
	Finished bool `json:"finished,omitempty"`
}

// Disk names one disk, or the two of a mirror as mirror:A|B.
type Disk struct {
	Device string `json:"device,omitempty"`
}

// Interface is one NIC.
type Interface struct {
	DHCP    *DHCP    `json:"dhcp,omitempty"`
	Netboot *Netboot `json:"netboot,omitempty"`
	Isoboot *Isoboot `json:"isoboot,omitempty"`
	// DisableDHCP makes Ingot ignore this NIC's DHCP requests.
	DisableDHCP bool `json:"disableDhcp,omitempty"`
}

// DHCP is a NIC's reservation.
type DHCP struct {
	// +kubebuilder:validation:Pattern="^([0-9a-f]{2}:){5}[0-9a-f]{2}$"
	MAC        string `json:"mac,omitempty"`
	Hostname   string `json:"hostname,omitempty"`
	DomainName string `json:"domain_name,omitempty"`
	// LeaseTime is in seconds.
	LeaseTime             int64                  `json:"lease_time,omitempty"`
	NameServers           []string               `json:"name_servers,omitempty"`
	TimeServers           []string               `json:"time_servers,omitempty"`
	Arch                  string                 `json:"arch,omitempty"`
	UEFI                  bool                   `json:"uefi,omitempty"`
	IfaceName             string                 `json:"iface_name,omitempty"`
	IP                    *IP                    `json:"ip,omitempty"`
	VLANID                string                 `json:"vlan_id,omitempty"`
	ClasslessStaticRoutes []ClasslessStaticRoute `json:"classless_static_routes,omitempty"`
	// TFTPServerName and BootFileName, set together, replace Ingot's own loaders.
	TFTPServerName string `json:"tftp_server_name,omitempty"`
	BootFileName   string `json:"boot_file_name,omitempty"`
	// OtherPorts is Ingot's own. It has the MACs of the ports that may boot the machine in place of this one.
	OtherPorts []string `json:"other_ports,omitempty"`
	// BondMode is Ingot's own. With active-backup or 802.3ad, this port and OtherPorts are one bond.
	BondMode string `json:"bond_mode,omitempty"`
	// MTU is Ingot's own. It is in bytes.
	MTU int `json:"mtu,omitempty"`
	// IPv6 is Ingot's own. The installed OS has it beside IP.
	IPv6 *IPv6 `json:"ipv6,omitempty"`
}

// IPv6 is a static address of that family.
type IPv6 struct {
	// Address has its prefix length, as in fd00:1::11/64.
	Address string `json:"address"`
	Gateway string `json:"gateway,omitempty"`
}

// IP is an address with its subnet and gateway.
type IP struct {
	Address string `json:"address,omitempty"`
	Netmask string `json:"netmask,omitempty"`
	Gateway string `json:"gateway,omitempty"`
	Family  int64  `json:"family,omitempty"`
}

// ClasslessStaticRoute is one route of DHCP option 121.
type ClasslessStaticRoute struct {
	DestinationDescriptor string `json:"destination_descriptor"`
	Router                string `json:"router"`
}

// Netboot says whether and what a NIC may boot.
type Netboot struct {
	AllowPXE      *bool     `json:"allowPXE,omitempty"`
	AllowWorkflow *bool     `json:"allowWorkflow,omitempty"`
	IPXE          *IPXE     `json:"ipxe,omitempty"`
	OSIE          *OSIE     `json:"osie,omitempty"`
	PXELINUX      *PXELINUX `json:"pxelinux,omitempty"`
	RPI           *RPI      `json:"rpi,omitempty"`
}

// PXELINUX is stored, and not served.
type PXELINUX struct {
	Config string `json:"config,omitempty"`
}

// RPI is stored, and not served.
type RPI struct {
	SerialNum    string `json:"serialNum"`
	FirmwarePath string `json:"firmwarePath,omitempty"`
	ConfigTxt    string `json:"configTxt,omitempty"`
}

// Isoboot is stored, and not served.
type Isoboot struct {
	SourceISO string `json:"sourceISO,omitempty"`
}

// IPXE replaces the loader or the boot script of one NIC.
type IPXE struct {
	URL      string `json:"url,omitempty"`
	Contents string `json:"contents,omitempty"`
	Binary   string `json:"binary,omitempty"`
}

// OSIE replaces the in-memory OS of one NIC, or adds to its kernel arguments.
type OSIE struct {
	BaseURL      string   `json:"baseURL,omitempty"`
	Kernel       string   `json:"kernel,omitempty"`
	Initrd       string   `json:"initrd,omitempty"`
	KernelParams []string `json:"kernelParams,omitempty"`
}

// HardwareList is a list of Hardware objects.
//
// +kubebuilder:object:root=true
type HardwareList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Hardware `json:"items"`
}

// Workflow returns the UID of the Workflow that made the install.
func (i Install) Workflow() types.UID {
	uid, _, _ := strings.Cut(i.ID, "/")
	return types.UID(uid)
}

// UnknownCluster stands in an Install for a cluster whose name was not kept. No cluster can have this name.
const UnknownCluster = "an earlier cluster"
