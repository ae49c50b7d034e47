package stack

import (
	"context"
	"fmt"
	"net"
	"net/netip"

	"go.uber.org/zap"

	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/installer/bootargs"
	"github.com/ingot/ingot/internal/netboot/boots"
	"github.com/ingot/ingot/internal/netboot/enrolment"
	"github.com/ingot/ingot/internal/netboot/metadata"
	"github.com/ingot/ingot/workflows"
)

// AgentPort is the TLS port that agents call. It is Tinkerbell's, which users'
// firewalls may already allow.
const AgentPort = 42113

// ServeMachines opens the ports that machines call, and returns once they are
// served. /readyz answers yes while ready does, and the store takes writes.
func (s *Stack) ServeMachines(ctx context.Context, ready func() bool) error {
	bootDir, err := s.bootDir()
	if err != nil {
		return err
	}
	agentAddress := netip.AddrPortFrom(s.options.Network.Address, AgentPort)
	agents, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(agentAddress))
	if err != nil {
		return fmt.Errorf("opening the port for agents: %w", err)
	}
	s.Go(ctx, func() error { return s.engine.Serve(ctx, agents) })
	if err := s.serveMetadata(ctx, s.cached.(metadata.Cache), metadata.Ports); err != nil {
		return err
	}
	keeper := &enrolment.Keeper{Auto: s.options.Auto, Store: s.Client, Events: s.Tracker, Expects: s.engine.Expects}
	config := boots.Config{
		Network: s.options.Network, Index: s.index, Agent: introduction{s.engine, agentAddress},
		Facts: keeper, ScratchDir: s.options.Host.CacheDir,
		BootDir: bootDir, BuildHookOS: s.hookOSFor, HookImagesURL: s.options.HookImagesURL, IPXEDir: s.options.Host.IPXEDir,
		Images: s.supplyHandler(), Events: s.Tracker, Log: s.Log.Named("boots"),
		Ready: func() bool { return ready() && s.StoreReady(ctx) },
	}
	if s.options.Network.Mode == boots.AutoProxy {
		config.Host = keeper
	}
	services, err := boots.Listen(config)
	if err != nil {
		return err
	}
	s.Go(ctx, func() error { return services.Serve(ctx) })
	s.servesMachines.Store(true)
	return nil
}

// EnsureHookOS readies HookOS for the rows' architectures, and returns a folder that has the loaders.
func EnsureHookOS(ctx context.Context, options Options, log *zap.Logger) (dir string, err error) {
	s := &Stack{options: options, Log: log}
	first, _ := s.options.Host.BootFiles().Plan(listedArchs(s.options.Machines))
	for _, a := range first {
		if dir, err = s.hookOSFor(ctx, a); err != nil {
			return "", err
		}
	}
	return dir, nil
}

func (s *Stack) hookOSFor(ctx context.Context, a arch.Arch) (dir string, err error) {
	say := func(step string) { s.options.Progress.Say("%s", step) }
	return s.options.Host.BootFiles().Ensure(ctx, a, say, s.Log.Named("hookos"))
}

// introduction gives a booting machine what it needs to reach the engine.
type introduction struct {
	*workflows.Engine
	address netip.AddrPort
}

func (i introduction) Address() (netip.AddrPort, bootargs.Fingerprint) {
	return i.address, i.Fingerprint()
}
