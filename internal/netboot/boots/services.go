package boots

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"syscall"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/ingot/ingot/dhcp"
	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/installer/bootargs"
	"github.com/ingot/ingot/internal/machine/timeline"
	"github.com/ingot/ingot/ipxe"
)

const (
	// logLinesPerSecond is the most of one message that is logged.
	logLinesPerSecond = 20
	addressCheckEvery = time.Second
)

// Agent supplies what HookOS's agent needs to call back.
type Agent interface {
	// Address returns where agents enrol, and the key that they pin. Both are zero if none may.
	Address() (netip.AddrPort, bootargs.Fingerprint)
	// IssueNonce returns a new nonce, which voids the machine's last.
	IssueNonce(net.HardwareAddr) string
}

// Config sets the services up.
type Config struct {
	Network Network
	Index   *Index
	Agent   Agent
	// Facts, if set, hears what HookOS has found out about each machine.
	Facts FactsKeeper
	// Host, if set, lets unlisted machines netboot.
	Host Host
	// ScratchDir has room for an ISO of each architecture.
	ScratchDir string
	// BootDir holds the loaders, and HookOS for one architecture or more.
	BootDir string
	// BuildHookOS, if set, returns a folder with HookOS for an architecture that
	// BootDir lacks. It is called once a machine is listed as that, or shows itself to be.
	BuildHookOS func(context.Context, arch.Arch) (dir string, err error)
	// HookImagesURL, if set, is where machines fetch the kernel and initramfs.
	HookImagesURL string
	// IPXEDir, if set, holds loaders that win over those of BootDir.
	IPXEDir string
	// Images, if set, serves /images/, and sees paths without /images.
	Images http.Handler
	// Ready tells /readyz whether Index holds every listed machine.
	Ready  func() bool
	Events timeline.Recorder
	Log    *zap.Logger
}

// Services is DHCP, TFTP and HTTP on their sockets.
type Services struct {
	network        Network
	interfaceIndex int
	index          *Index
	agent          Agent
	hookOS         *hookOS
	hookImagesURL  string
	ipxeDir        string
	facts          FactsKeeper
	visitors       visitors
	isos           isos
	files          *ipxe.Server
	handler        http.Handler

	events                    timeline.Recorder
	log                       *zap.Logger
	metrics                   *metrics
	warningRate, strangerRate *rate.Limiter
	strangers, justLoaded     recentSet
	sightings                 sightings
	leftovers                 leftovers
	neighbourLookup           sync.Mutex

	// dhcp is nil in the modes Off and ISO, and tftp in the second.
	dhcp *dhcp.Listener
	tftp *net.UDPConn
	http []net.Listener
}

