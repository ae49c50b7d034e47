package bounded

import (
	"time"

	"golang.org/x/sys/unix"
)

// maxProcessorTime is some ten times what the whole allowance usually takes.
const maxProcessorTime = 3 * time.Second

// clock is the last resort against work that costs far more than it is charged. It counts only the
// time for which its thread runs, so its goroutine must be locked to that thread.
type clock struct {
	started     time.Time
	threadStart time.Duration
}

func startClock() clock { return clock{started: time.Now(), threadStart: threadTime()} }

func (c clock) check() error {
	// The wall clock is cheaper to read, and never behind.
	if time.Since(c.started) > maxProcessorTime && threadTime()-c.threadStart > maxProcessorTime {
		return errSpent
	}
	return nil
}

func threadTime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &now) // Every Linux has this clock.
	return time.Duration(now.Nano())
}
