package kubeevents

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/ingot/ingot/internal/machine/timeline"
)

const (
	// queueLength holds the stages of a few hundred machines that boot at once.
	queueLength = 4096
	// writesPerSecond is all that the API server is asked to take.
	writesPerSecond = 100
	// A machine may have a burst of events, which is several boots' worth, and then one
	// at each pause. All unlisted MACs count as one machine.
	burst = 60
	pause = 5 * time.Second
	// heartbeatPause is well within the timeline's patience with a silent agent.
	heartbeatPause = 8 * time.Second
	// lastWords is the time for what is still queued when the Recorder is stopped.
	lastWords = 2 * time.Second
)

// Recorder is a timeline.Recorder that writes Events. It writes nothing until Run.
type Recorder struct {
	writer writer
	log    *zap.Logger
	queue  chan timeline.Event

	mu      sync.Mutex
	budgets map[budget]*rate.Limiter
}

type budget struct {
	machine   string
	heartbeat bool
}

// NewRecorder returns a Recorder that puts in namespace the events that name no other, such as
// the news of unlisted MACs. store must be allowed to create and patch Events.
func NewRecorder(store client.Client, namespace string, log *zap.Logger) *Recorder {
	return &Recorder{
		writer: writer{store: store, namespace: namespace},
		log:    log, queue: make(chan timeline.Event, queueLength), budgets: map[budget]*rate.Limiter{},
	}
}

// Record never blocks. It drops what comes too fast, and heartbeats first.
func (r *Recorder) Record(event timeline.Event) {
	heartbeat := event.Kind == timeline.Progress && event.Stage == timeline.Action
	// No later event repeats these, and those who follow cannot work them out.
	isVerdict := event.Kind == timeline.Failed || event.Kind == timeline.Stalled || event.Kind == timeline.Idle
	switch {
	case event.Kind == timeline.Output, event.Kind == timeline.Progress && event.Machine == "":
	case heartbeat && len(r.queue) > queueLength/4:
	case isVerdict || r.allows(budget{event.MachineID(), heartbeat}, event.At):
		select {
		case r.queue <- event:
		default:
		}
	}
}

func (r *Recorder) allows(b budget, now time.Time) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.budgets[b] == nil {
		r.budgets[b] = rate.NewLimiter(rate.Every(pause), burst)
		if b.heartbeat {
			r.budgets[b] = rate.NewLimiter(rate.Every(heartbeatPause), 1)
		}
	}
	return r.budgets[b].AllowN(now, 1)
}

// Run writes until ctx ends, and then for a moment more. An Event that cannot be written stops no install.
func (r *Recorder) Run(ctx context.Context) {
	writing, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(lastWords, stop) })()
	pace, failing := rate.NewLimiter(writesPerSecond, writesPerSecond), false
	for (ctx.Err() == nil || len(r.queue) > 0) && pace.Wait(writing) == nil {
		select {
		case event := <-r.queue:
			err := r.writer.write(writing, event)
			if err != nil && !failing {
				r.log.Error("the timeline is not reaching the cluster's Events", zap.Error(err))
			}
			failing = err != nil
		case <-ctx.Done():
		}
	}
}