// Listen binds every socket, or none.
func Listen(config Config) (*Services, error) {
	s, err := newServices(config)
	if err != nil {
		return nil, err
	}
	if err := s.bind(); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func newServices(config Config) (*Services, error) {
	if config.HookImagesURL != "" {
		if err := ipxe.CheckURL(config.HookImagesURL); err != nil {
			return nil, fmt.Errorf("hookImagesURLPath: %w", err)
		}
	}
	dirs := []string{config.BootDir}
	if config.IPXEDir != "" {
		dirs = slices.Insert(dirs, 0, config.IPXEDir)
	}
	loaders, err := ipxe.ReadLoaders(dirs...)
	if err != nil {
		return nil, err
	}
	s := &Services{
		network: config.Network, index: config.Index, agent: config.Agent,
		hookOS: newHookOS(config), hookImagesURL: config.HookImagesURL, ipxeDir: config.IPXEDir,
		facts: config.Facts, visitors: visitors{host: config.Host}, isos: isos{scratchDir: config.ScratchDir},
		events: config.Events,
		log: cmp.Or(config.Log, zap.NewNop()).WithOptions(zap.WrapCore(func(core zapcore.Core) zapcore.Core {
			return zapcore.NewSamplerWithOptions(core, time.Second, logLinesPerSecond, 0)
		})),
		metrics:      newMetrics(config.Index),
		warningRate:  rate.NewLimiter(warningsPerSecond, warningBurst),
		strangerRate: rate.NewLimiter(strangersPerSecond, strangerBurst),
		strangers:    recentSet{memory: strangerPause},
		justLoaded:   recentSet{memory: loaderStartTime},
	}
	s.visitors.tellOfLimit = sync.OnceFunc(func() {
		s.events.Record(timeline.Event{Detail: fmt.Sprintf("warning: %d unlisted ports have asked to netboot, so no other gets an answer until Ingot is started again", maxVisitors)})
	})
	s.files = &ipxe.Server{Address: netip.AddrPortFrom(config.Network.Address, HTTPPort), Loaders: loaders, Booter: booter{s}}
	s.files.OpenFirst = s.openSigned
	s.handler = s.routes(config)
	return s, nil
}

func (s *Services) bind() error {
	link, err := net.InterfaceByName(s.network.Interface)
	if err != nil {
		return fmt.Errorf("interface %q: %w", s.network.Interface, err)
	}
	s.interfaceIndex = link.Index
	if err := s.checkAddress(); err != nil {
		return err
	}
	listener, err := net.Listen("tcp4", s.files.Address.String())
	if err != nil {
		return fmt.Errorf("serve boot files: %w", err)
	}
	s.http = append(s.http, listener)
	// Health checks look on loopback. Another Ingot on this host may have it.
	if listener, err = net.Listen("tcp4", fmt.Sprintf("127.0.0.1:%d", HTTPPort)); err == nil {
		s.http = append(s.http, listener)
	}
	if s.network.Mode == ISO {
		return nil
	}
	if s.tftp, err = listenTFTP(s.network.Address); err != nil {
		return fmt.Errorf("serve TFTP: %w", err)
	}
	switch s.network.Mode {
	case Reservation:
		s.dhcp, err = dhcp.Listen(s.network.Interface, s.network.Address)
	case Proxy, AutoProxy:
		s.dhcp, err = dhcp.ListenProxy(s.network.Interface, s.network.Address)
	case Auto:
		err = errors.New("no DHCP mode has been chosen")
	}
	return err
}

// Close frees the sockets of Services that will not be served.
func (s *Services) Close() {
	for _, listener := range s.http {
		listener.Close()
	}
	if s.tftp != nil {
		s.tftp.Close()
	}
	if s.dhcp != nil {
		s.dhcp.Close()
	}
}

// Serve runs the services, and then frees their sockets. It returns nil when
// ctx ends, or the reason why one of them can serve no longer.
func (s *Services) Serve(ctx context.Context) error {
	defer s.isos.close()
	group, ctx := errgroup.WithContext(ctx)
	if s.dhcp != nil {
		server := &dhcp.Server{Lookup: s.answer, Observe: s.observeDHCP}
		group.Go(func() error { return server.Serve(ctx, s.dhcp) })
	}
	if s.tftp != nil {
		group.Go(func() error { return s.serveTFTP(ctx) })
	}
	for _, listener := range s.http {
		group.Go(func() error { return s.serveHTTP(ctx, listener) })
	}
	group.Go(func() error { return s.watchAddress(ctx) })
	var listed <-chan arch.Arch
	if s.hookImagesURL == "" {
		listed = s.index.newArchs
	}
	group.Go(func() error { return s.hookOS.follow(ctx, listed) })
	return group.Wait()
}

// watchAddress ends the services once they are cut off. Their sockets would
// report no error, and only hear nothing more.
func (s *Services) watchAddress(ctx context.Context) error {
	ticker := time.NewTicker(addressCheckEvery)
	defer ticker.Stop()
	// Network managers take an address away for a moment when they renew it.
	const toleratedMisses = 2
	for misses := 0; ; {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
		err := s.checkAddress()
		if errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) {
			// Without a free file, nothing is known of the address.
			continue
		}
		if err == nil {
			misses = 0
		} else if misses++; misses > toleratedMisses {
			return fmt.Errorf("machines can no longer reach the boot services: %w", err)
		}
	}
}

func (s *Services) checkAddress() error {
	addrs, err := (&net.Interface{Index: s.interfaceIndex}).Addrs()
	if err != nil {
		return fmt.Errorf("read the addresses of %s: %w", s.network.Interface, err)
	}
	for _, addr := range addrs {
		if subnet, ok := addr.(*net.IPNet); ok && subnet.IP.Equal(s.network.Address.AsSlice()) {
			return nil
		}
	}
	return fmt.Errorf("interface %s does not have the address %s", s.network.Interface, s.network.Address)
}
