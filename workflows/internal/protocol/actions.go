package protocol

import (
	"path"
	"strings"
)

// The actions that are built into the agent.
const (
	ActionImage            = "image2disk"
	ActionArchive          = "archive2disk"
	ActionSeed             = "nocloud-seed"
	ActionBottlerocketSeed = "bottlerocket-seed"
	ActionLayer            = "kubernetes-layer"
	ActionCommit           = "commit-partitions"
	ActionReboot           = "reboot"
)

// Builtin returns the part of an action's image name that picks a built-in
// action: its last element, without tag or digest. Users' templates name the
// same action under many registries.
func Builtin(image string) string {
	name, _, _ := strings.Cut(image, "@")
	name, _, _ = strings.Cut(path.Base(name), ":")
	return name
}

// Builtin returns the name of the built-in action that carries a out.
func (a Action) Builtin() string { return Builtin(a.Image) }

// Leaves tells whether the machine leaves HookOS by this action.
func (a Action) Leaves() bool { return a.Builtin() == ActionReboot }

// WritesImage tells whether this action replaces all that a disk holds.
func (a Action) WritesImage() bool { return a.Builtin() == ActionImage }
