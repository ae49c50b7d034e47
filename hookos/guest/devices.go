package guest

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"
)

const (
	// settleLimit is longer than the five minutes that a RAID controller's driver
	// gives its firmware to start.
	settleLimit = 6 * time.Minute
	// pollInterval is how often a wait looks again.
	pollInterval = 25 * time.Millisecond
	// promptBus is the silence that shows a bus to be complete when its driver
	// finds the disks while it loads, as those for virtio, NVMe, SATA and RAID do.
	promptBus = 250 * time.Millisecond
)

// silenceAfter returns how long nothing must happen, on a machine with a device
// of subsystem, before no further disk is to be expected.
func silenceAfter(subsystem string) time.Duration {
	switch subsystem {
	case "usb", "mmc_host":
		// Hubs debounce their ports, and usb-storage gives a disk a second to start.
		return 2 * time.Second
	case "sas_host", "fc_host":
		// Expanders and fabrics go on reporting disks after the first scan.
		return 5 * time.Second
	}
	return promptBus
}

// namingStage is how far the disks are in getting their names.
type namingStage int

const (
	namingDue namingStage = iota
	namingBegun
	namingDone
)

type moduleLoader interface {
	Match(modalias string) []string
	Load(ctx context.Context, module string) error
}

// devices gives each device its drivers, and knows when that has come to rest.
type devices struct {
	loader moduleLoader
	log    *zap.Logger
	// nameDisks runs once, when the devices first come to rest.
	nameDisks func() error

	mu sync.Mutex
	// seen holds paths, so that a port that keeps reconnecting counts only once.
	seen             map[string]bool
	started, loading map[string]bool
	lastChange       time.Time
	silence          time.Duration
	naming           namingStage
}

func newDevices(loader moduleLoader, nameDisks func() error, log *zap.Logger) *devices {
	return &devices{
		loader: loader, nameDisks: nameDisks, log: log,
		seen: map[string]bool{}, started: map[string]bool{}, loading: map[string]bool{},
	}
}

func (d *devices) add(added device) {
	d.mu.Lock()
	defer d.mu.Unlock()
	// Naming a disk adds these, and they announce no other.
	named := slices.Contains([]string{"block", "bdi", "scsi_disk"}, added.subsystem) && d.naming != namingDue
	if !d.seen[added.path] && !named {
		d.seen[added.path] = true
		d.lastChange = time.Now()
		d.silence = max(d.silence, silenceAfter(added.subsystem))
	}
	if added.modalias == "" {
		return
	}
	for _, module := range d.loader.Match(added.modalias) {
		if !d.started[module] {
			d.started[module], d.loading[module] = true, true
			// A controller may take minutes to start, and the NIC must not wait for it.
			go d.load(module)
		}
	}
}

// load returns when the driver has probed its devices and ended its first scan
// for disks, since the kernel waits for both. A driver that has to be fetched waits for
// the network without a limit, since its disks must not be overlooked.
func (d *devices) load(module string) {
	if err := d.loader.Load(context.Background(), module); err != nil {
		d.log.Warn("a driver did not load", zap.Error(err))
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.loading, module)
	d.lastChange = time.Now()
}

// unsettled says what is still going on, or returns "" if nothing is.
func (d *devices) unsettled() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.loading) > 0 {
		return "drivers are still starting (" + strings.Join(slices.Sorted(maps.Keys(d.loading)), ", ") + ")"
	}
	if d.naming == namingBegun {
		return "a disk is still starting"
	}
	if time.Since(d.lastChange) < d.silence {
		return "new devices keep appearing"
	}
	if d.naming == namingDue {
		d.naming = namingBegun
		// A failing disk can hold this for minutes, and nothing interrupts it.
		go d.name()
		return "a disk is still starting"
	}
	return ""
}

func (d *devices) name() {
	if err := d.nameDisks(); err != nil {
		d.log.Warn("a disk did not start", zap.Error(err))
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.naming = namingDone
}

// settle fails rather than give up waiting: with a disk still hidden, a name
// such as /dev/sda could seem to be the only choice.
func (d *devices) settle(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, settleLimit)
	defer cancel()
	var reason string
	err := await(ctx,
		func() bool { reason = d.unsettled(); return reason == "" },
		func() { d.log.Info("waiting for disks: " + reason) })
	if err != nil {
		return fmt.Errorf("the machine's disks have not settled: %s; look for a failing disk, cable or controller in the kernel's log: %w",
			reason, err)
	}
	return nil
}

const (
	firstComplaint    = 10 * time.Second
	complaintInterval = time.Minute
)

// await returns when done does or ctx ends, and calls complain now and then if that takes long.
func await(ctx context.Context, done func() bool, complain func()) error {
	complaint := time.NewTimer(firstComplaint)
	defer complaint.Stop()
	for !done() {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-complaint.C:
			complain()
			complaint.Reset(complaintInterval)
		case <-time.After(pollInterval):
		}
	}
	return nil
}
