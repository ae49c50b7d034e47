package bmc

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	bmcv1 "github.com/ingot/ingot/api/bmc/v1alpha1"
)

// ShutdownGrace is how long an OS usually gets to shut down. systemd gives a stubborn process 90 seconds.
const ShutdownGrace = 2 * time.Minute

var (
	// ErrStillOn means that an OS was asked to shut down, and has not done so in time.
	ErrStillOn = errors.New("it was asked to shut down, but is still on")
	// errWaiting means that a Task is to be looked at again.
	errWaiting = errors.New("waiting for the OS to shut down")
)

// ShutDown returns the tasks of a Job that switches a machine off, and asks its OS first.
func ShutDown() []bmcv1.Action {
	return []bmcv1.Action{{PowerAction: new(bmcv1.PowerShutDown)}}
}

// pressButton asks the OS to shut down, unless the machine is off. It returns the state from before.
func (b BMC) pressButton(ctx context.Context) (state bmcv1.PowerState, err error) {
	err = b.try(ctx, func(ctx context.Context, s session) (err error) {
		if state, err = s.power(ctx); err != nil || state == bmcv1.Off {
			return err
		}
		return s.requestPower(ctx, bmcv1.PowerSoftOff)
	})
	return state, err
}

// AskToShutDown returns once the machine is off, and never cuts its power.
// It calls waiting when the OS has been asked.
func (b BMC) AskToShutDown(ctx context.Context, limit time.Duration, waiting func()) error {
	state, err := b.pressButton(ctx)
	if err != nil || state == bmcv1.Off {
		return err
	}
	waiting()
	// BMCs stumble while the power changes, so only the last error counts.
	_ = wait.PollUntilContextTimeout(ctx, b.patience.relogin, limit, true, func(context.Context) (bool, error) {
		state, err = b.once().SetPower(ctx, bmcv1.PowerStatus)
		return state == bmcv1.Off || reasonOf(err).isFinal(), nil
	})
	switch {
	case err != nil || state == bmcv1.Off:
		return err
	case ctx.Err() != nil:
		return context.Cause(ctx)
	}
	return fmt.Errorf("%w after %s", ErrStillOn, limit)
}

// shutDown takes the next step of the power action shutdown, and returns errWaiting until the last.
// All that it has to remember is in progress, which the caller stores. So the wait holds no worker,
// and a restart of Ingot neither shortens it nor starts it again.
func (b BMC) shutDown(ctx context.Context, progress *bmcv1.Progress) (outcome string, err error) {
	var state bmcv1.PowerState
	since, why := progress.StartTime.Time, "its BMC would not ask the OS to shut down"
	if asked := progress.Conditions.Get(bmcv1.ShutdownRequested); asked.Status == metav1.ConditionTrue {
		since, why = asked.LastUpdateTime.Time, fmt.Sprintf("its OS did not shut down in %s", b.patience.grace)
		state, err = b.once().SetPower(ctx, bmcv1.PowerStatus)
	} else if state, err = b.once().pressButton(ctx); err == nil && state != bmcv1.Off {
		progress.Conditions.Set(bmcv1.Condition{Type: bmcv1.ShutdownRequested, Status: metav1.ConditionTrue})
		return "", errWaiting
	} else if reason := reasonOf(err); err != nil && reason != RequestRefused && reason != Busy {
		return "", err
	}
	switch reason := reasonOf(err); {
	case err == nil && state == bmcv1.Off:
		return "its BMC reports the power as off", nil
	case err != nil && (reason == "" || reason.isFinal()):
		return "", err
	case time.Since(since) < b.patience.grace:
		// A refusal may pass, so the request is repeated for as long as the OS would have had.
		return "", errWaiting
	}
	state, err = b.SetPower(ctx, bmcv1.PowerHardOff)
	return fmt.Sprintf("%s, so the power was cut; its BMC reports the power as %s", why, state), err
}
