package v1alpha1

// ApproveEraseAnnotation on a Cluster names, between commas, machines that may lose what its plan says.
const ApproveEraseAnnotation = "ingot/approve-erase"

// Plan is the part of a change that cannot be undone.
type Plan struct {
	// ID changes with the groups' counts and settings.
	ID     string `json:"id"`
	Losses []Loss `json:"losses"`
}

// Loss is what one machine stands to lose.
type Loss struct {
	Machine     string `json:"machine"`
	Description string `json:"description"`
}

// Consent is what the user has agreed to. It is in the status, so that no copy of the Cluster has it.
type Consent struct {
	// Plan is the ID of the plan for which the Grants were given.
	Plan   string  `json:"plan,omitempty"`
	Grants []Grant `json:"grants,omitempty"`
	// Requested is set by a command, whose Grants are for the plan that it has just stored.
	// The controller tries again what has failed, and clears it.
	Requested bool `json:"requested,omitempty"`
	// Withdrawn says that a command was cut short, so that even an Available machine needs a Grant.
	Withdrawn bool `json:"withdrawn,omitempty"`
	// SeenApprovals are the names that stand in the annotation and count no more.
	SeenApprovals []string `json:"seenApprovals,omitempty"`
	// PastApprovals are the names that have ever counted.
	PastApprovals []string `json:"pastApprovals,omitempty"`
	// Takeover is set until a cluster that this store did not make is Ready in it.
	Takeover *Takeover `json:"takeover,omitempty"`
}

// Takeover has a cluster made with the keys in the Secret NAME.keys, as it is recovered or restored.
type Takeover struct {
	// Data is the path of the archive that its control plane node is installed with. It is empty if that node runs on.
	Data string `json:"data,omitempty"`
	// Holder is what holds the endpoint of a control plane of several nodes that runs on.
	Holder string `json:"holder,omitempty"`
	// NodeService is what NodeRecord.Service is for the nodes that run on.
	NodeService string `json:"nodeService,omitempty"`
	// HasEncryptionKey says that the keys include the one with which its Secrets are encrypted.
	HasEncryptionKey bool `json:"hasEncryptionKey,omitempty"`
	// IsHardened says that the nodes that run on have the defaults which earlier releases did not give.
	IsHardened bool `json:"isHardened,omitempty"`
	// Backup tells the backup that this is from by its time.
	Backup string `json:"backup,omitempty"`
}

// Target is a machine with what is on its disks. The next install makes it another, and so uses up any consent for it.
type Target struct {
	Machine string `json:"machine"`
	MAC     string `json:"mac"`
	// Install is the id of its last finished install, if it has one.
	Install string `json:"install,omitempty"`
}

// Grant lets a machine be taken out of the cluster.
type Grant struct {
	Target `json:",inline"`
	// Erase lets it be installed too, and Reimage even over an install that this store does not know.
	Erase   bool `json:"erase,omitempty"`
	Reimage bool `json:"reimage,omitempty"`
	// Replace takes a control plane node out, though nothing in the file asks for that.
	Replace bool `json:"replace,omitempty"`
	// AdoptInto is for a machine that is a node already, and is left as it is. It names its group, or is AnyWorkers.
	AdoptInto string `json:"adoptInto,omitempty"`
}

// AnyWorkers stands for whichever worker group selects a machine.
const AnyWorkers = "*"

// Permit lets the provider install a machine, or adopt it.
type Permit struct {
	Target `json:",inline"`
	// Group names the KubeadmControlPlane or MachineDeployment that may take it.
	Group   string `json:"group"`
	Reimage bool   `json:"reimage,omitempty"`
	Adopt   bool   `json:"adopt,omitempty"`
}
