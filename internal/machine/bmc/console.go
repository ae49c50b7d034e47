package bmc

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/bougou/go-ipmi/pkg/command/transport"
	"github.com/bougou/go-ipmi/pkg/types"
)

// These are IPMI's answers to Activate Payload.
const (
	consoleIsTaken    types.CompletionCode = 0x80
	consoleIsDisabled types.CompletionCode = 0x81
	firstConsole                           = 1
)

// Console is what to join to a machine's serial port.
type Console struct {
	// In ends the connection when it ends.
	In  io.Reader
	Out io.Writer
	// TakesOver ends the session of whoever has the console. A BMC has room for one.
	TakesOver bool
	// Opened, if set, is called once the console is there.
	Opened func()
}

// OpenConsole joins console to the machine's serial port until ctx or its input ends. Only IPMI can do that.
func (b BMC) OpenConsole(ctx context.Context, console Console) error {
	if !b.tries(byIPMI) {
		return b.fail(Unsupported, "is given only for Redfish, and a console needs IPMI", "give its bare address in bmc_ip, or use the BMC's web page")
	}
	if err := b.checkLogin(); err != nil {
		return err
	}
	opened, err := b.open(ctx, byIPMI, b.protocols()[0] == byIPMI)
	if err != nil {
		return err
	}
	s := opened.(*ipmiSession)
	defer b.logOut(ctx, s)
	if err := s.activateConsole(ctx, console.TakesOver); err != nil {
		return err
	}
	if console.Opened != nil {
		console.Opened()
	}
	if err := s.client.SOLStream(ctx, console.In, console.Out, nil); err != nil && ctx.Err() == nil {
		// It may be another's by now, so only the end of the session frees it.
		return b.fail(Slow, fmt.Sprintf("has ended the console (%s)", b.quote(err.Error())), "somebody else may have taken it over; open it again")
	}
	ending, cancel := context.WithTimeout(context.WithoutCancel(ctx), b.patience.connect)
	defer cancel()
	s.deactivateConsole(ending)
	return nil
}

func (s *ipmiSession) activateConsole(ctx context.Context, takesOver bool) error {
	_, err := s.client.ActivatePayload(ctx, &transport.ActivatePayloadRequest{
		PayloadType: types.PayloadTypeSOL, PayloadInstance: firstConsole, EnableEncryption: true, EnableAuthentication: true,
	})
	answer, answered := errors.AsType[*types.ResponseError](err)
	switch {
	case answered && answer.CompletionCode() == consoleIsTaken && takesOver:
		s.deactivateConsole(ctx)
		return s.activateConsole(ctx, false)
	case answered && answer.CompletionCode() == consoleIsTaken:
		return s.bmc.busy(s.way, "somebody else has its console")
	case answered && answer.CompletionCode() == consoleIsDisabled:
		return s.bmc.fail(Unsupported, "has Serial over LAN switched off", "switch that on in the BMC's web page, for this account too")
	}
	return s.explain(err)
}

// deactivateConsole may fail, since the console lapses with its session in the end.
func (s *ipmiSession) deactivateConsole(ctx context.Context) {
	_, _ = s.client.DeactivatePayload(ctx, &transport.DeactivatePayloadRequest{PayloadType: types.PayloadTypeSOL, PayloadInstance: firstConsole})
}
