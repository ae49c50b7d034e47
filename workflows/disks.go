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
	destDisk = "DEST_DISK"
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

// recallDisk makes an action's environment name the drive that was erased before.
func (e *Engine) recallDisk(ctx context.Context, s session, action *protocol.Action) error {
	if !action.WritesImage() {
		return nil
	}
	env := action.Environment
	hardware, err := e.hardwareOfAgent(ctx, s)
	if identity, found := strings.CutPrefix(hardware.Annotations[erasedDiskAnnotation], env[destDisk]+"="); found {
		env[destDisk] = identity
	}
	return client.IgnoreNotFound(err)
}

func isKind(name string, kind disk.Kind) bool {
	target, err := disk.ParseTarget(name)
	return err == nil && target.Kind == kind
}
