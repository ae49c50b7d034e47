// Package protocol is the conversation between an agent and the admin machine:
// JSON, posted over TLS to a server whose key the agent pins.
//
// An agent makes up a token and enrols it with its single-use nonce. The token
// is then good for that machine's tasks in one workflow. Every call may be
// repeated, so a lost answer costs nothing.
package protocol

import (
	"path"
	"strings"
	"time"
)

// Routes. All but EnrollPath take the token as a bearer credential, and the
// workflow in WorkflowHeader.
const (
	EnrollPath   = "/v1/enroll"
	NextPath     = "/v1/next"
	ProgressPath = "/v1/progress"
	ResultPath   = "/v1/result"
	ImagePath    = "/v1/image"
	SeedPath     = "/v1/seed"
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

// The actions that are built into the agent.
const (
	ActionImage  = "image2disk"
	ActionSeed   = "nocloud-seed"
	ActionCommit = "commit-partitions"
	ActionReboot = "reboot"
)

// Builtin returns the part of an action's image name that picks a built-in
// action: its last element, without tag or digest. Users' templates name the
// same action under many registries.
func Builtin(image string) string {
	name, _, _ := strings.Cut(image, "@")
	name, _, _ = strings.Cut(path.Base(name), ":")
	return name
}

// Enrollment asks for a workflow.
type Enrollment struct {
	MAC   string `json:"mac"`
	Nonce string `json:"nonce"`
	Token string `json:"token"`
	// Clock is the machine's own time, so that the user hears of a wrong one.
	Clock time.Time `json:"clock"`
}

// Assignment answers an Enrollment.
type Assignment struct {
	// Workflow is namespace/name. It is empty while there is no work.
	Workflow string    `json:"workflow,omitempty"`
	Clock    time.Time `json:"clock"`
}

// Step answers NextPath. With neither field set, it is another machine's turn.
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
}

// ImageRequest is the agent's last call before it erases a disk.
type ImageRequest struct {
	// Disk is a name of that disk which lasts from boot to boot. It may have none.
	Disk string `json:"disk,omitempty"`
}

// Image tells where the running action's image is served. The bulk travels in
// the clear, which is much faster; IndexDigest vouches for every byte of it.
type Image struct {
	URL         string `json:"url"`
	IndexDigest string `json:"indexDigest"`
}

// Seed holds the files of a cloud-init NoCloud seed.
type Seed struct {
	UserData      []byte `json:"userData"`
	MetaData      []byte `json:"metaData"`
	NetworkConfig []byte `json:"networkConfig"`
	// FirstBootToken lets the installed OS tell how its first boot went.
	FirstBootToken string `json:"firstBootToken"`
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
}
