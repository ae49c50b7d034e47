// Package app is what the commands do, as clients of the store. They check the files, show the plan, get
// consent, store objects and follow their status. All else is left to the controllers, wherever those run.
package app

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/app/preflight"
	"github.com/ingot/ingot/internal/app/stack"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/machine/bmc"
	"github.com/ingot/ingot/internal/netboot/boots"
	"github.com/ingot/ingot/internal/store/state"
)

// Site is what the command line says about where Ingot runs.
type Site struct {
	// Location is zero for the cluster's own folder.
	state.Location
	// Interface, Address and Mode are zero when the choice is Ingot's.
	Interface string
	Address   netip.Addr
	Mode      boots.Mode
	Host      stack.Host
}

// network takes whether the machines start from an ISO, for which no DHCP is answered unless a flag asks for it.
func (s Site) network(machines []hardware.Machine, fromISO bool) preflight.Request {
	if fromISO && s.Mode == boots.Auto {
		s.Mode = boots.ISO
	}
	return preflight.Request{Machines: machines, Interface: s.Interface, Address: s.Address, Mode: s.Mode, TCPPorts: []uint16{stack.AgentPort}}
}

// check finds what would keep these machines from being switched on and booted.
func (s Site) check(ctx context.Context, network preflight.Request, csvPath string) (plan preflight.Plan, findings finding.List) {
	var (
		checks      sync.WaitGroup
		bmcFindings finding.List
	)
	if err := SharePins(ctx, s.Location, network.Machines); err != nil {
		// The state may have a pin that the file lacks, so no BMC is given its password.
		bmcFindings.Add(finding.Place{File: csvPath, Field: "bmc_ip"}.Warning("the BMCs were not checked: "+err.Error(), ""))
	} else {
		checks.Go(func() { bmcFindings = bmc.Check(ctx, network.Machines, csvPath) })
	}
	if s.Served() {
		var err error
		if plan.Why, err = s.DescribeServer(ctx); err != nil {
			findings.Add(finding.Place{}.Error(err.Error(), ""))
		}
		findings.Add(preflight.Endpoint(ctx, network)...)
	} else {
		plan, findings = preflight.Network(ctx, network)
		findings.Add(s.Host.Check(".", network.Machines...)...)
	}
	checks.Wait()
	if !s.reachesMachines() {
		bmcFindings = bmcFindings.AsWarnings()
	}
	return plan, append(findings, bmcFindings...)
}

// reachesMachines is false through a management cluster, where only the server has to be on the machines' network.
func (s Site) reachesMachines() bool { return !s.Remote() }

// SharePins is bmc.SharePins for a command that asks the BMCs of rows, and has no store open.
// It does nothing if there is no state yet.
func SharePins(ctx context.Context, at state.Location, rows []hardware.Machine) error {
	hasBMC := slices.ContainsFunc(rows, func(row hardware.Machine) bool { return row.BMC != nil })
	if !hasBMC || !at.Exists() {
		return nil
	}
	store, release, err := at.Open(ctx)
	if err == nil {
		err = errors.Join(bmc.SharePins(ctx, store, rows), release())
	}
	if err != nil {
		return fmt.Errorf("looking for the BMCs' certificates in %s: %w", at.Describe(), err)
	}
	return nil
}

// BypassProxy keeps calls to clusters within subnet off the user's HTTP proxy. Cluster
// API's clients take that from the environment alone, which Go reads only once,
// so this must come before the process's first request.
func BypassProxy(subnet netip.Prefix) {
	if subnet.IsValid() {
		hosts := []string{os.Getenv("NO_PROXY"), os.Getenv("no_proxy"), subnet.Masked().String()}
		_ = os.Setenv("NO_PROXY", strings.Trim(strings.Join(hosts, ","), ",")) // It fails only for an invalid name.
	}
}

func bypassProxy(endpoint netip.Addr) { BypassProxy(netip.PrefixFrom(endpoint, endpoint.BitLen())) }
