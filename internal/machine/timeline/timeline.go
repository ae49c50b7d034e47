// Package timeline names the stages that a machine passes on its way from
// power-on to Ready, carries news of them from the services to the user, and
// explains a machine that has stopped between two.
package timeline

import (
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/ingot/ingot/internal/base/arch"
)

// Stage is one step of an install.
type Stage string

// The stages, in the order in which a machine passes them.
const (
	Power   Stage = "power"
	DHCP    Stage = "dhcp"
	Loader  Stage = "loader"
	Script  Stage = "script"
	Kernel  Stage = "kernel"
	Agent   Stage = "agent"
	Action  Stage = "action"
	Reboot  Stage = "reboot"
	OS      Stage = "os"
	Kubeadm Stage = "kubeadm"
	Ready   Stage = "ready"
)

// Console is no stage. It is that of the Output that a BMC passes on from the machine's serial port.
const Console Stage = "console"

// Kind tells how an event bears on its stage.
type Kind int

const (
	// Reached means that the machine did what the stage asks of it.
	Reached Kind = iota
	// Offered means that Ingot did its part, and the machine has yet to act.
	Offered
	// Progress is news from inside a long stage.
	Progress
	// Warning is something that the user should know, but that may pass.
	Warning
	// Failed means that the install cannot go on.
	Failed
	// Stalled means that a stage has outlasted its patience.
	Stalled
	// Output is what the machine's programs printed, one or more lines.
	Output
	// Idle means that nothing is expected of the machine: its agent has no Workflow, or its Workflow is gone.
	Idle
)

var kindNames = [...]string{"reached", "offered", "progress", "warning", "failed", "stalled", "output", "idle"}

func (k Kind) String() string { return kindNames[k] }

// MarshalText writes the kind's name.
func (k Kind) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText reads what MarshalText wrote.
func (k *Kind) UnmarshalText(text []byte) error {
	i := slices.Index(kindNames[:], string(text))
	if i < 0 {
		return fmt.Errorf("unknown kind of event %q", text)
	}
	*k = Kind(i)
	return nil
}

// Event is one thing that a machine did, or that happened to it.
type Event struct {
	// At is set by the Tracker.
	At time.Time
	// Machine is the host name. It is empty for a MAC that nobody listed.
	Machine string
	// Namespace is that of the machine's Hardware. The Tracker empties it for eksa-system.
	Namespace string
	MAC       net.HardwareAddr
	Stage     Stage
	Kind      Kind
	// Detail is a phrase for the user. It holds no secret.
	Detail string
	// Begins marks the start of the action that Detail names.
	Begins bool
	// Arch is what an unlisted machine's firmware is for, if that is known.
	Arch arch.Arch
	// FromIPXE marks a DHCP event whose client is iPXE and not the firmware.
	FromIPXE bool
	// FromISO marks the start of a machine that boots from an ISO, and so shows nothing until HookOS runs.
	FromISO bool
	// Netboots marks a step on the way into HookOS. An installed OS that asks DHCP takes none,
	// and neither does a machine that boots an iPXE script of its own.
	Netboots bool
	// Workflow is the UID of the Workflow for which Tracker.Expect is called. It is not stored.
	Workflow string
	// Done and Total count bytes in a Progress event. Total is 0 if unknown.
	Done, Total int64
	// Advice lists likely causes with what to try, the likeliest first.
	Advice []string
}

// homeNamespace holds the machines of hardware.csv, which go by their bare names.
const homeNamespace = "eksa-system"

// MachineID tells machines of one name apart. It is NAME in eksa-system, and NAMESPACE/NAME elsewhere.
func MachineID(namespace, name string) string {
	if namespace == "" || namespace == homeNamespace || name == "" {
		return name
	}
	return namespace + "/" + name
}

// MachineID is that of the event's machine.
func (e Event) MachineID() string { return MachineID(e.Namespace, e.Machine) }

// Recorder takes events. Packet handlers call Record, from many goroutines, so
// it must be quick.
type Recorder interface {
	Record(Event)
}

// RecorderFunc makes a function a Recorder.
type RecorderFunc func(Event)

// Record calls f.
func (f RecorderFunc) Record(e Event) { f(e) }
