package workflows

import (
	"context"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/ingot/ingot/internal/disk"
	"github.com/ingot/ingot/workflows/internal/protocol"
)

const (
	destDisk    = "DEST_DISK"
	blockDevice = "BLOCK_DEVICE"
	// erasedDiskAnnotation on a Hardware is NAME=IDENTITY: the drive that a kernel
	// name such as /dev/sda meant when it was erased. At the next boot the name
	// may mean another, which a second attempt must not erase too.
	erasedDiskAnnotation = "ingot/erased-disk"
)

func (e *Engine) rememberDisk(ctx context.Context, s session, name, identity string) error {
	if !isKind(name, disk.KernelName) || !isKind(identity, disk.ByID) {
		return nil
	}
	hardware, err := e.hardwareOfAgent(ctx, s)
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	metav1.SetMetaDataAnnotation(&hardware.ObjectMeta, erasedDiskAnnotation, name+"="+identity)
	return e.client.Update(ctx, hardware)
}

// recallDisk readies a built-in action's environment for its agent: it names the
// drive that was erased before, and holds no credentials.
func (e *Engine) recallDisk(ctx context.Context, s session, action *protocol.Action) error {
	withholdCredentials(action)
	if action.Builtin() == "" || action.Environment[destDisk]+action.Environment[blockDevice] == "" {
		return nil
	}
	hardware, err := e.hardwareOfAgent(ctx, s)
	erased, identity, _ := strings.Cut(hardware.Annotations[erasedDiskAnnotation], "=")
	for _, variable := range []string{destDisk, blockDevice} {
		target, partition, parseErr := disk.ParseDevice(action.Environment[variable])
		// An image refuses a partition, best by the name that the user gave it.
		if parseErr == nil && target.String() == strings.TrimSpace(erased) && (partition == 0 || !action.WritesImage()) {
			action.Environment[variable] = disk.DeviceName(identity, partition)
		}
	}
	return client.IgnoreNotFound(err)
}

func isKind(name string, kind disk.Kind) bool {
	target, err := disk.ParseTarget(name)
	return err == nil && target.Kind == kind
}
