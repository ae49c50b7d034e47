// Package stack is the server. It runs everything that provisioning needs in one process: the
// store, Cluster API, our own controllers, and the services that machines call.
package stack

import (
	"context"
	"errors"
	"net"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"sigs.k8s.io/controller-runtime/pkg/client"

	anywherev1 "github.com/ingot/ingot/api/anywhere/v1alpha1"
	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/app/ui"
	"github.com/ingot/ingot/internal/cluster"
	"github.com/ingot/ingot/internal/cluster/provider"
	"github.com/ingot/ingot/internal/image"
	"github.com/ingot/ingot/internal/machine/bmc"
	"github.com/ingot/ingot/internal/machine/phase"
	"github.com/ingot/ingot/internal/machine/timeline"
	"github.com/ingot/ingot/internal/netboot/boots"
	"github.com/ingot/ingot/internal/netboot/enrolment"
	"github.com/ingot/ingot/internal/netboot/hardwarecheck"
	"github.com/ingot/ingot/internal/store/management"
	"github.com/ingot/ingot/internal/store/state"
	"github.com/ingot/ingot/workflows"
)

// Namespace holds the objects that Ingot makes.
const Namespace = anywherev1.SystemNamespace

// silencePatience is how long a start may take before the user is told why.
const silencePatience = 3 * time.Second

// Options configures a Stack.
type Options struct {
	StateDir string
	// Cluster, if set, is the store, and Log takes the log. There is then no StateDir.
	Cluster *management.Cluster
	Log     *zap.Logger
	// AllowedFolders are absolute, and hold the only local files that Cluster's templates may name.
	AllowedFolders []string
	Host           Host
	Network        boots.Network
	// HookImagesURL, if set, is where machines fetch HookOS.
	HookImagesURL string
	// Machines are the rows of hardware.csv.
	Machines []hardware.Machine
	Progress *ui.Progress
	// Roster, if set, is told of all Hardware.
	Roster Roster
	// Events, if set, gets the timeline as Progress does.
	Events timeline.Recorder
	// Auto is for a service.
	Auto enrolment.Auto
	// IsService is set for `ingot serve`. Idle machines may then netboot, and other commands work through it.
	IsService bool
}

// Stack is the running whole. It answers no machine until ServeMachines.
type Stack struct {
	// Client reads from the store itself, never from a cache.
	Client  client.Client
	Images  *image.Cache
	Tracker *timeline.Tracker
	Log     *zap.Logger

	options Options
	cached  client.Reader
	// mgrClient reads from the cache too, but for the Secrets of a cluster that is not Ingot's own.
	mgrClient client.Client
	engine    *workflows.Engine
	index     *boots.Index
	bootDir   func() (string, error)
	// checkStore is nil unless the store runs in this process.
	checkStore func(context.Context) error
	// imageArchs has an offeredImage for the URL of each disk image that was offered.
	imageArchs sync.Map
	// servesMachines is set once their ports are open.
	servesMachines atomic.Bool
	parts          sync.WaitGroup
	stop           context.CancelCauseFunc
}

// Run starts a Stack, runs job on it, and stops it. If a part of the Stack dies,
// job's context ends and Run returns the reason.
func Run(ctx context.Context, options Options, job func(context.Context, *Stack) error) error {
	records, err := openRecords(options)
	if err != nil {
		return err
	}
	defer records.close()
	running, stop := context.WithCancelCause(ctx)
	s := &Stack{
		Images: options.Host.Images(), Tracker: records.tracker, Log: records.log,
		options: options, index: boots.NewIndex(), stop: stop,
	}
	s.bootDir = sync.OnceValues(func() (string, error) { return EnsureHookOS(running, options, s.Log) })

	store, err := s.openBackend(running)
	if err != nil {
		stop(nil)
		return err
	}
	s.checkStore = store.check
	// A job that serves no machine may run where HookOS cannot be built.
	if options.Network.Address.IsValid() {
		s.Go(running, func() error {
			_, err := s.bootDir()
			return err
		})
	}
	if err = s.startControllers(running, store); err == nil {
		err = s.share(func() error { return job(running, s) })
	}
	err = s.finish(running, err)
	s.ejectISOs(ctx)
	return errors.Join(err, store.close())
}

