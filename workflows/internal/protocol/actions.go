package protocol

import (
	"errors"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
)

// The actions that are built into the agent.
const (
	ActionImage            = "image2disk"
	ActionOCIImage         = "oci2disk"
	ActionArchive          = "archive2disk"
	ActionWriteFile        = "writefile"
	ActionExec             = "cexec"
	ActionKexec            = "kexec"
	ActionSeed             = "nocloud-seed"
	ActionBottlerocketSeed = "bottlerocket-seed"
	ActionLayer            = "kubernetes-layer"
	ActionData             = "node-data"
	ActionCommit           = "commit-partitions"
	ActionReboot           = "reboot"
	ActionWipe             = "wipe-disk"
	ActionPowerOff         = "poweroff"
)

// ReplaceKubernetes is the variable with which ActionLayer takes the place of an image's own Kubernetes.
const ReplaceKubernetes = "REPLACE_KUBERNETES"

// ArchiveActions are those that unpack ARCHIVE_URL.
func ArchiveActions() []string { return []string{ActionArchive, ActionLayer, ActionData} }

// waitDaemon is an image that runs another after a wait, so that its own success
// is reported before the other takes the machine away.
const waitDaemon = "waitdaemon"

// Builtin returns the part of an action's image name that picks a built-in
// action: its last element, without tag or digest. Users' templates name the
// same action under many registries.
func Builtin(image string) string {
	name, _, _ := strings.Cut(image, "@")
	name, _, _ = strings.Cut(path.Base(name), ":")
	return name
}

// Waits tells whether the action is a waitdaemon.
func (a Action) Waits() bool { return Builtin(a.Image) == waitDaemon }

// WorkingImage returns the image that does the action's work: for a waitdaemon, its IMAGE.
func (a Action) WorkingImage() string {
	if a.Waits() {
		return a.Environment["IMAGE"]
	}
	return a.Image
}

// job returns the name that the action's work goes by, whoever does it.
func (a Action) job() string {
	if len(a.Command) > 0 && path.Base(a.Command[0]) == ActionReboot {
		return ActionReboot
	}
	return Builtin(a.WorkingImage())
}

// Builtin returns the name of the built-in action that carries a out, or "" if a container does.
func (a Action) Builtin() string {
	pull, _ := strconv.ParseBool(a.Environment["PULL_IMAGE"]) // The agent refuses what is neither true nor false.
	if pull || !slices.Contains([]string{
		ActionImage, ActionOCIImage, ActionArchive, ActionWriteFile, ActionExec, ActionKexec,
		ActionSeed, ActionBottlerocketSeed, ActionLayer, ActionData, ActionCommit, ActionReboot, ActionWipe, ActionPowerOff,
	}, a.job()) {
		return ""
	}
	return a.job()
}

// RunsProgram tells whether the action is a program that can reach any disk.
func (a Action) RunsProgram() bool { return a.Builtin() == "" || a.Builtin() == ActionExec }

// MayReboot tells whether the action is a program that may never return. EKS
// Anywhere goes by the name too, so its users' templates count on that.
func (a Action) MayReboot() bool {
	return a.Last && a.RunsProgram() && strings.Contains(strings.ToLower(a.Name), ActionReboot)
}

// Leaves tells whether the machine leaves HookOS by this action.
func (a Action) Leaves() bool { return a.Boots() || a.job() == ActionPowerOff }

// Boots tells whether the machine goes on to its OS by this action.
func (a Action) Boots() bool { return a.job() == ActionReboot || a.job() == ActionKexec }

// WritesImage tells whether this action replaces all that a disk holds.
func (a Action) WritesImage() bool {
	return a.Builtin() == ActionImage || a.Builtin() == ActionOCIImage
}

// Erases tells whether the action is a built-in one that erases a whole disk.
func (a Action) Erases() bool { return a.WritesImage() || a.Builtin() == ActionWipe }

// Texts returns all in which the action may name a disk.
func (a Action) Texts() []string {
	return slices.Concat(a.Command, a.Volumes, slices.Collect(maps.Values(a.Environment)))
}

// ErrMirrorNotLast is for a task that turns to another disk before its mirror is made, which is at its end.
var ErrMirrorNotLast = errors.New("an image for a mirror must be the last that its task writes or wipes: put the other disks first")
