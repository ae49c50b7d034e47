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

	"github.com/ingot/ingot/internal/journal"
	"github.com/ingot/ingot/internal/timeline"
	"github.com/ingot/ingot/internal/ui"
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
	if err := os.MkdirAll(options.StateDir, 0o700); err != nil {
		return records{}, fmt.Errorf("making the state folder: %w", err)
	}
	if err := makePrivate(options.StateDir); err != nil {
		return records{}, err
	}
	logFile := &lumberjack.Logger{Filename: filepath.Join(options.StateDir, LogFile), MaxSize: logMegabytes, MaxBackups: 1}
	level := zap.InfoLevel
	if options.Host.Debug {
		level = zap.DebugLevel
	}
	output := zapcore.AddSync(&lossyLog{file: logFile, progress: options.Progress})
	log := zap.New(zapcore.NewCore(zapcore.NewConsoleEncoder(zap.NewDevelopmentEncoderConfig()), output, level))

	tracker, writer := newTracker(options), journal.NewWriter(options.StateDir, log)
	ctx, stop := context.WithCancel(context.Background())
	var tracking sync.WaitGroup
	tracking.Go(func() { tracker.Run(ctx, writer, options.Progress) })
	return records{log: log, tracker: tracker, close: func() {
		stop()
		tracking.Wait()
		// Neither file is buffered, so closing has nothing left to lose.
		_, _ = writer.Close(), logFile.Close()
	}}, nil
}

// makePrivate is for a copy of the folder, which may have lost its modes.
func makePrivate(stateDir string) error {
	for _, pattern := range []string{"ingot*.log", "timeline*.jsonl"} {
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
	rows := make([]timeline.Row, len(options.Machines))
	for i, machine := range options.Machines {
		rows[i] = timeline.Row{Name: machine.Hostname, MAC: machine.MAC, Line: machine.Line}
	}
	return timeline.NewTracker(rows)
}
