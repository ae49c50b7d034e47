package bmc

import (
	"context"
	"fmt"

	bmcv1 "github.com/ingot/ingot/api/bmc/v1alpha1"
)

const overrideFix = restartFix + "; or empty the row's bmc_ cells, and choose the device in the machine's boot menu"

// override is what a BMC holds in place of the boot order.
type override struct {
	// device is empty if there is no override, and may be one that Ingot cannot set.
	device     bmcv1.BootDevice
	persistent bool
}

func (o override) String() string {
	switch {
	case o.device == "":
		return "no boot override"
	case o.persistent:
		return fmt.Sprintf("%.40s for every boot", o.device)
	}
	return fmt.Sprintf("%.40s for the next boot", o.device)
}

// satisfies takes an override for every boot where one for the next was asked, since an installed machine gets no boot file.
func (o override) satisfies(config bmcv1.BootDeviceConfig) bool {
	return o.device == config.Device && (o.persistent || !config.Persistent)
}

// setOverride returns what the BMC then holds.
func (b BMC) setOverride(ctx context.Context, config bmcv1.BootDeviceConfig) (held override, err error) {
	err = b.try(ctx, func(ctx context.Context, s session) (err error) {
		held, err = s.setOverride(ctx, config)
		return err
	})
	return held, err
}

// confirmOverride waits until read returns what config asks for.
func (b BMC) confirmOverride(
	ctx context.Context, config bmcv1.BootDeviceConfig, read func() (override, error),
) (held override, err error) {
	done, err := b.readBack(ctx, b.patience.override, func() (done bool, err error) {
		held, err = read()
		return err == nil && held.satisfies(config), err
	})
	if err == nil && !done {
		wanted := override{config.Device, config.Persistent}
		err = b.fail(RequestIgnored, fmt.Sprintf("accepted the boot override %s, but holds %s", wanted, held), overrideFix)
	}
	return held, err
}
