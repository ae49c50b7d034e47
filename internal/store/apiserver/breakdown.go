package apiserver

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

var errBrokenDown = errors.New("etcd broke down")

// breakdown takes the place of the exit or panic with which etcd meets a write
// that fails. Its only word would go to the log, on the same disk.
type breakdown struct {
	// Context ends with the reason.
	context.Context
	happen context.CancelCauseFunc
}

func newBreakdown() breakdown {
	ctx, happen := context.WithCancelCause(context.Background())
	return breakdown{ctx, happen}
}

func (b breakdown) catchFrom(log *zap.Logger) *zap.Logger {
	return log.WithOptions(zap.WithFatalHook(b), zap.WithPanicHook(b))
}

// OnWrite never returns, since etcd would go on as if the write were done. So
// nothing more is acknowledged, and the files stay as after a crash.
func (b breakdown) OnWrite(entry *zapcore.CheckedEntry, fields []zapcore.Field) {
	reason := fmt.Errorf("%w: %s", errBrokenDown, entry.Message)
	for _, field := range fields {
		if err, ok := field.Interface.(error); ok {
			reason = fmt.Errorf("%w: %w", reason, err)
		}
	}
	b.happen(reason)
	select {}
}

// guard calls into etcd, and gives the call up if etcd breaks down.
func (b breakdown) guard(call func() error) error {
	if b.Err() != nil {
		return context.Cause(b)
	}
	ended := make(chan error, 1)
	go func() { ended <- call() }()
	select {
	case err := <-ended:
		return err
	case <-b.Done():
		return context.Cause(b)
	}
}

// explainFullDisk goes by the text, which is all that etcd's layers pass on.
func explainFullDisk(dir string, err error) error {
	for _, full := range []syscall.Errno{syscall.ENOSPC, syscall.EDQUOT} {
		if err != nil && strings.Contains(err.Error(), full.Error()) {
			return fmt.Errorf("the disk that holds %s is full (%w). Make room there and run the same command again: nothing that was stored is lost", dir, full)
		}
	}
	return err
}
