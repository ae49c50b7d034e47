package guest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/syslog"
	"os"
	"strconv"
	"strings"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sys/unix"
)

const (
	// maxKernelRecord is the most that one read of /dev/kmsg returns.
	maxKernelRecord = 8192
	// levelMask takes the level from a priority, whose higher bits are the facility.
	levelMask = 7
)

// FollowKernelLog calls line with each kernel message of warning level or above,
// from the start of the boot, and returns when ctx ends. If line falls behind
// by more than the kernel's buffer, the oldest messages are lost.
func (h *Host) FollowKernelLog(ctx context.Context, line func(string)) {
	kmsg, err := os.Open("/dev/kmsg")
	if err == nil {
		defer kmsg.Close()
		defer context.AfterFunc(ctx, func() { kmsg.Close() })()
		err = followWarnings(kmsg, line)
	}
	if ctx.Err() == nil {
		h.log.Warn("cannot read the kernel's log", zap.Error(err))
	}
}

func followWarnings(kmsg io.Reader, line func(string)) error {
	record := make([]byte, maxKernelRecord)
	for {
		n, err := kmsg.Read(record)
		if errors.Is(err, unix.EPIPE) {
			// The record was overwritten; the next read has the oldest that is left.
			continue
		}
		if err != nil {
			return err
		}
		if text, ok := parseWarning(string(record[:n])); ok {
			line(text)
		}
	}
}

// parseWarning reads "priority,sequence,microseconds,flags;text". The kernel has
// escaped whatever in text is not printable. Further lines only name the device.
func parseWarning(record string) (string, bool) {
	record, _, _ = strings.Cut(record, "\n")
	header, text, found := strings.Cut(record, ";")
	fields := strings.Split(header, ",")
	if !found || len(fields) < 3 {
		return "", false
	}
	priority, priorityErr := strconv.ParseUint(fields[0], 10, 16)
	micros, microsErr := strconv.ParseUint(fields[2], 10, 53)
	if priorityErr != nil || microsErr != nil || syslog.Priority(priority&levelMask) > syslog.LOG_WARNING {
		return "", false
	}
	return stamp(time.Duration(micros)*time.Microsecond) + " " + text, true
}

// stamp writes a time since boot as the kernel does.
func stamp(uptime time.Duration) string { return fmt.Sprintf("[%12.6f]", uptime.Seconds()) }
