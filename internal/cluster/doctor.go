// Package cluster is the main job. Check finds every fault in the files, the
// host and the image; Create then takes one machine to a Ready cluster.
package cluster

import (
	"context"
	"errors"
	"net/netip"
	"os"
	"strings"
	"sync"

	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/boots"
	"github.com/ingot/ingot/internal/clusterfile"
	"github.com/ingot/ingot/internal/finding"
	"github.com/ingot/ingot/internal/inputs"
	"github.com/ingot/ingot/internal/layer"
	"github.com/ingot/ingot/internal/preflight"
	"github.com/ingot/ingot/internal/stack"
)

// Request is the command line of `create cluster` or `doctor`.
type Request struct {
	ClusterFile, HardwareFile string
	CNI                       clusterfile.CNI
	// Interface, Address and Mode are zero when the choice is Ingot's.
	Interface string
	Address   netip.Addr
	Mode      boots.Mode
	// ImageVersion is the Kubernetes version of an image that does not tell.
	ImageVersion string
	SkipIPCheck  bool
	Reimage      bool
	Host         stack.Host
}

// Plan is a Request with all that Check has learnt.
type Plan struct {
	Request
	Cluster  *clusterfile.Cluster
	Machines []hardware.Machine
	Network  preflight.Plan
	// manifest is zero for an image that Ingot did not build.
	manifest layer.Manifest
	// imageFault is why the image cannot be used, in a run that may not need it.
	imageFault error
}

// Check changes nothing. The Plan is of use only if no finding is an error.
func Check(ctx context.Context, request Request) (*Plan, finding.List) {
	files, findings := inputs.Load(request.ClusterFile, request.HardwareFile, inputs.Options{CNI: request.CNI, Creating: request.ClusterFile != ""})
	plan := &Plan{Request: request, Cluster: files.Cluster, Machines: files.Machines}
	network := preflight.Request{
		Machines: files.Machines, Interface: request.Interface, Address: request.Address, Mode: request.Mode,
		TCPPorts: []uint16{stack.AgentPort},
	}
	var (
		checks        sync.WaitGroup
		imageFindings finding.List
	)
	if plan.Cluster != nil {
		_, err := os.Stat(plan.StateDir())
		network.Resuming = err == nil
		narrowToControlPlane(&network, files, request.SkipIPCheck)
		bypassProxy(plan.Cluster.ControlPlane.Endpoint)
		checks.Go(func() { plan.manifest, imageFindings = checkImage(ctx, plan.Cluster, request) })
	}
	findings.Add(request.Host.Check(".")...)
	var networkFindings finding.List
	plan.Network, networkFindings = preflight.Network(ctx, network)
	checks.Wait()
	if network.Resuming && imageFindings.HasErrors() {
		// The machine may be installed already. Only the store can tell.
		plan.imageFault = errors.New("the machine is not installed yet, so it needs the image: mend what the warning above says of it, and run the same command again")
		imageFindings = imageFindings.AsWarnings()
	}
	findings.Add(imageFindings...)
	findings.Add(networkFindings...)
	return plan, findings
}

// narrowToControlPlane leaves out rows that this cluster cannot use, which may
// be on other networks.
func narrowToControlPlane(network *preflight.Request, files *inputs.Inputs, skipIPCheck bool) {
	if candidates := files.ControlPlaneCandidates(); len(candidates) > 0 {
		network.Machines = candidates
	}
	if skipIPCheck {
		return
	}
	network.Endpoint, network.EndpointAt = files.Cluster.ControlPlane.Endpoint, files.Cluster.At.Endpoint
	for _, machine := range network.Machines {
		network.OwnMACs = append(network.OwnMACs, machine.MAC)
	}
}

// bypassProxy keeps calls to the new cluster off the user's HTTP proxy. Cluster
// API's clients take that from the environment alone, which Go reads only once,
// so this must come before the process's first request.
func bypassProxy(endpoint netip.Addr) {
	if endpoint.IsValid() {
		hosts := []string{os.Getenv("NO_PROXY"), os.Getenv("no_proxy"), endpoint.String()}
		_ = os.Setenv("NO_PROXY", strings.Trim(strings.Join(hosts, ","), ",")) // It fails only for an invalid name.
	}
}
