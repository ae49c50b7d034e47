package bmc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/stmcginnis/gofish"
	"github.com/stmcginnis/gofish/common"
	"github.com/stmcginnis/gofish/redfish"

	bmcv1 "github.com/ingot/ingot/api/bmc/v1alpha1"
)

var redfishDevices = map[bmcv1.BootDevice]redfish.BootSourceOverrideTarget{
	bmcv1.PXE:   redfish.PxeBootSourceOverrideTarget,
	bmcv1.Disk:  redfish.HddBootSourceOverrideTarget,
	bmcv1.BIOS:  redfish.BiosSetupBootSourceOverrideTarget,
	bmcv1.CDROM: redfish.CdBootSourceOverrideTarget,
}

// redfishResets lists the ways to do each action, the best first.
var redfishResets = map[bmcv1.PowerAction][]redfish.ResetType{
	bmcv1.PowerOn:      {redfish.OnResetType, redfish.ForceOnResetType},
	bmcv1.PowerHardOff: {redfish.ForceOffResetType},
	bmcv1.PowerSoftOff: {redfish.GracefulShutdownResetType, redfish.PushPowerButtonResetType},
	bmcv1.PowerReset:   {redfish.ForceRestartResetType, redfish.PowerCycleResetType},
}

// redfishSession ignores its methods' contexts: gofish keeps the one that it was opened with.
type redfishSession struct {
	bmc      BMC
	way      string
	endpoint string
	api      *gofish.APIClient
	// system is as it was last read.
	system *redfish.ComputerSystem
}

func (b BMC) openRedfish(ctx context.Context) (session, error) {
	scheme, port, _ := b.redfishPort()
	endpoint := &url.URL{Scheme: scheme, Host: net.JoinHostPort(b.Host(), strconv.Itoa(port))}
	s := &redfishSession{bmc: b, way: fmt.Sprintf("Redfish on TCP %d", port), endpoint: endpoint.String()}
	config := gofish.ClientConfig{Endpoint: s.endpoint, HTTPClient: b.httpClient(endpoint)}
	// The service root needs no login, so whatever else listens here never gets the password.
	root, err := gofish.ConnectContext(ctx, config)
	if errors.As(err, new(*url.Error)) {
		return nil, s.explain(err)
	}
	if err != nil || root.Service.RedfishVersion == "" && root.Service.ODataID == "" {
		return nil, b.unreachable(s.way, "a web server without Redfish answers")
	}
	config.Username, config.Password, config.BasicAuth = b.username, b.password.Reveal(), b.options().Redfish.UseBasicAuth
	if s.api, err = gofish.ConnectContext(ctx, config); lacksSessions(err) {
		config.BasicAuth = true
		s.api, err = gofish.ConnectContext(ctx, config)
	}
	// HPE's iLO answers a wrong login with 400.
	if status := statusOf(err); status == http.StatusForbidden || status == http.StatusBadRequest && strings.Contains(err.Error(), "Unauthorized") {
		return nil, b.loginRefused(s.way)
	}
	if err != nil {
		return nil, s.explain(err)
	}
	if err := s.findSystem(); err != nil {
		b.logOut(ctx, s)
		return nil, err
	}
	return s, nil
}

func statusOf(err error) int {
	if answer, ok := errors.AsType[*common.Error](err); ok {
		return answer.HTTPReturnedStatusCode
	}
	return 0
}

// lacksSessions reports whether a login failed before the password was judged.
func lacksSessions(err error) bool {
	// The status is 0 if the service root names no place for sessions.
	return err != nil && !errors.As(err, new(*url.Error)) &&
		slices.Contains([]int{0, http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented}, statusOf(err))
}

// findSystem never guesses: the others may be machines that nobody listed.
func (s *redfishSession) findSystem() error {
	systems, err := s.api.Service.Systems()
	if err != nil {
		return s.explain(err)
	}
	wanted := s.bmc.options().Redfish.SystemName
	var ids []string
	var matches []*redfish.ComputerSystem
	for _, system := range systems {
		ids = append(ids, system.ID)
		if wanted == "" || wanted == system.Name || wanted == system.ID {
			matches = append(matches, system)
		}
	}
	if len(matches) != 1 {
		slices.Sort(ids)
		return s.bmc.fail(Unsupported, fmt.Sprintf("has the systems [%s], and not exactly one of them is meant", s.bmc.quote(strings.Join(ids, ", "))),
			"give the address of the machine's own BMC, or name its system in providerOptions.redfish.systemName of the Machine")
	}
	s.system = matches[0]
	return nil
}

func (s *redfishSession) refresh() error {
	system, err := redfish.GetComputerSystem(s.api, s.system.ODataID)
	if err == nil {
		s.system = system
	}
	return s.explain(err)
}

