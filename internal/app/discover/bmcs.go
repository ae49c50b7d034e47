package discover

import (
	"context"
	"fmt"
	"net"

	"golang.org/x/sync/errgroup"

	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/installer/facts"
	"github.com/ingot/ingot/internal/machine/bmc"
)

const parallelBMCs = 32

// AskBMCs adds the machine of each BMC, in their order. It switches no machine on or off.
func (w *Writer) AskBMCs(ctx context.Context, logins []hardware.Login) (findings finding.List) {
	controllers := make([]bmc.BMC, len(logins))
	for i, login := range logins {
		row, faults := w.sheet.ReadLogin(login)
		findings.Add(faults...)
		if faults.HasErrors() {
			continue
		}
		var err error
		if controllers[i], err = bmc.OfRow(hardware.Machine{Hostname: "MACHINE", BMC: row}); err != nil {
			findings.Add(finding.Place{Field: "--bmc", Value: login.Address}.Error(err.Error(), ""))
		}
	}
	if findings.HasErrors() {
		return findings
	}
	var asks errgroup.Group
	asks.SetLimit(parallelBMCs)
	found, faults := make([]facts.Facts, len(logins)), make([]error, len(logins))
	for i, controller := range controllers {
		asks.Go(func() error {
			found[i], faults[i] = controller.Facts(ctx)
			return nil
		})
	}
	_ = asks.Wait() // Each has kept its own error.
	for i, login := range logins {
		if faults[i] == nil {
			faults[i] = w.addAsked(found[i], login)
		}
		if faults[i] != nil {
			findings.Add(finding.Place{Field: "--bmc", Value: login.Address}.Error(faults[i].Error(), ""))
		}
	}
	return findings
}

// addAsked leaves the choice among several ports to the machine's boot.
func (w *Writer) addAsked(found facts.Facts, login hardware.Login) error {
	var mac net.HardwareAddr
	if ports := found.MACs(); len(ports) == 1 {
		mac = ports[0]
	}
	name, err := w.add(mac, found, login)
	if name == "" && err == nil {
		fmt.Fprintf(w.out, "The machine of %s is in the file already.\n", login.Address)
	}
	return err
}
