package agent

import (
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
	// written is the disk that the last image went to.
	written *writtenDisk
}

// step is one running action.
type step struct {
	*actions
	env         map[string]string
	notes       []string
	done, total atomic.Int64
}

func (a *actions) run(ctx context.Context, action protocol.Action) protocol.Result {
	if action.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, action.Timeout)
		defer cancel()
	}
	s := &step{actions: a, env: action.Environment}
	beating, stopBeating := context.WithCancel(ctx)
	var beater sync.WaitGroup
	beater.Go(func() { s.beat(beating) })
	err := s.perform(ctx, action.Image)
	stopBeating()
	beater.Wait()

	switch {
	case err == nil:
		return protocol.Result{ActionID: action.ID, Message: strings.Join(s.notes, "; ")}
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		message := fmt.Sprintf("not done within its timeout of %s: %v", action.Timeout, err)
		return protocol.Result{ActionID: action.ID, Failed: true, TimedOut: true, Message: message}
	}
	return protocol.Result{ActionID: action.ID, Failed: true, Message: err.Error()}
}

func (s *step) perform(ctx context.Context, image string) error {
	switch protocol.Builtin(image) {
	case protocol.ActionImage:
		return s.writeImage(ctx)
	case protocol.ActionSeed:
		return s.writeSeed(ctx)
	case protocol.ActionCommit:
		return s.commit()
	case protocol.ActionReboot:
		if s.written != nil && !s.written.committed {
			return fmt.Errorf("the disk has no partition table yet: add a %s action before this one", protocol.ActionCommit)
		}
		return nil
	}
	return fmt.Errorf("the agent cannot run the image %s: it has the actions %s, %s, %s and %s",
		image, protocol.ActionImage, protocol.ActionSeed, protocol.ActionCommit, protocol.ActionReboot)
}

func (s *step) beat(ctx context.Context) {
	for pause(ctx, heartbeat) == nil {
		s.send(ctx, protocol.Progress{Done: s.done.Load(), Total: s.total.Load()})
	}
}

// note tells the user something now, and keeps it for the action's result.
func (s *step) note(ctx context.Context, format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	s.log.Info(message)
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
