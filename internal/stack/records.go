package stack

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"gopkg.in/natefinch/lumberjack.v2"

	"github.com/ingot/ingot/internal/journal"
	"github.com/ingot/ingot/internal/timeline"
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
	logFile := &lumberjack.Logger{Filename: filepath.Join(options.StateDir, LogFile), MaxSize: logMegabytes, MaxBackups: 1}
	level := zap.InfoLevel
	if options.Host.Debug {
		level = zap.DebugLevel
	}
	log := zap.New(zapcore.NewCore(zapcore.NewConsoleEncoder(zap.NewDevelopmentEncoderConfig()), zapcore.AddSync(logFile), level))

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

func newTracker(options Options) *timeline.Tracker {
	rows := make([]timeline.Row, len(options.Machines))
	for i, machine := range options.Machines {
		rows[i] = timeline.Row{Name: machine.Hostname, MAC: machine.MAC, Line: machine.Line}
	}
	return timeline.NewTracker(rows)
}
