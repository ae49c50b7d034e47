package workflows

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/disk"
	"github.com/ingot/ingot/workflows/internal/protocol"
)

const (
	destDisk    = "DEST_DISK"
	blockDevice = "BLOCK_DEVICE"
	// erasedDiskAnnotation on a Hardware lists NAME=IDENTITY: the drive that a kernel
	// name such as /dev/sda meant when it was erased. At the next boot the name
	// may mean another, which a second attempt must not erase too.
	erasedDiskAnnotation = "ingot/erased-disk"
)

var erasedDiskEntry = regexp.MustCompile(`([^\s=]+)\s*=(\S+)`)

func erasedDisks(hardware *tinkv1.Hardware) map[string]string {
	erased := map[string]string{}
	for _, entry := range erasedDiskEntry.FindAllStringSubmatch(hardware.Annotations[erasedDiskAnnotation], -1) {
		erased[entry[1]] = entry[2]
	}
	return erased
}

func (e *Engine) rememberDisk(ctx context.Context, s session, name, identity string) error {
	if !isKind(name, disk.KernelName) || !isKind(identity, disk.ByID) {
		return nil
	}
	hardware, err := e.hardwareOfAgent(ctx, s)
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	erased := erasedDisks(hardware)
	erased[strings.TrimSpace(name)] = identity
	task, _ := s.turn()
	var entries []string
	for _, other := range slices.Sorted(maps.Keys(erased)) {
		writesOther := func(a protocol.Action) bool {
			return a.WritesImage() && strings.TrimSpace(a.Environment[destDisk]) == other
		}
		if other != strings.TrimSpace(name) && erased[other] == identity && anyOrder(task, task.Actions, writesOther) {
			return refusef("%s now means %s, which has the task's image for %s: name both disks by id", name, identity, other)
		}
		entries = append(entries, other+"="+erased[other])
	}
	metav1.SetMetaDataAnnotation(&hardware.ObjectMeta, erasedDiskAnnotation, strings.Join(entries, " "))
	return e.client.Update(ctx, hardware)
}

// recallDisk readies an action for its agent: a built-in one names the drives that
// were erased before, and a program comes with their list.
func (e *Engine) recallDisk(ctx context.Context, s session, action *protocol.Action) error {
	hardware, err := e.hardwareOfAgent(ctx, s)
	erased := erasedDisks(hardware)
	if action.RunsProgram() {
		action.ErasedDisks = erased
	}
	for _, variable := range []string{destDisk, blockDevice} {
		target, partition, parseErr := disk.ParseDevice(action.Environment[variable])
		identity := erased[target.String()]
		// An image refuses a partition, best by the name that the user gave it.
		if action.Builtin() != "" && parseErr == nil && identity != "" && (partition == 0 || !action.WritesImage()) {
			action.Environment[variable] = disk.DeviceName(identity, partition)
		}
	}
	return client.IgnoreNotFound(err)
}

func isKind(name string, kind disk.Kind) bool {
	target, err := disk.ParseTarget(name)
	return err == nil && target.Kind == kind
}
