package consenttest

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http/httptest"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ingot/ingot/internal/lab/netnstest"
	"github.com/ingot/ingot/internal/lab/virtual"
	"github.com/ingot/ingot/workflows/internal/sitetest"
)

const (
	bmcUser     = "admin"
	bmcPassword = "a-long-password"
	// netbootPatience is how long firmware asks for a boot file before it goes on to a disk.
	netbootPatience = 5 * time.Second
)

// machine is a server whose boot order is its disks, and then the network.
type machine struct {
	sitetest.NIC
	site       *site
	name       string
	bmc        *virtual.BMC
	bmcAddress netip.Addr

	// These are for its row. A machine that is unmanaged has no BMC there.
	role, listedDisk string
	unmanaged        bool

	// switching is held while the power changes, and mu for the fields below it and for the drives' contents.
	switching sync.Mutex
	mu        sync.Mutex
	// drives are in the kernel's order, so the first is /dev/sda.
	drives []*drive
	// power is nil while the machine is off.
	power *power
	// running is the OS that has booted, if any.
	running *system
	gates   map[string]*gate
}

// power lasts from one switching on to the next switching off.
type power struct {
	cut   context.CancelFunc
	ended chan struct{}
}

// newMachine returns a machine that is off, with one blank drive.
func (s *site) newMachine(i int) *machine {
	m := &machine{
		NIC:  sitetest.NIC{MAC: net.HardwareAddr{2, 0, 0, 0, s.number, byte(i)}, Address: s.address(machineSubnet, 10+i)},
		site: s, name: fmt.Sprint("box", i), bmcAddress: s.address(bmcSubnet, 10+i),
		role: "worker", listedDisk: "/dev/sda", gates: map[string]*gate{},
	}
	if i == 0 {
		m.role = "cp"
	}
	m.addDrive()
	m.bmc = virtual.New(m, true, bmcUser, bmcPassword)
	listener, err := net.Listen("tcp", netip.AddrPortFrom(m.bmcAddress, 443).String())
	s.must(err)
	server := httptest.NewUnstartedServer(m.bmc)
	server.Listener.Close()
	server.Listener, server.Config.ErrorLog = listener, log.New(io.Discard, "", 0)
	server.StartTLS()
	s.Cleanup(func() {
		server.Close()
		m.unplug()
	})
	return m
}

// addDrive adds a blank drive, which takes the name /dev/sda. The serials are NAME-a, NAME-b and so on.
func (m *machine) addDrive() *drive {
	m.mu.Lock()
	defer m.mu.Unlock()
	added := &drive{serial: fmt.Sprintf("%s-%c", m.name, 'a'+len(m.drives))}
	m.drives = slices.Insert(m.drives, 0, added)
	return added
}

func (m *machine) IsOn() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.power != nil
}

func (m *machine) PowerOn() error {
	target, _ := m.bmc.TakeOverride()
	m.switchOn(target == virtual.Network)
	return nil
}

func (m *machine) PowerOff()    { m.switchOffBy(cut) }
func (m *machine) PressButton() { m.switchOffBy(shutDown) }

func (m *machine) switchOffBy(way loss) {
	if m.IsOn() {
		m.site.ledger.record(entry{loss: way, machine: m.name, system: m.system(), node: m.isNodeOf(m.cluster())})
		m.unplug()
	}
}

func (m *machine) switchOn(fromNetwork bool) {
	m.switching.Lock()
	defer m.switching.Unlock()
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.power != nil {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	on := &power{cut: cancel, ended: make(chan struct{})}
	m.power = on
	go func() {
		defer close(on.ended)
		defer cancel()
		m.run(ctx, fromNetwork)
		m.mu.Lock()
		defer m.mu.Unlock()
		m.power = nil
	}()
}

// unplug is the user's own doing, so it is not in the ledger.
func (m *machine) unplug() {
	m.switching.Lock()
	defer m.switching.Unlock()
	m.mu.Lock()
	on := m.power
	m.mu.Unlock()
	if on != nil {
		on.cut()
		<-on.ended
	}
}

func (m *machine) awaitOff() {
	m.site.Helper()
	netnstest.Await(m.site, m.name+" to switch itself off", func() bool { return !m.IsOn() })
}

// restartFromNetwork is a user at the boot menu.
func (m *machine) restartFromNetwork() {
	m.unplug()
	m.switchOn(true)
}

// run is the firmware. It returns when the machine is off.
func (m *machine) run(ctx context.Context, fromNetwork bool) {
	for ; ctx.Err() == nil; fromNetwork = false {
		pause(ctx, m.site.pace.selfTest)
		if os := m.bootable(); os != nil && !fromNetwork {
			m.runSystem(ctx, os)
			return
		}
		if boot, err := m.netboot(ctx); err == nil && m.runAgent(ctx, boot) == powerOff {
			return
		}
	}
}

func (m *machine) netboot(ctx context.Context) (boot sitetest.Boot, err error) {
	asking, cancel := context.WithTimeout(ctx, netbootPatience)
	defer cancel()
	// An answer that is under way may take as long as a busy admin machine needs.
	err = sitetest.Persist(asking, func() (err error) {
		boot, err = m.Netboot(ctx, m.site.adminAddress().String())
		return err
	})
	return boot, err
}

// bootable returns the OS that was installed last, for which the agent made the first boot entry.
func (m *machine) bootable() (newest *system) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, d := range m.drives {
		if d.hasTable && (newest == nil || d.system.written.After(newest.written)) {
			newest = d.system
		}
	}
	return newest
}

// gate stops a machine at one point of its way.
type gate struct {
	hit    atomic.Bool
	opened chan struct{}
}

// The points at which a gate can stand, besides the built-in actions.
const (
	atEnrolment = "enrolment"
	atFirstBoot = "first boot"
)

// holdAt makes the machine wait before a point, at every boot, until the gate is opened.
func (m *machine) holdAt(point string) *gate {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.gates[point] = &gate{opened: make(chan struct{})}
	return m.gates[point]
}

func (g *gate) reached() bool { return g.hit.Load() }
func (g *gate) open()         { close(g.opened) }

// pass fails if the power goes first.
func (m *machine) pass(ctx context.Context, point string) error {
	m.mu.Lock()
	g := m.gates[point]
	m.mu.Unlock()
	if g != nil {
		g.hit.Store(true)
		select {
		case <-g.opened:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}