func (s *redfishSession) power(context.Context) (bmcv1.PowerState, error) {
	switch err := s.refresh(); {
	case err != nil:
		return bmcv1.Unknown, err
	case s.system.PowerState == redfish.OnPowerState:
		return bmcv1.On, nil
	case s.system.PowerState == redfish.OffPowerState:
		return bmcv1.Off, nil
	}
	return bmcv1.Unknown, nil
}

func (s *redfishSession) requestPower(_ context.Context, action bmcv1.PowerAction) error {
	ways := redfishResets[action]
	i := slices.IndexFunc(ways, func(way redfish.ResetType) bool { return slices.Contains(s.system.SupportedResetTypes, way) })
	// The system's ETag is not the action's.
	s.system.DisableEtagMatch(true)
	return s.explain(s.system.Reset(ways[max(i, 0)]))
}

func (s *redfishSession) override(context.Context) (override, error) {
	err := s.refresh()
	boot := s.system.Boot
	if err != nil || boot.BootSourceOverrideEnabled == redfish.DisabledBootSourceOverrideEnabled ||
		boot.BootSourceOverrideTarget == redfish.NoneBootSourceOverrideTarget {
		return override{}, err
	}
	held := override{
		device:     bmcv1.BootDevice(s.bmc.quote(string(boot.BootSourceOverrideTarget))),
		persistent: boot.BootSourceOverrideEnabled == redfish.ContinuousBootSourceOverrideEnabled,
	}
	for device, target := range redfishDevices {
		if target == boot.BootSourceOverrideTarget {
			held.device = device
		}
	}
	return held, nil
}

func (s *redfishSession) requestOverride(_ context.Context, wanted bmcv1.BootDeviceConfig, withMode bool) error {
	boot := redfish.Boot{BootSourceOverrideTarget: redfishDevices[wanted.Device], BootSourceOverrideEnabled: redfish.OnceBootSourceOverrideEnabled}
	if boot.BootSourceOverrideTarget == "" {
		return s.bmc.fail(Unsupported, fmt.Sprintf("cannot be given the boot device %s by Redfish", wanted.Device), "use IPMI, or another device")
	}
	if wanted.Persistent {
		boot.BootSourceOverrideEnabled = redfish.ContinuousBootSourceOverrideEnabled
	}
	if withMode {
		boot.BootSourceOverrideMode = redfish.LegacyBootSourceOverrideMode
		if wanted.EFIBoot {
			boot.BootSourceOverrideMode = redfish.UEFIBootSourceOverrideMode
		}
	}
	err := s.system.SetBoot(boot)
	// Some BMCs demand their ETag, and others never accept it.
	if statusOf(err) == http.StatusPreconditionFailed {
		s.system.DisableEtagMatch(true)
		err = s.system.SetBoot(boot)
	}
	return s.explain(err)
}

// close stands in for gofish's Logout, which fails once the session's context has ended.
func (s *redfishSession) close(ctx context.Context) {
	login, err := s.api.GetSession()
	if err != nil {
		return
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodDelete, s.endpoint+login.ID, nil)
	if err != nil {
		return
	}
	request.Header.Set("X-Auth-Token", login.Token)
	if response, err := s.api.HTTPClient.Do(request); err == nil {
		_ = response.Body.Close()
	}
}

func (s *redfishSession) explain(err error) error {
	if err == nil {
		return nil
	}
	if several, ok := errors.AsType[*common.CollectionError](err); ok {
		for _, err := range several.Failures {
			return s.explain(err)
		}
	}
	if fault := s.bmc.certificateFault(err); fault != nil {
		return fault
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return s.bmc.unanswered(s.way, failed)
	}
	answer, ok := errors.AsType[*common.Error](err)
	switch {
	case !ok:
		return s.bmc.requestRefused(s.way, err.Error())
	case answer.HTTPReturnedStatusCode == http.StatusUnauthorized:
		return s.bmc.loginRefused(s.way)
	case answer.HTTPReturnedStatusCode == http.StatusServiceUnavailable:
		return s.bmc.slow(s.way)
	}
	// An answer that is not Redfish's may hold the request in an encoding that quote cannot see through.
	words := http.StatusText(answer.HTTPReturnedStatusCode)
	if len(answer.ExtendedInfos) > 0 {
		words = cmp.Or(answer.ExtendedInfos[0].Message, answer.ExtendedInfos[0].MessageID, words)
	} else if answer.Code != "" {
		words = cmp.Or(answer.Message, answer.Code)
	}
	return s.bmc.requestRefused(s.way, fmt.Sprintf("HTTP %d: %s", answer.HTTPReturnedStatusCode, words))
}
