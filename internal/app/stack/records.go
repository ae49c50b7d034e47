package stack

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"gopkg.in/natefinch/lumberjack.v2"
	"k8s.io/client-go/rest"

	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/app/ui"
	"github.com/ingot/ingot/internal/machine/journal"
	"github.com/ingot/ingot/internal/machine/kubeevents"
	"github.com/ingot/ingot/internal/machine/timeline"
	"github.com/ingot/ingot/internal/store/state"
)

// LogFile is in the state folder, and takes the chatter of the store and the controllers.
const LogFile = "ingot.log"

const logMegabytes = 32

// records is where a run's log and timeline go.
type records struct {
	log     *zap.Logger
	tracker *timeline.Tracker
	close   func()
}

func openRecords(options Options) (records, error) {
	if options.Cluster != nil {
		return openClusterRecords(options)
	}
	if err := os.MkdirAll(options.StateDir, 0o700); err != nil {
		return records{}, fmt.Errorf("making the state folder: %w", err)
	}
	if err := makePrivate(options.StateDir); err != nil {
		return records{}, err
	}
	logFile := &lumberjack.Logger{Filename: filepath.Join(options.StateDir, LogFile), MaxSize: logMegabytes, MaxBackups: 1}
	log := options.Host.newLog(&lossyLog{file: logFile, progress: options.Progress})

	tracker, writer := newTracker(options), journal.NewWriter(options.StateDir, log)
	ctx, stop := context.WithCancel(context.Background())
	var tracking sync.WaitGroup
	sinks := []timeline.Recorder{writer, options.Progress}
	if options.Events != nil {
		sinks = append(sinks, options.Events)
	}
	tracking.Go(func() { tracker.Run(ctx, sinks...) })
	return records{log: log, tracker: tracker, close: func() {
		stop()
		tracking.Wait()
		// Neither file is buffered, so closing has nothing left to lose.
		_, _ = writer.Close(), logFile.Close()
	}}, nil
}

// openClusterRecords writes no file, since none would outlast a pod. The timeline becomes Events.
func openClusterRecords(options Options) (records, error) {
	store, err := state.NewClient(rest.CopyConfig(options.Cluster.Config))
	if err != nil {
		return records{}, err
	}
	tracker, events := newTracker(options), kubeevents.NewRecorder(store, Namespace, options.Log.Named("events"))
	tracking, stopTracking := context.WithCancel(context.Background())
	writing, stopWriting := context.WithCancel(context.Background())
	var parts sync.WaitGroup
	parts.Go(func() {
		defer stopWriting()
		tracker.Run(tracking, events, options.Progress, timeline.RecorderFunc(func(event timeline.Event) {
			// Events leave this out.
			if event.Kind == timeline.Output {
				options.Log.Named("machines").Info(timeline.Describe(event))
			}
		}))
	})
	parts.Go(func() { events.Run(writing) })
	return records{log: options.Log, tracker: tracker, close: func() {
		stopTracking()
		parts.Wait()
	}}, nil
}

func (h Host) newLog(output io.Writer) *zap.Logger {
	level := zap.InfoLevel
	if h.Debug {
		level = zap.DebugLevel
	}
	return zap.New(zapcore.NewCore(zapcore.NewConsoleEncoder(zap.NewDevelopmentEncoderConfig()), zapcore.AddSync(output), level))
}

// makePrivate is for a copy of the folder, which may have lost its modes.
func makePrivate(stateDir string) error {
	for _, pattern := range []string{"ingot*.log", journal.Parts} {
		names, _ := fs.Glob(os.DirFS(stateDir), pattern) // The patterns are well formed.
		for _, name := range names {
			if err := os.Chmod(filepath.Join(stateDir, name), 0o600); err != nil && !os.IsNotExist(err) {
				return fmt.Errorf("making the state folder's logs private: %w", err)
			}
		}
	}
	return nil
}

// lossyLog tells the user once that lines are lost, as on a full disk. zap would print a line for each.
type lossyLog struct {
	file     io.Writer
	progress *ui.Progress
	once     sync.Once
}

func (l *lossyLog) Write(line []byte) (int, error) {
	if _, err := l.file.Write(line); err != nil {
		l.once.Do(func() { l.progress.Say("warning: the log is losing lines: %v", err) })
	}
	return len(line), nil
}

func newTracker(options Options) *timeline.Tracker {
	return timeline.NewTracker(TimelineRows(options.Machines))
}

// TimelineRows returns the rows of hardware.csv as the timeline compares an unlisted MAC with them.
func TimelineRows(machines []hardware.Machine) []timeline.Row {
	rows := make([]timeline.Row, len(machines))
	for i, machine := range machines {
		rows[i] = timeline.Row{Name: machine.Hostname, MAC: machine.MAC, Line: machine.Line}
	}
	return rows
}
