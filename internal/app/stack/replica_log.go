package stack

import (
	"fmt"
	"io"
	"sync"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/ingot/ingot/internal/store/apiserver"
)

// repeatPause is how long a replica's log keeps from repeating an error. Cluster API
// has several each second for as long as a new cluster does not answer.
const repeatPause = 5 * time.Minute

// LogTo returns a replica's log, which from now on takes the lines of Kubernetes' libraries too.
// It shares output with the timeline, which it must not bury unless the user asks for details.
func (h Host) LogTo(output io.Writer) *zap.Logger {
	log := h.newLog(output)
	if !h.Debug {
		log = zap.New(unrepeated{log.Core(), &recentErrors{}})
	}
	apiserver.CaptureLibraryLogs(h.withoutChatter(log))
	return log
}

func (h Host) withoutChatter(log *zap.Logger) *zap.Logger {
	if h.Debug {
		return log
	}
	return log.WithOptions(zap.IncreaseLevel(zap.WarnLevel))
}

func (s *Stack) controllerLog(name string) *zap.Logger {
	if s.options.Cluster == nil {
		return s.Log.Named(name)
	}
	return s.options.Host.withoutChatter(s.Log.Named(name))
}

// unrepeated goes by the error too. zap's sampler goes by the message alone, which all of a controller's errors share.
type unrepeated struct {
	zapcore.Core
	recent *recentErrors
}

func (u unrepeated) With(fields []zapcore.Field) zapcore.Core {
	return unrepeated{u.Core.With(fields), u.recent}
}

func (u unrepeated) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if !u.Enabled(entry.Level) {
		return checked
	}
	return checked.AddCore(entry, u)
}

func (u unrepeated) Write(entry zapcore.Entry, fields []zapcore.Field) error {
	for _, field := range fields {
		if field.Type == zapcore.ErrorType && !u.recent.isNew(fmt.Sprint(entry.Message, field.Interface), entry.Time) {
			return nil
		}
	}
	return u.Core.Write(entry, fields)
}

type recentErrors struct {
	mu    sync.Mutex
	since time.Time
	seen  map[string]bool
}

func (r *recentErrors) isNew(text string, now time.Time) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if now.Sub(r.since) > repeatPause {
		r.since, r.seen = now, map[string]bool{}
	}
	seen := r.seen[text]
	r.seen[text] = true
	return !seen
}
