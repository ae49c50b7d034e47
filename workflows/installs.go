package workflows

import (
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/installer/disk"
	"github.com/ingot/ingot/workflows/internal/protocol"
)

// rememberedInstalls is enough for one on each of a machine's disks.
const rememberedInstalls = 32

// ledger keeps the record of each machine's installs, and finds the holds that keep a Workflow off a machine.
type ledger struct{ *store }

// installID is what a task leaves on the disk that it installs.
func (s session) installID(task *tinkv1.Task) string { return string(s.workflow.UID) + "/" + task.ID }

// newInstall returns the record of a task's install on the disk that the template calls device.
func (s session) newInstall(task *tinkv1.Task, device string) tinkv1.Install {
	return tinkv1.Install{
		ID: s.installID(task), Cluster: s.workflow.Labels[clusterv1.ClusterNameLabel], Device: strings.TrimSpace(device),
	}
}

// seededInstall returns the id of the install that gave this machine's OS its first-boot token.
func (s session) seededInstall() string {
	seeds := func(a protocol.Action) bool { return a.Builtin() == protocol.ActionSeed }
	for _, task := range slices.Backward(s.workflow.Status.Tasks) {
		if task.AgentID == s.mac.String() && anyOrder(&task, task.Actions, seeds) {
			return s.installID(&task)
		}
	}
	return ""
}

func anyOrder(task *tinkv1.Task, actions []tinkv1.Action, is func(protocol.Action) bool) bool {
	return slices.ContainsFunc(actions, func(action tinkv1.Action) bool { return is(orderOf(task, &action)) })
}

func isLast(task *tinkv1.Task, action *tinkv1.Action) bool {
	return action.ID == task.Actions[len(task.Actions)-1].ID
}

// finishes tells whether the task's disks are as they will stay once action is done.
func finishes(task *tinkv1.Task, action *tinkv1.Action) bool {
	i := slices.IndexFunc(task.Actions, func(a tinkv1.Action) bool { return a.ID == action.ID })
	return !anyOrder(task, task.Actions[i+1:], func(a protocol.Action) bool { return !a.Leaves() })
}

// knownInstalls returns the installs that this store saw finish. One that it only ordered is not among them:
// an old copy of the store would take that for leave to erase a node that has worked ever since.
func (l ledger) knownInstalls(ctx context.Context, s session) ([]string, error) {
	hardware, err := l.hardwareOfAgent(ctx, s)
	var known []string
	for _, install := range hardware.Status.Installs {
		if install.Finished && !slices.Contains(known, install.ID) {
			known = append(known, install.ID)
		}
	}
	return known, client.IgnoreNotFound(err)
}

// rememberDisk records an install before its first write. identity is the agent's name for the disk that it chose.
func (l ledger) rememberDisk(ctx context.Context, s session, name, identity string) error {
	task, _ := s.turn()
	install := s.newInstall(task, name)
	if isKind(identity, disk.ByID) {
		install.Drive = identity
	}
	return l.changeInstalls(ctx, s, func(installs []tinkv1.Install) ([]tinkv1.Install, error) {
		for _, other := range installs {
			if other.ID == install.ID && haveSwappedNames(other, install) {
				return nil, refusef("%s now means %s, which has the task's image for %s: name both disks by id",
					install.Device, identity, other.Device)
			}
		}
		return withInstall(installs, install), nil
	})
}

func haveSwappedNames(a, b tinkv1.Install) bool {
	return hasKernelName(a) && hasKernelName(b) && a.Drive == b.Drive && a.Device != b.Device
}

// rememberProgramInstall records a node that containers are about to install, since they ask for no image.
func (l ledger) rememberProgramInstall(ctx context.Context, s session, task *tinkv1.Task) error {
	install := s.newInstall(task, "")
	writesImage := anyOrder(task, task.Actions, protocol.Action.WritesImage)
	if install.Cluster == "" || writesImage || !anyOrder(task, task.Actions, protocol.Action.RunsProgram) {
		return nil
	}
	for _, action := range task.Actions {
		if target, err := disk.ParseTarget(orderOf(task, &action).Environment[destDisk]); err == nil {
			install.Device = target.String()
			break
		}
	}
	return l.changeInstalls(ctx, s, func(installs []tinkv1.Install) ([]tinkv1.Install, error) {
		return withInstall(installs, install), nil
	})
}

// rememberInstall records that a task's disks can boot.
func (l ledger) rememberInstall(ctx context.Context, s session, task *tinkv1.Task) error {
	isOurs := func(install tinkv1.Install) bool { return install.ID == s.installID(task) }
	return l.changeInstalls(ctx, s, func(installs []tinkv1.Install) ([]tinkv1.Install, error) {
		// An old copy of the store hears from the disk of an install whose start it never saw.
		if !slices.ContainsFunc(installs, isOurs) {
			for _, action := range task.Actions {
				if order := orderOf(task, &action); order.WritesImage() {
					for _, name := range disk.Names(order.Environment[destDisk]) {
						installs = withInstall(installs, s.newInstall(task, name))
					}
				}
			}
		}
		for i := range installs {
			installs[i].Finished = installs[i].Finished || isOurs(installs[i])
		}
		return withoutOverwritten(installs, isOurs), nil
	})
}

