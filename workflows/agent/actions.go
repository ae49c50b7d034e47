package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/ingot/ingot/workflows/internal/protocol"
)

// heartbeat is how often the admin machine hears from a running action.
const heartbeat = 2 * time.Second

// actions runs one workflow's actions, and keeps what they hand to each other.
type actions struct {
	client *protocol.Client
	host   Host
	log    *zap.Logger
	// console takes what the engine puts on the timeline itself. Through log it would show there twice.
	console *zap.Logger
	// written is the disk that the last image went to.
	written *writtenDisk
	// imagedFor is the install of the task that last wrote an image.
	imagedFor string
	// knownInstalls are those that the admin machine has seen finish on this machine.
	knownInstalls []string
	// freeDisks have passed the guard, which need not judge what this workflow has put on them since.
	freeDisks []string
	// hasBootEntry says that the firmware knows the installed disk.
	hasBootEntry bool
	// leave is how an action takes the machine out of HookOS. It is called once
	// the admin machine has stored that action's success.
	leave func() error
	// postponed is work that must not start before its action's success is stored.
	postponed func(context.Context)
}

// step is one running action.
type step struct {
	*actions
	action      protocol.Action
	env         map[string]string
	notes       []string
	done, total atomic.Int64
	// missingDisk is the installed disk that a wipe has not found.
	missingDisk string
}

func (a *actions) run(ctx context.Context, action protocol.Action) protocol.Result {
	if action.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, action.Timeout)
		defer cancel()
	}
	s := &step{actions: a, action: action, env: action.Environment}
	beating, stopBeating := context.WithCancel(ctx)
	var beater sync.WaitGroup
	beater.Go(func() { s.beat(beating) })
	err := s.perform(ctx)
	if err == nil {
		err = s.finishInstall(ctx)
	}
	if errors.Is(err, errAlreadyInstalled) {
		// That ends the task with success.
		err = cmp.Or(s.written.requireTable(), err)
	}
	if err != nil {
		a.postponed = nil
	}
	stopBeating()
	beater.Wait()

	switch {
	case err == nil:
		return protocol.Result{ActionID: action.ID, Message: strings.Join(s.notes, "; "), MissingDisk: s.missingDisk}
	case errors.Is(err, errAlreadyInstalled):
		a.leave = a.restart
		return protocol.Result{ActionID: action.ID, AlreadyInstalled: true, Message: err.Error()}
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		message := fmt.Sprintf("not done within its timeout of %s: %v", action.Timeout, err)
		return protocol.Result{ActionID: action.ID, Failed: true, TimedOut: true, Message: message}
	}
	_, refused := errors.AsType[*refusal](err)
	return protocol.Result{ActionID: action.ID, Failed: true, Refused: refused, Message: err.Error()}
}

// runPostponed is called once an action's success is stored.
func (a *actions) runPostponed(ctx context.Context) {
	if work := a.postponed; work != nil {
		a.postponed = nil
		work(ctx)
	}
}

// postponeReboot lets an action succeed before its program takes the machine away.
func (s *step) postponeReboot(ctx context.Context, run func(context.Context) error) {
	s.note(ctx, `its name has "reboot" in it, so it counts as done before it runs`)
	s.postponed = func(ctx context.Context) {
		if s.action.Timeout > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, s.action.Timeout)
			defer cancel()
		}
		s.logLateFailure(run(ctx))
	}
}

func (s *step) logLateFailure(err error) {
	if err != nil {
		s.log.Error(s.action.Name+" has failed after its success was reported", zap.Error(err))
	}
}

func (s *step) count(done, total int64) {
	s.done.Store(done)
	s.total.Store(total)
}

func (s *step) beat(ctx context.Context) {
	for pause(ctx, heartbeat) == nil {
		s.send(ctx, protocol.Progress{Done: s.done.Load(), Total: s.total.Load()})
	}
}

// note tells the user something now, and keeps it for the action's result.
func (s *step) note(ctx context.Context, format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	s.console.Info(message)
	s.notes = append(s.notes, message)
	s.send(ctx, protocol.Progress{Message: message})
}

func (s *step) send(ctx context.Context, progress protocol.Progress) {
	ctx, cancel := context.WithTimeout(ctx, 5*heartbeat)
	defer cancel()
	if err := s.client.Progress(ctx, progress); err != nil {
		s.log.Debug("could not report progress", zap.Error(err))
	}
}
