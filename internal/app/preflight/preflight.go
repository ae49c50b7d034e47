// Package preflight checks this host and its network before any machine is
// touched, and chooses where and how the boot services run. It changes nothing.
package preflight

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/app/preflight/firewall"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/netboot/boots"
)

// firewallPatience bounds the listing of a huge rule set.
const firewallPatience = 2500 * time.Millisecond

// Request is what is known before the checks.
type Request struct {
	// Machines may be empty.
	Machines []hardware.Machine
	// Interface, Address and Mode are zero when the choice is Ingot's.
	Interface string
	Address   netip.Addr
	Mode      boots.Mode
	// TCPPorts are needed besides boots.HTTPPort.
	TCPPorts []uint16
	// Endpoint, if valid, must be free. When Resuming, one of OwnMACs may hold it.
	Endpoint   netip.Addr
	EndpointAt finding.Place
	OwnMACs    []net.HardwareAddr
	Resuming   bool
}

// Plan says where and how to serve. It is of use only if no finding is an error.
type Plan struct {
	Network boots.Network
	// Subnet is the one that Network.Address is on.
	Subnet netip.Prefix
	// Why tells the user, in one line, what was chosen and for what reason.
	Why string
}

// Network runs every check of the network that it can, within three seconds.
func Network(ctx context.Context, request Request) (Plan, finding.List) {
	mayProbe, findings := checkPrivileges(request.Mode)
	place, placeFindings := choosePlace(request)
	findings.Add(placeFindings...)
	if place == nil {
		findings.Add(findHolders(request).check(nil, request.Mode, request.Mode)...)
		return Plan{}, findings
	}

	var (
		reading sync.WaitGroup
		held    heldPorts
		rules   firewall.Rules
	)
	reading.Go(func() { held = findHolders(request) })
	reading.Go(func() {
		ctx, cancel := context.WithTimeout(ctx, firewallPatience)
		defer cancel()
		rules = firewall.Read(ctx)
	})
	neighbours, surveyFindings := survey(ctx, request, place, mayProbe)
	reading.Wait()

	mode, why := neighbours.chooseMode(request.Mode)
	findings.Add(held.check(place, request.Mode, mode)...)
	findings.Add(surveyFindings...)
	findings.Add(neighbours.checkServers(mode, held.servesDHCP(place))...)
	findings.Add(neighbours.checkEndpoint(request)...)
	findings.Add(checkFirewall(rules, place, neededPorts(request, mode))...)
	return Plan{
		Network: boots.Network{Interface: place.Name, Address: place.address.Addr(), Mode: mode, OthersNameAFile: neighbours.nameAFile()},
		Subnet:  place.address.Masked(),
		Why:     fmt.Sprintf("serving on %s as %s, %s; DHCP mode %s, %s", place.Name, place.address.Addr(), place.why, mode, why),
	}, findings
}

// Endpoint is the one check that is left when another process serves the machines.
// It is silent where it cannot look.
func Endpoint(ctx context.Context, request Request) finding.List {
	request.Mode = boots.Off
	mayProbe, _ := checkPrivileges(request.Mode)
	place, _ := choosePlace(request)
	if place == nil {
		return nil
	}
	neighbours, findings := survey(ctx, request, place, mayProbe)
	return append(findings, neighbours.checkEndpoint(request)...)
}

// Place is Network for a command that opens no port. It only chooses the interface and the address.
func Place(_ context.Context, request Request) (Plan, finding.List) {
	place, findings := choosePlace(request)
	if place == nil {
		return Plan{}, findings
	}
	return Plan{Network: boots.Network{Interface: place.Name, Address: place.address.Addr()}, Subnet: place.address.Masked()}, findings
}
