package stack

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"github.com/ingot/ingot/internal/store/management"
)

func TestAReplicasLogLeavesOutChatterAndRepeats(t *testing.T) {
	for debug, want := range map[bool]map[string]int{
		false: {"chatter": 0, "unreachable": 2, "forbidden": 2, "a machine's line": 6},
		true:  {"chatter": 6, "unreachable": 6, "forbidden": 6, "a machine's line": 6},
	} {
		synctest.Test(t, func(t *testing.T) {
			var output strings.Builder
			host := Host{Debug: debug}
			s := &Stack{Log: host.LogTo(&output), options: Options{Host: host, Cluster: &management.Cluster{}}}
			for round := range 6 {
				log := s.controllerLog("core").With(zap.Int("round", round))
				log.Info("chatter")
				log.Error("Reconciler error", zap.Error(errors.New("unreachable")))
				log.Error("Reconciler error", zap.Error(errors.New("forbidden")))
				s.Log.Info("a machine's line")
				time.Sleep(repeatPause / 3)
			}
			for text, times := range want {
				if got := strings.Count(output.String(), text); got != times {
					t.Errorf("with debug %t, %q was logged %d times, want %d", debug, text, got, times)
				}
			}
		})
	}
}
