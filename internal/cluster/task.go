package cluster

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/event"
)

// failurePause is how long the result of a task that has failed stands, before the task is tried again.
const failurePause = time.Minute

// task is work that may take minutes, and so runs beside the rounds.
type task[T any] struct {
	// key stands for all that the work depends on.
	key    string
	cancel context.CancelFunc
	run    *taskRun[T]
}

// taskRun is one attempt. Its other fields are set once done is closed.
type taskRun[T any] struct {
	done     chan struct{}
	result   T
	failedAt time.Time
}

// poll starts the work unless it has been started with this key, and returns its result once there is one.
// work must not touch the round, which goes on without it.
func (t *task[T]) poll(r *round, key string, work func(context.Context) (result T, failed bool)) (result T, isDone bool) {
	if t.run != nil && t.key == key {
		select {
		case <-t.run.done:
		default:
			return result, false
		}
		if t.run.failedAt.IsZero() || time.Since(t.run.failedAt) < failurePause {
			return t.run.result, true
		}
	}
	t.stop()
	ctx, cancel := context.WithCancel(r.running)
	run, cluster, wake := &taskRun[T]{done: make(chan struct{})}, r.Object.DeepCopy(), r.wake
	t.key, t.cancel, t.run = key, cancel, run
	go func() {
		var failed bool
		if run.result, failed = work(ctx); failed {
			run.failedAt = time.Now()
		}
		close(run.done)
		select {
		case wake <- event.GenericEvent{Object: cluster}:
		case <-ctx.Done():
		}
	}()
	return result, false
}

func (t *task[T]) stop() {
	if t.run != nil {
		t.cancel()
	}
	*t = task[T]{}
}
