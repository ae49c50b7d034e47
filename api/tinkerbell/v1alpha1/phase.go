package v1alpha1

// Phase is what a machine is now.
//
// +kubebuilder:validation:Enum=Available;Claimed;Installing;Installed;Node;Released;Wiping;Failed
type Phase string

const (
	// PhaseAvailable is a machine with no owner, and no install that this store knows of.
	PhaseAvailable Phase = "Available"
	// PhaseClaimed is a machine that a cluster has chosen, and whose install has yet to be ordered.
	PhaseClaimed Phase = "Claimed"
	// PhaseInstalling is a machine for which a Workflow waits, or on which one runs.
	PhaseInstalling Phase = "Installing"
	// PhaseInstalled is a machine that has its OS, and is no node.
	PhaseInstalled Phase = "Installed"
	// PhaseNode is a machine that has joined its cluster.
	PhaseNode Phase = "Node"
	// PhaseReleased is a machine with no owner, whose disk holds a former node's data.
	PhaseReleased Phase = "Released"
	// PhaseWiping is a machine whose disks are to be filled with zeros.
	PhaseWiping Phase = "Wiping"
	// PhaseFailed is a machine whose last Workflow, or whose first boot, has failed.
	PhaseFailed Phase = "Failed"
)
