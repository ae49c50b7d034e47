package bmc

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	ipmi "github.com/bougou/go-ipmi/pkg/client"
	"github.com/bougou/go-ipmi/pkg/command/chassis"
	"github.com/bougou/go-ipmi/pkg/types"

	bmcv1 "github.com/ingot/ingot/api/bmc/v1alpha1"
)

// ipmiSends is how often a packet is sent before its silence counts.
const ipmiSends = 3

var ipmiDevices = map[bmcv1.BootDevice]types.BootDeviceSelector{
	bmcv1.PXE:   types.BootDeviceSelectorForcePXE,
	bmcv1.Disk:  types.BootDeviceSelectorForceHardDrive,
	bmcv1.Safe:  types.BootDeviceSelectorForceHardDriveSafe,
	bmcv1.BIOS:  types.BootDeviceSelectorForceBIOSSetup,
	bmcv1.CDROM: types.BootDeviceSelectorForceCDROM,
}

var ipmiControls = map[bmcv1.PowerAction]chassis.ChassisControl{
	bmcv1.PowerOn:      chassis.ChassisControlPowerUp,
	bmcv1.PowerHardOff: chassis.ChassisControlPowerDown,
	bmcv1.PowerSoftOff: chassis.ChassisControlSoftShutdown,
	bmcv1.PowerReset:   chassis.ChassisControlHardReset,
}

// ipmiNotYet are the answers that put a request off. The last is "not supported in the present state".
var ipmiNotYet = []types.CompletionCode{
	types.CodeNodeBusy, types.CodeCannotProvideResponseBMCInitialize, types.CodeNotSupported,
}

type ipmiSession struct {
	bmc    BMC
	way    string
	client *ipmi.Client
}

// openIPMI offers one cipher suite at a time. Left to itself, the library tries a
// wrong password with each, down to those that encrypt nothing.
func (b BMC) openIPMI(ctx context.Context) (session, error) {
	s := &ipmiSession{bmc: b, way: fmt.Sprintf("IPMI on UDP %d", b.ipmiPort())}
	suites := []types.CipherSuiteID{types.CipherSuiteID17, types.CipherSuiteID3}
	const suiteFix = "enable cipher suite 17 or 3 in the BMC, or give another's number in providerOptions.ipmitool.cipherSuite of the Machine"
	if text := b.options().IPMITool.CipherSuite; text != "" {
		number, err := strconv.ParseUint(text, 10, 6)
		if err != nil {
			return nil, b.fail(Unsupported, fmt.Sprintf("is given %q, which is not a cipher suite", text), suiteFix)
		}
		suites = []types.CipherSuiteID{types.CipherSuiteID(number)}
	}
	for _, suite := range suites {
		// The library tells the step that failed only in words.
		switch err := s.connect(ctx, suite); {
		case err == nil:
			return s, nil
		case strings.Contains(err.Error(), "Open Session failed"):
		case strings.Contains(err.Error(), "UDP read timed out") && strings.Contains(err.Error(), "rakp"):
			return nil, b.slow(s.way)
		case strings.Contains(err.Error(), "rakp"), strings.Contains(err.Error(), "SetSessionPrivilegeLevel"):
			return nil, b.loginRefused(s.way)
		case s.client == nil:
			return nil, b.unreachable(s.way, err.Error())
		default:
			return nil, b.unreachable(s.way, causeOf(err))
		}
	}
	return nil, b.fail(RequestRefused, fmt.Sprintf("opens no session by %s with the cipher suites %d", s.way, suites), suiteFix)
}

func (s *ipmiSession) connect(ctx context.Context, suite types.CipherSuiteID) (err error) {
	b := s.bmc
	// The library adds the port without bracketing an IPv6 address.
	host := strings.TrimSuffix(net.JoinHostPort(b.Host(), ""), ":")
	if s.client, err = ipmi.NewClient(host, b.ipmiPort(), b.username, b.password.Reveal()); err != nil {
		return err
	}
	s.client.WithCipherSuiteID(suite).WithTimeout(b.patience.connect / ipmiSends).WithRetry(ipmiSends - 1).WithUDPProxy(ipmiDialer{})
	if err = s.client.Connect(ctx); err != nil {
		// There is no session to end, only a socket.
		ended, end := context.WithCancel(ctx)
		end()
		s.close(ended)
	}
	return err
}

func (s *ipmiSession) power(ctx context.Context) (bmcv1.PowerState, error) {
	switch status, err := s.client.GetChassisStatus(ctx); {
	case err != nil:
		return bmcv1.Unknown, s.explain(err)
	case status.PowerIsOn:
		return bmcv1.On, nil
	}
	return bmcv1.Off, nil
}

func (s *ipmiSession) requestPower(ctx context.Context, action bmcv1.PowerAction) error {
	_, err := s.client.ChassisControl(ctx, ipmiControls[action])
	return s.explain(err)
}

func (s *ipmiSession) override(ctx context.Context) (override, error) {
	var flags types.BootOptionParam_BootFlags
	if err := s.client.GetSystemBootOptionsParamFor(ctx, &flags); err != nil || flags.BootDeviceSelector == types.BootDeviceSelectorNoOverride {
		return override{}, s.explain(err)
	}
	held := override{bmcv1.BootDevice(fmt.Sprintf("device %d", flags.BootDeviceSelector)), flags.Persist}
	for device, selector := range ipmiDevices {
		if selector == flags.BootDeviceSelector {
			held.device = device
		}
	}
	return held, nil
}

// setOverride always names the mode. IPMI cannot leave it alone: without the EFI bit, the boot is a legacy one.
func (s *ipmiSession) setOverride(ctx context.Context, config bmcv1.BootDeviceConfig) (override, error) {
	// A BMC drops the override if the machine has not started within 60 seconds. One that
	// cannot be told otherwise still gets the override, since the start usually follows at once.
	keep := &types.BootOptionParam_BMCBootFlagValidBitClear{DontClearOnCommandReceivedTimeout: true}
	if err := s.explain(s.client.SetSystemBootOptionsParamFor(ctx, keep)); err != nil && reasonOf(err) != RequestRefused {
		return override{}, err
	}
	err := s.client.SetBootDevice(ctx, ipmiDevices[config.Device], types.BIOSBootType(config.EFIBoot), config.Persistent)
	if err != nil {
		return override{}, s.explain(err)
	}
	return s.bmc.confirmOverride(ctx, config, func() (override, error) { return s.override(ctx) })
}

func (s *ipmiSession) close(ctx context.Context) { _ = s.client.Close(ctx) }

func (s *ipmiSession) explain(err error) error {
	if err == nil {
		return nil
	}
	answer, answered := errors.AsType[*types.ResponseError](err)
	switch {
	case !answered:
		return s.bmc.slow(s.way)
	case slices.Contains(ipmiNotYet, answer.CompletionCode()):
		return s.bmc.busy(s.way, answer.Error())
	}
	return s.bmc.requestRefused(s.way, answer.Error())
}
