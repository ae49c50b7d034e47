package node

import (
	"context"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/ingot/ingot/internal/node/localstorage"
)

// KeepVolumes makes and mounts the volumes that the service orders. It is a process of its own,
// so that the one which faces the cluster has no right to mount or to format.
func KeepVolumes(ctx context.Context, config Config) error {
	keeper, told := localstorage.Keeper{Root: config.Root}, ""
	return wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		if err := keeper.Pass(ctx); err != nil && err.Error() != told {
			told = err.Error()
			klog.Errorf("keeping the volumes: %v", err)
		}
		// The kubelet waits for the first pass, but a volume that fails must not keep the node down.
		notify(daemon.SdNotifyReady)
		return false, nil
	})
}
