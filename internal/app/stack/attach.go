package stack

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"go.uber.org/zap"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/ingot/ingot/internal/machine/journal"
	"github.com/ingot/ingot/internal/machine/timeline"
	"github.com/ingot/ingot/internal/netboot/boots"
	"github.com/ingot/ingot/internal/store/state"
)

// sharedLock is held by a Stack that works for other commands too.
const sharedLock = "serve.lock"

// share lets other commands attach, if the options say so, for as long as job runs.
// They must see the end of that before they lose the store.
func (s *Stack) share(job func() error) error {
	if s.options.Shared {
		lock := flock.New(filepath.Join(s.options.StateDir, sharedLock))
		defer lock.Close()
		if err := lock.Lock(); err != nil {
			return err
		}
	}
	return job()
}

// Served tells whether an `ingot serve` runs on the state folder.
func Served(stateDir string) bool {
	lock := flock.New(filepath.Join(stateDir, sharedLock), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}

// Attach runs job on the Stack of an `ingot serve`, whose services and controllers
// do the work. name stands for what job works on: two jobs cannot share it.
func Attach(ctx context.Context, name string, options Options, job func(context.Context, *Stack) error) error {
	lock := flock.New(filepath.Join(options.StateDir, "job-"+name+".lock"))
	defer lock.Close()
	if locked, err := lock.TryLock(); !locked {
		return errors.Join(fmt.Errorf("another ingot is at work on %s in %s: wait for it, or stop it", name, options.StateDir), err)
	}
	store, release, err := state.Open(ctx, options.StateDir)
	if err != nil {
		return err
	}
	s, running := newAttached(ctx, store, options)
	own := journal.NewSideWriter(options.StateDir, name, s.Log)
	s.parts.Go(func() {
		s.Tracker.Run(running, options.Progress, timeline.RecorderFunc(func(event timeline.Event) {
			if !event.Relayed {
				own.Record(event)
			}
		}))
	})
	s.parts.Go(func() { journal.Follow(running, options.StateDir, s.relay) })
	err = s.finish(running, job(running, s))
	if err != nil && !Served(options.StateDir) {
		err = fmt.Errorf("the `ingot serve` on %s has stopped. Start it again and repeat this command: %w", options.StateDir, err)
	}
	return errors.Join(err, own.Close(), release())
}

// newAttached returns a Stack that serves no machine, and the context that ends with it.
func newAttached(ctx context.Context, store client.Client, options Options) (*Stack, context.Context) {
	running, stop := context.WithCancelCause(ctx)
	return &Stack{
		Client: store, Images: options.Host.Images(), Tracker: newTracker(options), Log: zap.NewNop(),
		options: options, cached: store, index: boots.NewIndex(), stop: stop, attached: true,
	}, running
}

// relay takes what the serving process has seen, but not of other jobs' machines.
func (s *Stack) relay(entry journal.Entry) {
	if entry.Machine == "" || s.Tracker.Expects(entry.Machine) {
		event := entry.Event()
		event.Relayed = true
		s.Tracker.Record(event)
	}
}