// forgetErased drops the installs that an action, which has just succeeded, has erased, or whose drive is gone.
func (l ledger) forgetErased(ctx context.Context, s session, task *tinkv1.Task, order protocol.Action) error {
	if !order.Erases() {
		return nil
	}
	written := s.newInstall(task, order.Environment[destDisk])
	return l.changeInstalls(ctx, s, func(installs []tinkv1.Install) ([]tinkv1.Install, error) {
		if order.WritesImage() {
			return withoutOverwritten(installs, func(install tinkv1.Install) bool {
				return install.ID == written.ID && slices.Contains(disk.Names(written.Device), install.Device)
			}), nil
		}
		for _, wiped := range wipedInstalls(installs, written.Device, order.Environment[installedBy]) {
			installs = slices.DeleteFunc(installs, func(other tinkv1.Install) bool {
				return other == wiped || onSameDisk(other, wiped)
			})
		}
		return installs, nil
	})
}

// noteMissingDisk adds a disk to those that the Workflow's wipes have not found.
func noteMissingDisk(status *tinkv1.WorkflowStatus, name string) {
	const separator = ", "
	var names []string
	if noted := status.Condition(tinkv1.DiskMissing); noted != nil {
		names = strings.Split(noted.Message, separator)
	}
	if !slices.Contains(names, name) {
		setCondition(status, tinkv1.DiskMissing, metav1.ConditionTrue, "NotErased", strings.Join(append(names, name), separator))
	}
}

// wipedInstalls returns the installs that a wipe of the disk called name, or of the Workflow's disks, was aimed at.
func wipedInstalls(installs []tinkv1.Install, name, workflow string) []tinkv1.Install {
	var wiped []tinkv1.Install
	for _, install := range installs {
		if workflow != "" && string(install.Workflow()) == workflow || name != "" && install.Drive == name {
			wiped = append(wiped, install)
		}
	}
	// A kernel name may have meant another drive at each install, and only the last of them is gone.
	for _, install := range slices.Backward(installs) {
		if len(wiped) == 0 && name != "" && install.Device == name {
			wiped = append(wiped, install)
		}
	}
	return wiped
}

func withInstall(installs []tinkv1.Install, install tinkv1.Install) []tinkv1.Install {
	isRecorded := slices.ContainsFunc(installs, func(other tinkv1.Install) bool {
		return other.ID == install.ID && other.Device == install.Device && other.Drive == install.Drive
	})
	if isRecorded {
		return installs
	}
	return append(installs[max(0, len(installs)+1-rememberedInstalls):], install)
}

// withoutOverwritten drops the other installs on the disks of those that are new.
func withoutOverwritten(installs []tinkv1.Install, isNew func(tinkv1.Install) bool) []tinkv1.Install {
	return slices.DeleteFunc(slices.Clone(installs), func(old tinkv1.Install) bool {
		return slices.ContainsFunc(installs, func(install tinkv1.Install) bool {
			return isNew(install) && install.ID != old.ID && onSameDisk(old, install)
		})
	})
}

// onSameDisk goes by a kernel name only for drives that have no other.
func onSameDisk(a, b tinkv1.Install) bool {
	switch {
	case a.Drive != "" && b.Drive != "":
		return a.Drive == b.Drive
	case a.Device == "" || a.Device != b.Device:
		return false
	}
	return a.Drive == b.Drive || !isKind(a.Device, disk.KernelName)
}

// changeInstalls edits the record of the session's machine. A machine with no Hardware has none.
func (l ledger) changeInstalls(ctx context.Context, s session, edit func([]tinkv1.Install) ([]tinkv1.Install, error)) error {
	hardware, err := l.hardwareOfAgent(ctx, s)
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	installs, err := edit(slices.Clone(hardware.Status.Installs))
	if err != nil {
		return err
	}
	return l.storeInstalls(ctx, hardware, installs)
}

func (l ledger) storeInstalls(ctx context.Context, hardware *tinkv1.Hardware, installs []tinkv1.Install) error {
	if slices.Equal(installs, hardware.Status.Installs) {
		return nil
	}
	hardware.Status.Installs = slices.Clone(installs)
	if err := l.client.Status().Update(ctx, hardware); err != nil {
		return err
	}
	// A store drops, without an error, the fields that its CRD does not list.
	if len(hardware.Status.Installs) != len(installs) {
		return fmt.Errorf("the store does not keep status.installs of Hardware %s: apply this release's CRDs", hardware.Name)
	}
	return nil
}
