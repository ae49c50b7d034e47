// Package app is the main job. Check finds every fault in the files, the host
// and the images; Create then takes the machines to a Ready cluster. Upgrade and
// Deletion are the rest of its life.
package app

import (
	"context"
	"errors"
	"net/netip"
	"os"
	"strings"
	"sync"

	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/app/preflight"
	"github.com/ingot/ingot/internal/app/stack"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/cluster/addons"
	"github.com/ingot/ingot/internal/cluster/bottlerocket"
	"github.com/ingot/ingot/internal/input"
	"github.com/ingot/ingot/internal/input/clusterfile"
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

// Request is the command line of `create cluster`, `upgrade cluster` or `doctor`.
type Request struct {
	Site
	ClusterFile, HardwareFile string
	CNI                       clusterfile.CNI
	// ImageVersion is the Kubernetes version of an image that does not tell.
	ImageVersion string
	// Layers are the Kubernetes layers for stock images, if Ingot is not to build them.
	Layers       []string
	Bottlerocket clusterfile.BottlerocketImages
	// KubeVIPImage is empty for the default.
	KubeVIPImage string
	SkipIPCheck  bool
	Reimage      Reimage
}

// Plan is a Request with all that Check has learnt.
type Plan struct {
	Request
	Cluster *clusterfile.Cluster
	// Machines are the rows of hardware.csv.
	Machines []hardware.Machine
	Network  preflight.Plan

	files  *input.Inputs
	groups []*group
	addOns addons.Set
	// keepOtherRows is set unless hardware.csv is known to list all of the state's machines.
	keepOtherRows bool
	// imageFault is why an image cannot be used, in a run that may not need it.
	imageFault error
	// seen is empty unless the store was looked into.
	seen *sight
	consent
	// elsewhere is the host of the `ingot serve` that leads in a management cluster, unless that is this host.
	elsewhere string
}

// Check changes nothing. The Plan is of use only if no finding is an error.
func Check(ctx context.Context, request Request) (*Plan, finding.List) {
	plan, findings := loadNew(ctx, request, input.Options{})
	if plan.files == nil {
		return plan, findings
	}
	network := plan.network(plan.files.Usable())
	var (
		checks                       sync.WaitGroup
		imageFindings, addOnFindings finding.List
	)
	if plan.Cluster != nil {
		network.Resuming = plan.hasBegun()
		plan.askAboutEndpoint(&network)
		checks.Go(func() { imageFindings = append(plan.recognizeImages(ctx), plan.checkImages(ctx, plan.groups)...) })
		checks.Go(func() { addOnFindings = plan.fetchAddOns(ctx) })
	}
	var siteFindings finding.List
	plan.Network, siteFindings = plan.check(ctx, network, request.HardwareFile)
	checks.Wait()
	if network.Resuming && imageFindings.HasErrors() {
		// The machine may be installed already. Only the store can tell.
		plan.imageFault = errors.New("the machine is not installed yet, so it needs the image: mend what the warning above says of it, and run the same command again")
		imageFindings = imageFindings.AsWarnings()
	}
	findings.Add(imageFindings...)
	findings.Add(addOnFindings...)
	findings.Add(siteFindings...)
	if plan.Cluster != nil && !findings.HasErrors() {
		findings.Add(plan.planCreation(ctx)...)
	}
	return plan, findings
}

// hasBegun tells whether an earlier run may have left something to resume.
func (p *Plan) hasBegun() bool {
	if p.Remote() {
		return p.seen.exists()
	}
	_, err := os.Stat(p.StateDir)
	return err == nil
}

func (s Site) network(machines []hardware.Machine) preflight.Request {
	return preflight.Request{Machines: machines, Interface: s.Interface, Address: s.Address, Mode: s.Mode, TCPPorts: []uint16{stack.AgentPort}}
}

// check finds what would keep these machines from being switched on and booted.
func (s Site) check(ctx context.Context, network preflight.Request, csvPath string) (plan preflight.Plan, findings finding.List) {
	var (
		checks      sync.WaitGroup
		bmcFindings finding.List
	)
	if err := stack.SharePins(ctx, s.Location, network.Machines); err != nil {
		// The state may have a pin that the file lacks, so no BMC is given its password.
		bmcFindings.Add(finding.Place{File: csvPath, Field: "bmc_ip"}.Warning("the BMCs were not checked: "+err.Error(), ""))
	} else {
		checks.Go(func() { bmcFindings = bmc.Check(ctx, network.Machines, csvPath) })
	}
	switch {
	case s.Remote():
		plan.Why, findings = CheckLeader(ctx, s.Location)
		findings.Add(preflight.Endpoint(ctx, network)...)
		checks.Wait()
		// Only the server has to reach the BMCs.
		bmcFindings = bmcFindings.AsWarnings()
	case s.StateDir != "" && stack.Served(s.StateDir):
		plan.Why, findings = "the `ingot serve` that runs on "+s.StateDir+" answers the machines", preflight.Endpoint(ctx, network)
	default:
		plan, findings = preflight.Network(ctx, network)
		findings.Add(s.Host.Check(".", network.Machines...)...)
	}
	checks.Wait()
	return plan, append(findings, bmcFindings...)
}

// askAboutEndpoint leaves out an endpoint that the user's own balancer holds.
func (p *Plan) askAboutEndpoint(network *preflight.Request) {
	if p.SkipIPCheck || p.Cluster.ControlPlane.SkipLoadBalancer {
		return
	}
	network.Endpoint, network.EndpointAt = p.Cluster.ControlPlane.Endpoint, p.Cluster.At.Endpoint
	candidates := p.files.Candidates(p.groups[0].install())
	if len(candidates) == 0 {
		candidates = p.Machines
	}
	for _, machine := range candidates {
		network.OwnMACs = append(network.OwnMACs, machine.MAC)
	}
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
