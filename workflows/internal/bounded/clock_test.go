package bounded

import (
	"errors"
	"runtime"
	"testing"
	"time"
)

func TestOnlyProcessorTimeEndsABudgetThatIsLeft(t *testing.T) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	for used, want := range map[time.Duration]error{0: nil, 2 * maxProcessorTime: errSpent} {
		b := budget{left: allowance, clock: clock{started: time.Now().Add(-time.Hour), threadStart: threadTime() - used}}
		if err := b.spend(1); !errors.Is(err, want) {
			t.Errorf("after %s of processor time: got %v, want %v", used, err, want)
		}
	}
}
