package bmc

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	bmcv1 "github.com/ingot/ingot/api/bmc/v1alpha1"
)

// sluggish is a session with a BMC that takes two minutes to switch on, and 20 seconds to log out.
type sluggish struct {
	session
	asked     time.Time
	loggedOut bool
}

func (s *sluggish) requestPower(context.Context, bmcv1.PowerAction) error {
	s.asked = time.Now()
	return nil
}

func (s *sluggish) power(context.Context) (bmcv1.PowerState, error) {
	if time.Since(s.asked) < 2*time.Minute {
		return bmcv1.Off, nil
	}
	return bmcv1.On, nil
}

func (s *sluggish) close(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-time.After(20 * time.Second):
		s.loggedOut = true
	}
}

func TestASlowBMCGetsItsTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, s := BMC{patience: shippedPatience}, &sluggish{}
		_, err := b.changePower(t.Context(), s, bmcv1.PowerOn)
		must(t, err)
		if b.logOut(t.Context(), s); !s.loggedOut {
			t.Error("the session was left open")
		}
	})
}

func TestHowLongNotYetIsWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := BMC{patience: shippedPatience}
		for _, c := range []struct {
			bmc    BMC
			reason Reason
			want   time.Duration
		}{{b, Busy, 90 * time.Second}, {b.once(), Busy, 0}, {b, RequestRefused, 0}, {b, LoginRefused, 0}} {
			start := time.Now()
			err := c.bmc.whileBusy(t.Context(), func() error { return b.fail(c.reason, "", "") })
			if got := time.Since(start); got != c.want || reasonOf(err) != c.reason {
				t.Errorf("%s: got %v after %s, want it after %s", c.reason, err, got, c.want)
			}
		}
	})
}
