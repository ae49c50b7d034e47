package apiserver

import (
	"sync"
	"sync/atomic"

	"github.com/go-logr/zapr"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"go.uber.org/zap/zapgrpc"
	"google.golang.org/grpc/grpclog"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
)

// libraryLog points klog, controller-runtime and gRPC at a logger that can be
// swapped. Theirs are process-wide, and safe to set only once.
var libraryLog = sync.OnceValue(func() *atomic.Pointer[zap.Logger] {
	target := new(atomic.Pointer[zap.Logger])
	log := zap.New(relay{target: target})
	klog.SetLoggerWithOptions(zapr.NewLogger(log), klog.ContextualLogger(true))
	ctrllog.SetLogger(zapr.NewLogger(log))
	grpclog.SetLoggerV2(zapgrpc.NewLogger(zap.New(relay{target: target, floor: zap.WarnLevel}).Named("grpc")))
	return target
})

// CaptureLibraryLogs sends the lines of Kubernetes' libraries to log, until release.
func CaptureLibraryLogs(log *zap.Logger) (release func()) {
	own := log.Named("kubernetes")
	libraryLog().Store(own)
	return func() { libraryLog().CompareAndSwap(own, nil) }
}

// relay is a zap core that writes to whichever logger target holds, if any.
type relay struct {
	target *atomic.Pointer[zap.Logger]
	floor  zapcore.Level
	fields []zapcore.Field
}

func (r relay) core() zapcore.Core {
	if log := r.target.Load(); log != nil {
		return log.Core()
	}
	return zapcore.NewNopCore()
}

func (r relay) Enabled(level zapcore.Level) bool { return level >= r.floor && r.core().Enabled(level) }

func (r relay) With(fields []zapcore.Field) zapcore.Core {
	r.fields = append(r.fields[:len(r.fields):len(r.fields)], fields...)
	return r
}

func (r relay) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if !r.Enabled(entry.Level) {
		return checked
	}
	return r.core().With(r.fields).Check(entry, checked)
}

func (r relay) Write(entry zapcore.Entry, fields []zapcore.Field) error {
	return r.core().With(r.fields).Write(entry, fields)
}

func (r relay) Sync() error { return r.core().Sync() }
