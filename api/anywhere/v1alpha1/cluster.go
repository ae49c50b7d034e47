package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// PausedAnnotation on a Cluster keeps the controller from changing it. Users write "true".
const PausedAnnotation = "anywhere.eks.amazonaws.com/paused"

// PausedByCommand is the value of PausedAnnotation while a command stores the cluster's objects.
const PausedByCommand = "by a command"

// The labels of the Cluster API objects that a Cluster's controller keeps.
const (
	ManagedByLabel = "app.kubernetes.io/managed-by"
	ManagedBy      = "ingot"
	// NamespaceLabel is the namespace of that Cluster. An owner reference cannot cross namespaces.
	NamespaceLabel = "cluster.anywhere.eks.amazonaws.com/cluster-namespace"
)

// The conditions of a Cluster. The first five are EKS Anywhere's.
const (
	Ready                   = "Ready"
	ControlPlaneInitialized = "ControlPlaneInitialized"
	ControlPlaneReady       = "ControlPlaneReady"
	WorkersReady            = "WorkersReady"
	DefaultCNIConfigured    = "DefaultCNIConfigured"
	AddOnsInstalled         = "AddOnsInstalled"
	// CiliumInstalled is only on a cluster that was made with skipUpgrade. Once it is true, Cilium is left alone.
	CiliumInstalled = "CiliumInstalled"
	// Usable tells whether a new cluster has served its DNS and its default StorageClass. It is not asked again once it is true.
	Usable = "Usable"
	// Reconciled tells whether the spec has been carried out. It stays true while an old node is down.
	Reconciled = "Reconciled"
)

// The reasons for which Reconciled is false. Only with the first is the controller still at work.
const (
	ReasonInProgress       = "InProgress"
	ReasonAwaitingApproval = "AwaitingApproval"
	ReasonFailed           = "Failed"
	ReasonPaused           = "Paused"
)

// Cluster is what the user wants a Kubernetes cluster to be.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=".status.conditions[?(@.type=='Ready')].status"
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=".status.conditions[?(@.type=='Ready')].reason"
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=".status.kubernetesVersion"
// +kubebuilder:printcolumn:name="Endpoint",type=string,JSONPath=".status.endpoint"
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=".metadata.creationTimestamp"
type Cluster struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +kubebuilder:pruning:PreserveUnknownFields
	Spec   runtime.RawExtension `json:"spec,omitempty"`
	Status ClusterStatus        `json:"status,omitzero,omitempty"`
}

// ClusterStatus is what the controller knows of a cluster.
type ClusterStatus struct {
	// +listType=map
	// +listMapKey=type
	Conditions         []metav1.Condition `json:"conditions,omitempty"`
	ObservedGeneration int64              `json:"observedGeneration,omitempty"`
	// ReconciledGeneration is the last that was carried out, and ChildrenReconciledGeneration
	// the sum of the generations of its configs at that time.
	ReconciledGeneration         int64 `json:"reconciledGeneration,omitempty"`
	ChildrenReconciledGeneration int64 `json:"childrenReconciledGeneration,omitempty"`
	// FailureReason and FailureMessage say what the user has to mend.
	FailureReason  string `json:"failureReason,omitempty"`
	FailureMessage string `json:"failureMessage,omitempty"`
	// RefusedMachines are those that the failure tells the user to name with --reimage.
	RefusedMachines []string `json:"refusedMachines,omitempty"`

	KubernetesVersion  string       `json:"kubernetesVersion,omitempty"`
	Endpoint           string       `json:"endpoint,omitempty"`
	CertificatesExpire *metav1.Time `json:"certificatesExpire,omitempty"`
	// AdminGroup is the group of the kubeconfigs that work, as the cluster last told.
	AdminGroup string `json:"adminGroup,omitempty"`
	// NodeLabels are those that each group's nodes have been given.
	NodeLabels map[string]map[string]string `json:"nodeLabels,omitempty"`
	// Nodes has what each node has been given, by the name of its Machine.
	Nodes map[string]NodeRecord `json:"nodes,omitempty"`
	// InstalledAttachments is the version of the Secrets from which the add-ons were last applied.
	InstalledAttachments string `json:"installedAttachments,omitempty"`

	// Plan waits for consent. It is absent if nothing does.
	Plan    *Plan   `json:"plan,omitempty"`
	Consent Consent `json:"consent,omitzero,omitempty"`
	// Permits are the only machines that the provider may erase for this cluster.
	Permits []Permit `json:"permits,omitempty"`
}

// NodeRecord is what a node has of the things that change in place.
type NodeRecord struct {
	// Settings is a digest of the cluster file's. It is empty if the node is known to differ.
	Settings          string   `json:"settings,omitempty"`
	KubernetesVersion string   `json:"kubernetesVersion,omitempty"`
	NameServers       []string `json:"nameServers,omitempty"`
	// Taints are those that the last change gave it.
	Taints []corev1.Taint `json:"taints,omitempty"`
	// SharesEndpoint says that a control plane node lets others take the endpoint over.
	SharesEndpoint bool `json:"sharesEndpoint,omitempty"`
	// OSPackages is the spec's name for the last update of its OS.
	OSPackages string `json:"osPackages,omitempty"`
	// Service is a digest of the revision and the settings of its ingot-node. It is empty if it has none.
	Service string `json:"service,omitempty"`
	// Change is under way, or has failed.
	Change *NodeChange `json:"change,omitempty"`
}

// NodeChange is one attempt to change a node in place.
type NodeChange struct {
	ID string `json:"id"`
	// To is a digest of the record that the node is to have.
	To      string `json:"to"`
	Failure string `json:"failure,omitempty"`
}

// ClusterList is a list of Cluster objects.
//
// +kubebuilder:object:root=true
type ClusterList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Cluster `json:"items"`
}
