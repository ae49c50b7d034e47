package bmc

import (
	"context"
	"fmt"

	bmcv1 "github.com/ingot/ingot/api/bmc/v1alpha1"
)

// SetPower does a power action, and returns the state that the BMC then reports.
// The action status changes nothing.
func (b BMC) SetPower(ctx context.Context, action bmcv1.PowerAction) (state bmcv1.PowerState, err error) {
	err = b.try(ctx, func(ctx context.Context, s session) (err error) {
		if state, err = s.power(ctx); err != nil {
			return err
		}
		for _, step := range powerSteps(state, action) {
			if state, err = b.changePower(ctx, s, step); err != nil {
				return err
			}
		}
		return nil
	})
	return state, err
}

// powerSteps leaves out what is already so, which many BMCs would refuse. A cycle
// is two steps, since only those can be read back.
func powerSteps(state bmcv1.PowerState, action bmcv1.PowerAction) []bmcv1.PowerAction {
	switch {
	case action == bmcv1.PowerStatus, state == outcomeOf(action) && action != bmcv1.PowerCycle && action != bmcv1.PowerReset:
		return nil
	case state == bmcv1.Off:
		return []bmcv1.PowerAction{bmcv1.PowerOn}
	case action == bmcv1.PowerCycle:
		return []bmcv1.PowerAction{bmcv1.PowerHardOff, bmcv1.PowerOn}
	}
	return []bmcv1.PowerAction{action}
}

func outcomeOf(action bmcv1.PowerAction) bmcv1.PowerState {
	if action == bmcv1.PowerHardOff || action == bmcv1.PowerSoftOff {
		return bmcv1.Off
	}
	return bmcv1.On
}

func (b BMC) changePower(ctx context.Context, s session, action bmcv1.PowerAction) (state bmcv1.PowerState, err error) {
	if err := s.requestPower(ctx, action); err != nil {
		return bmcv1.Unknown, err
	}
	limit, fix := b.patience.power, "check the machine's power cables and the BMC's event log, then "+restartFix
	if action == bmcv1.PowerSoftOff {
		limit, fix = b.patience.shutdown, "its operating system does not heed the power button: use the power action off"
	}
	wanted := outcomeOf(action)
	done, err := b.readBack(ctx, limit, func() (done bool, err error) {
		state, err = s.power(ctx)
		return state == wanted, err
	})
	if err == nil && !done {
		err = b.fail(RequestIgnored, fmt.Sprintf("accepted the request to power %s, but after %s it reports the power as %s", wanted, limit, state), fix)
	}
	return state, err
}

// do carries out a Task's action, and returns its outcome as a phrase.
func (b BMC) do(ctx context.Context, action bmcv1.Action, progress *bmcv1.Progress) (string, error) {
	config := action.BootDevice
	if old := action.OneTimeBootDeviceAction; old != nil {
		config = &bmcv1.BootDeviceConfig{Device: old.Devices[0], EFIBoot: old.EFIBoot}
	}
	switch {
	case action.PowerAction != nil && *action.PowerAction == bmcv1.PowerShutDown:
		return b.shutDown(ctx, progress)
	case action.PowerAction != nil:
		state, err := b.SetPower(ctx, *action.PowerAction)
		return "its BMC reports the power as " + string(state), err
	case config != nil:
		held, err := b.setOverride(ctx, *config)
		return "its BMC holds " + held.String(), err
	}
	return b.changeMedium(ctx, action.VirtualMediaAction.MediaURL)
}
