package node

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
)

const (
	// reviewInterval is for what changes on the node itself, such as a route that someone has deleted.
	reviewInterval = 30 * time.Second
	retryInterval  = 2 * time.Second
	// restTime gathers a burst of changes into one pass.
	restTime     = 200 * time.Millisecond
	callPatience = time.Minute
)

// duty is one thing that the service keeps as the cluster says.
type duty struct {
	name    string
	changes <-chan struct{}
	// pass looks at everything, and is safe to repeat.
	pass func(context.Context) error
}

// watching returns a channel that tells of any change in these.
func watching(watches ...cache.SharedIndexInformer) <-chan struct{} {
	changes := make(chan struct{}, 1)
	tell := func(any) {
		select {
		case changes <- struct{}{}:
		default:
		}
	}
	for _, watch := range watches {
		// This fails only for a watch that has stopped.
		_, _ = watch.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: tell, DeleteFunc: tell, UpdateFunc: func(_, now any) { tell(now) }})
	}
	return changes
}

func (d duty) keep(ctx context.Context) error {
	for insist(ctx, d.name, d.pass) == nil {
		time.Sleep(restTime)
		select {
		case <-ctx.Done():
		case <-d.changes:
		case <-time.After(reviewInterval):
		}
	}
	return ctx.Err()
}

// insist repeats a step until it succeeds or ctx ends, and logs each new reason for which it fails.
func insist(ctx context.Context, doing string, step func(context.Context) error) error {
	var told string
	return wait.PollUntilContextCancel(ctx, retryInterval, true, func(ctx context.Context) (bool, error) {
		if ctx.Err() != nil {
			return false, ctx.Err()
		}
		ctx, cancel := context.WithTimeout(ctx, callPatience)
		defer cancel()
		err := step(ctx)
		if err != nil && err.Error() != told {
			told = err.Error()
			klog.Errorf("%s: %v", doing, err)
		}
		return err == nil, nil
	})
}
