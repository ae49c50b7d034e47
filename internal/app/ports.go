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
	if findings.HasErrors() || !slices.ContainsFunc(rows, lacksMAC) {
		return rows, findings
	}
	var stored tinkv1.HardwareList
	if at.Exists() {
		store, release, err := at.Open(ctx)
		if err == nil {
			err = errors.Join(store.List(ctx, &stored, client.InNamespace(stack.Namespace)), release())
		}
		if err != nil {
			return rows, append(findings, finding.Place{File: path, Field: "mac"}.Error("cannot be looked up: "+err.Error(), ""))
		}
	}
	byName := map[string]*tinkv1.Hardware{}
	for i := range stored.Items {
		byName[stored.Items[i].Name] = &stored.Items[i]
	}
	return rows, append(findings, findPorts(ctx, at, rows, func(name string) *tinkv1.Hardware { return byName[name] })...)
}

// findPorts takes the stored Hardware from named, which returns nil if there is none.
func findPorts(ctx context.Context, at state.Location, rows []hardware.Machine, named func(string) *tinkv1.Hardware) finding.List {
	i := slices.IndexFunc(rows, lacksMAC)
	if i < 0 {
		return nil
	}
	// The state may have a pin that the file lacks, and without which a stranger could get the password.
	if err := SharePins(ctx, at, rows); err != nil {
		return finding.List{finding.Place{File: rows[i].BMC.File, Field: "mac"}.Error("cannot be asked of the BMCs: "+err.Error(), "")}
	}
	return bmc.FindPorts(ctx, rows, func(name string) []net.HardwareAddr {
		object := named(name)
		if object == nil {
			return nil
		}
		if machine, isUsable := inventory.MachineOf(object); isUsable {
			return machine.NIC().Ports()
		}
		return nil
	})
}
