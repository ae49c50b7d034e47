// Package protocol is the conversation between an agent and the admin machine:
// JSON, posted over TLS to a server whose key the agent pins.
//
// An agent makes up a token and enrols it with its single-use nonce. The token
// is then good for that machine's tasks in one workflow. Every call may be
// repeated, so a lost answer costs nothing: all that a token can do after the
// workflow's end is to hear of that end, and that its results are stored.
package protocol

import "time"

// Routes. All but EnrollPath take the token as a bearer credential, and the
// workflow in WorkflowHeader.
const (
	EnrollPath   = "/v1/enroll"
	NextPath     = "/v1/next"
	ProgressPath = "/v1/progress"
	ResultPath   = "/v1/result"
	OutputPath   = "/v1/output"
	// FirstBootPath takes the seed's token instead, which is good for nothing else.
	FirstBootPath = "/v1/first-boot"

	WorkflowHeader = "Ingot-Workflow"
)

// Limits in bytes on a message, on one piece of output, and on a whole request,
// in which JSON may spend six bytes on one.
const (
	MaxMessage = 4 << 10
	MaxOutput  = 16 << 10
	MaxRequest = 128 << 10
)

// Enrollment asks for a workflow.
type Enrollment struct {
	MAC   string `json:"mac"`
	Nonce string `json:"nonce"`
	Token string `json:"token"`
	// Port is set by a machine that has several by which it may boot.
	Port string `json:"port,omitempty"`
	// Clock is the machine's own time, so that the user hears of a wrong one.
	Clock time.Time `json:"clock"`
}

// Assignment answers an Enrollment.
type Assignment struct {
	// Workflow is namespace/name. It is empty while there is no work.
	Workflow string    `json:"workflow,omitempty"`
	Clock    time.Time `json:"clock"`
	// Installs are those on this machine that the server has seen finish. A disk
	// with any other may be a working node of which the server knows nothing.
	Installs []string `json:"installs,omitempty"`
}

// Step answers NextPath. With neither field set, it is not the machine's turn yet.
type Step struct {
	Action *Action `json:"action,omitempty"`
	Ended  bool    `json:"ended,omitempty"`
}

// Action is one thing to do. Its environment includes its task's.
type Action struct {
	ID          string            `json:"id"`
	Name        string            `json:"name"`
	Image       string            `json:"image"`
	Timeout     time.Duration     `json:"timeout,omitempty"`
	Environment map[string]string `json:"environment,omitempty"`
	Command     []string          `json:"command,omitempty"`
	// Volumes has the task's before the action's own.
	Volumes []string `json:"volumes,omitempty"`
	Pid     string   `json:"pid,omitempty"`
	// Install is the id that the action's task leaves on the disk.
	Install string `json:"install,omitempty"`
	// Finishes says that nothing follows in the task but the way out of HookOS.
	Finishes bool `json:"finishes,omitempty"`
	// GivesNodeProgram has an action that Finishes put ingot-node into the OS: that on ListedDisk, if no built-in action has written one.
	GivesNodeProgram bool   `json:"givesNodeProgram,omitempty"`
	ListedDisk       string `json:"listedDisk,omitempty"`
	// VolumeDisk is the machine's disk for local volumes, which an image leaves alone and the OS is told of.
	VolumeDisk string `json:"volumeDisk,omitempty"`
	// Last says that nothing at all follows in the task.
	Last bool `json:"last,omitempty"`
	// ErasedDisks maps a kernel name, such as /dev/sda, to the drive that was erased by it.
	ErasedDisks map[string]string `json:"erasedDisks,omitempty"`
	// Later comes with an image that a program follows in its task. It has the later actions that erase a disk or run
	// a program, so that what the guard would refuse them is refused while the machine still has its OS.
	Later []Action `json:"later,omitempty"`
}

// Progress is news from a running action: a message, or a count of bytes.
type Progress struct {
	Message string `json:"message,omitempty"`
	Done    int64  `json:"done,omitempty"`
	Total   int64  `json:"total,omitempty"`
}

// Result ends an action.
type Result struct {
	ActionID string `json:"actionID"`
	Failed   bool   `json:"failed,omitempty"`
	TimedOut bool   `json:"timedOut,omitempty"`
	Message  string `json:"message,omitempty"`
	// AlreadyInstalled says that the disk holds this very task's finished install.
	AlreadyInstalled bool `json:"alreadyInstalled,omitempty"`
	// Refused says that the action failed because a disk holds an install or a node that nobody agreed to erase.
	Refused bool `json:"refused,omitempty"`
	// MissingDisk is the installed disk that a wipe has not found, and so has not erased. That fails no action.
	MissingDisk string `json:"missingDisk,omitempty"`
}

// Output is whole lines that the machine's programs or kernel printed.
type Output struct {
	Text string `json:"text"`
}

// Outcome is how a first boot ended.
type Outcome string

// The outcomes. Interrupted means that the machine restarted before either other was known.
const (
	Succeeded   Outcome = "Succeeded"
	Failed      Outcome = "Failed"
	Interrupted Outcome = "Interrupted"
)

// FirstBoot is news from the installed OS. Outcome is empty until the last.
type FirstBoot struct {
	Output  string  `json:"output,omitempty"`
	Outcome Outcome `json:"outcome,omitempty"`
	Message string  `json:"message,omitempty"`
	// HostKeys are the public keys of the OS's SSH server, each as a line of authorized_keys.
	HostKeys []string `json:"hostKeys,omitempty"`
}
