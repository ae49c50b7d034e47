package bmc

import (
	"context"
	"net/http"
	"slices"

	bmcv1 "github.com/ingot/ingot/api/bmc/v1alpha1"
)

// redfishResets lists the ways to do each action, the best first.
var redfishResets = map[bmcv1.PowerAction][]string{
	bmcv1.PowerOn:      {"On", "ForceOn"},
	bmcv1.PowerHardOff: {"ForceOff"},
	bmcv1.PowerSoftOff: {"GracefulShutdown", "PushPowerButton"},
	bmcv1.PowerReset:   {"ForceRestart", "PowerCycle"},
}

// resetAction lists its types itself, or else names a resource that does.
type resetAction struct {
	Target string   `json:"target"`
	Types  []string `json:"ResetType@Redfish.AllowableValues"`
	Info   string   `json:"@Redfish.ActionInfo"`
}

type redfishSession struct {
	*redfishClient
	// system is as it was at the login.
	system system
}

func (b BMC) openRedfish(ctx context.Context) (session, error) {
	c := b.newRedfishClient()
	if err := c.readRoot(ctx); err != nil {
		return nil, err
	}
	if err := c.logIn(ctx); err != nil {
		return nil, err
	}
	found, err := c.findSystem(ctx)
	s := &redfishSession{c, found}
	if err != nil {
		b.logOut(ctx, s)
		return nil, err
	}
	return s, nil
}

func (s *redfishSession) power(ctx context.Context) (bmcv1.PowerState, error) {
	switch now, err := s.readSystem(ctx, s.system.path); {
	case err != nil:
		return bmcv1.Unknown, s.explain(err)
	case now.PowerState == "On":
		return bmcv1.On, nil
	case now.PowerState == "Off":
		return bmcv1.Off, nil
	}
	return bmcv1.Unknown, nil
}

func (s *redfishSession) requestPower(ctx context.Context, action bmcv1.PowerAction) error {
	target := s.system.Actions.Reset.Target
	if target == "" {
		return s.bmc.fail(Unsupported, "cannot switch the system "+s.bmc.quote(s.system.path),
			"give the address of the machine's own BMC or System in bmc_ip")
	}
	ways, offered := redfishResets[action], s.resetTypes(ctx)
	i := slices.IndexFunc(ways, func(way string) bool { return slices.Contains(offered, way) })
	_, _, err := s.send(ctx, http.MethodPost, target, map[string]string{"ResetType": ways[max(i, 0)]}, "")
	failure := s.explain(err)
	if i >= 0 && reasonOf(failure) == RequestRefused && hasStatus(err, http.StatusBadRequest) {
		// The BMC offers this very request, so the fault lies with the moment, whatever its words.
		return s.bmc.busy(s.way, err.Error())
	}
	return failure
}

// resetTypes returns none if the BMC does not tell.
func (s *redfishSession) resetTypes(ctx context.Context) []string {
	reset := s.system.Actions.Reset
	if len(reset.Types) > 0 || reset.Info == "" {
		return reset.Types
	}
	var info struct {
		Parameters []struct {
			Name            string
			AllowableValues []string
		}
	}
	_, _ = s.get(ctx, reset.Info, &info) // The usual type is worth a try even so.
	for _, parameter := range info.Parameters {
		if parameter.Name == "ResetType" {
			return parameter.AllowableValues
		}
	}
	return nil
}