// ejectISOs takes out the virtual CDs that a command's end has left without their server. A service comes back.
func (s *Stack) ejectISOs(ctx context.Context) {
	if s.options.IsService || !s.servesMachines.Load() {
		return
	}
	if err := bmc.EjectAll(context.WithoutCancel(ctx), s.Client); err != nil {
		s.options.Progress.Say("warning: %v", err)
	}
}

// share lets other commands work through a service for as long as job runs.
// They must see the end of that before they lose the store.
func (s *Stack) share(job func() error) error {
	if !s.options.IsService || s.options.Cluster != nil {
		return job()
	}
	lock, err := state.Share(s.options.StateDir)
	if err != nil {
		return err
	}
	defer lock.Close()
	return job()
}

// finish stops the Stack's parts, and returns why the job ended.
func (s *Stack) finish(running context.Context, jobErr error) error {
	if running.Err() != nil && jobErr != nil {
		jobErr = context.Cause(running)
	}
	s.stop(nil)
	s.parts.Wait()
	return jobErr
}

// Go runs a part of the Stack, which must end with ctx. Its failure ends the whole.
func (s *Stack) Go(ctx context.Context, part func() error) {
	s.parts.Go(func() {
		if err := part(); err != nil && ctx.Err() == nil {
			s.stop(err)
		}
	})
}

func (s *Stack) startControllers(ctx context.Context, store backend) error {
	mgr, err := s.newManager(store)
	if err != nil {
		return err
	}
	engine := workflows.Options{Images: s.offerImage, Supplies: s.supplies(), Events: s.Tracker, Log: s.Log.Named("workflows")}
	if address := s.options.Network.Address; address.IsValid() {
		engine.ISOURL = func(mac net.HardwareAddr) string { return boots.ISOURL(address, mac) }
		engine.ServesISO = func(mac net.HardwareAddr) bool { return s.servesMachines.Load() && s.index.MayNetboot(mac) }
	}
	if s.options.Cluster != nil {
		engine.Key = s.options.Cluster.AgentsKey
	} else {
		engine.KeyFile = filepath.Join(s.options.StateDir, "agents.key")
	}
	if s.engine, err = workflows.NewEngine(ctx, mgr, engine); err != nil {
		return err
	}
	s.cached, s.mgrClient = mgr.GetCache(), mgr.GetClient()
	indexed, err := s.followHardware(ctx, mgr.GetCache())
	err = errors.Join(err,
		cluster.Setup(ctx, mgr, cluster.Options{
			Sources: s.sources(), Events: s.Tracker, RenewsCertificates: s.options.IsService, AfterDeletion: store.scrub,
		}),
		phase.Setup(mgr, s.Tracker),
		hardwarecheck.Setup(mgr, s.options.Network.Mode, s.Tracker),
		provider.Setup(mgr, new(net.Dialer).DialContext, s.Tracker),
		bmc.Setup(mgr, s.Tracker, s.secrets()),
	)
	if err != nil {
		return err
	}
	if err := s.startClusterAPI(ctx, store); err != nil {
		return err
	}
	if err := store.migrate(); err != nil {
		return err
	}
	s.Go(ctx, func() error { return mgr.Start(ctx) })
	defer time.AfterFunc(silencePatience, func() { s.options.Progress.Say("reading the stored machines") }).Stop()
	return indexed()
}

// Images returns the cache of packed images.
func (h Host) Images() *image.Cache {
	return image.NewCache(h.CacheDir)
}

// Sources returns where this host gets images, charts and manifests.
func (h Host) Sources() cluster.Sources {
	sources := cluster.Sources{CacheDir: h.CacheDir, Images: h.Images(), Registries: h.Registries}
	if h.Agent != "" {
		sources.NodeProgram = h.nodeProgram
	}
	return sources
}

func (s *Stack) sources() cluster.Sources {
	sources := s.options.Host.Sources()
	sources.Images, sources.CheckPath = s.Images, s.options.checkSource
	return sources
}
