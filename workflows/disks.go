package workflows

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/installer/disk"
	"github.com/ingot/ingot/workflows/internal/protocol"
)

const (
	destDisk    = "DEST_DISK"
	blockDevice = "BLOCK_DEVICE"
	installedBy = "INSTALLED_BY"
)

// recallDisks readies an action for its agent. A kernel name such as /dev/sda may mean another drive at each boot.
//
// Within one Workflow a name keeps the drive that it first meant, so that a second attempt erases no second drive.
// To a later Workflow it means what the kernel says, since that is the disk that the user was told of. The agent
// then gets the earlier meaning only to settle a doubt, or to stop an action that expects the installed drive.
func (s session) recallDisks(hardware *tinkv1.Hardware, action *protocol.Action) {
	own, erased := map[string]string{}, map[string]string{}
	for _, install := range hardware.Status.Installs {
		switch {
		case !hasKernelName(install):
		case install.Workflow() == s.workflow.UID:
			own[install.Device] = install.Drive
		case action.RunsProgram() && !mayUseName(hardware, action, install.Device):
		default:
			erased[install.Device] = install.Drive
		}
	}
	maps.Copy(erased, own)
	action.ErasedDisks = erased
	if action.WritesImage() && disk.IsMirror(action.Environment[destDisk]) {
		names := disk.Names(action.Environment[destDisk])
		for i, name := range names {
			names[i] = cmp.Or(own[name], name)
		}
		action.Environment[destDisk] = disk.JoinNames(names)
	}
	for _, variable := range []string{destDisk, blockDevice} {
		target, partition, err := disk.ParseDevice(action.Environment[variable])
		drive := own[target.String()]
		// An image refuses a partition, best by the name that the user gave it.
		if action.Builtin() != "" && err == nil && drive != "" && (partition == 0 || !action.WritesImage()) {
			action.Environment[variable] = disk.DeviceName(drive, partition)
		}
	}
}

// laterActions returns what follows in the task, as far as its last program, and erases a disk or runs a program.
// Their hidden values stay hidden until their turn.
func laterActions(task *tinkv1.Task, running *tinkv1.Action) []protocol.Action {
	var later []protocol.Action
	for _, action := range slices.Backward(task.Actions) {
		if action.ID == running.ID {
			break
		}
		if order := orderOf(task, &action); order.RunsProgram() || order.Erases() && len(later) > 0 {
			later = append(later, order)
		}
	}
	slices.Reverse(later)
	return later
}

// mayUseName tells whether a kernel name is still in the action or in its machine's Hardware.
func mayUseName(hardware *tinkv1.Hardware, action *protocol.Action, name string) bool {
	texts := action.Texts()
	for _, listed := range hardware.Spec.Disks {
		texts = append(texts, listed.Device)
	}
	return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(text, name) })
}

// hasKernelName tells whether the install went by a kernel name to a drive that is known.
func hasKernelName(install tinkv1.Install) bool {
	return install.Drive != "" && isKind(install.Device, disk.KernelName)
}

func isKind(name string, kind disk.Kind) bool {
	target, err := disk.ParseTarget(name)
	return err == nil && target.Kind == kind
}
