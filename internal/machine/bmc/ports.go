package bmc

import (
	"context"
	"errors"
	"net"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/base/finding"
)

// FindPorts fills in the MACs of the rows that have only a BMC. stored returns the ports that such a row was given
// before, or nil. Those stay for as long as the BMC lists the first of them, or cannot be asked.
func FindPorts(ctx context.Context, rows []hardware.Machine, stored func(hostname string) []net.HardwareAddr) (findings finding.List) {
	var asks errgroup.Group
	asks.SetLimit(checkers)
	listed, faults := make([][]net.HardwareAddr, len(rows)), make([]error, len(rows))
	for i, row := range rows {
		if row.MAC != nil {
			continue
		}
		asks.Go(func() error {
			b, err := OfRow(row)
			if faults[i] = err; err == nil {
				listed[i], faults[i] = b.once().Ports(ctx)
			}
			return nil
		})
	}
	_ = asks.Wait() // Each has kept its own error.
	for i := range rows {
		row := &rows[i]
		if row.MAC != nil {
			continue
		}
		ports := stored(row.Hostname)
		if faults[i] == nil && (len(ports) == 0 || !slices.ContainsFunc(listed[i], func(port net.HardwareAddr) bool { return slices.Equal(port, ports[0]) })) {
			ports = listed[i]
		}
		if len(ports) > 0 {
			row.MAC, row.OtherPorts = ports[0], ports[1:]
			continue
		}
		at, problem, fix := finding.Place{File: row.BMC.File, Line: row.Line, Field: "mac"}, faults[i].Error(), "fill it in"
		if failure, ok := errors.AsType[*Error](faults[i]); ok {
			problem, fix = "the BMC at "+failure.Host+" "+failure.Problem, failure.Fix
		}
		findings.Add(at.Error("is empty, and "+problem, fix))
	}
	return findings
}
