package app

import (
	"context"
	"errors"
	"net"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/app/stack"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/machine/bmc"
	"github.com/ingot/ingot/internal/store/inventory"
	"github.com/ingot/ingot/internal/store/state"
)

func lacksMAC(row hardware.Machine) bool { return row.MAC == nil }

// ReadRows is hardware.ReadFile for a command that needs every MAC. It asks the BMCs of the rows that have none.
// at is the state that may know them already, or zero.
func ReadRows(ctx context.Context, at state.Location, path string) ([]hardware.Machine, finding.List) {
	rows, findings := hardware.ReadFile(path)
	if findings.HasErrors() {
		return rows, findings
	}
	return rows, append(findings, findPorts(ctx, at, rows)...)
}

func findPorts(ctx context.Context, at state.Location, rows []hardware.Machine) finding.List {
	if !slices.ContainsFunc(rows, lacksMAC) {
		return nil
	}
	if !at.Exists() {
		return bmc.FindPorts(ctx, rows, func(string) []net.HardwareAddr { return nil })
	}
	store, release, err := at.Open(ctx)
	if err != nil {
		return cannotAsk(rows, err)
	}
	findings := FindPortsIn(ctx, store, rows)
	return append(findings, cannotAsk(rows, release())...)
}

// FindPortsIn gives the rows that have no MAC the ports of their stored Hardware, or else those that their BMCs tell.
func FindPortsIn(ctx context.Context, store client.Client, rows []hardware.Machine) finding.List {
	if !slices.ContainsFunc(rows, lacksMAC) {
		return nil
	}
	var stored tinkv1.HardwareList
	// The store may have a pin that the file lacks, and without which a stranger could get the password.
	if err := errors.Join(bmc.SharePins(ctx, store, rows), store.List(ctx, &stored, client.InNamespace(stack.Namespace))); err != nil {
		return cannotAsk(rows, err)
	}
	ports := map[string][]net.HardwareAddr{}
	for i := range stored.Items {
		if machine, isUsable := inventory.MachineOf(&stored.Items[i]); isUsable {
			ports[machine.Hostname] = machine.NIC().Ports()
		}
	}
	return bmc.FindPorts(ctx, rows, func(name string) []net.HardwareAddr { return ports[name] })
}

func cannotAsk(rows []hardware.Machine, err error) finding.List {
	if err == nil {
		return nil
	}
	hasBMC := func(row hardware.Machine) bool { return row.BMC != nil }
	place := finding.Place{File: rows[slices.IndexFunc(rows, hasBMC)].BMC.File, Field: "mac"}
	return finding.List{place.Error("cannot be looked up: "+err.Error(), "")}
}
