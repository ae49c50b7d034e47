package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"net/rpc"
	"os"
	"sync"
	"syscall"
	"time"
)

const (
	// commandGrace is how long programs in the lab get to end by themselves.
	commandGrace   = 10 * time.Second
	connectTimeout = 3 * time.Second
	pollInterval   = 50 * time.Millisecond
)

// supervisor answers Lab's calls. Its exported methods have net/rpc's shape.
type supervisor struct {
	dir   folder
	admin namespace

	mu       sync.Mutex
	wiring   *network
	machines map[string]*vm
	forwards map[netip.AddrPort]netip.AddrPort
}

// Supervise holds the network and machines of the lab in dir until ctx ends.
// It must be all that its process does, since only exiting frees them. It
// makes every namespace that it configures, and itself stays on the host's
// network, where it only listens on loopback for forwards.
func Supervise(ctx context.Context, dir string) error {
	f, err := newFolder(dir)
	if err != nil {
		return err
	}
	m, err := f.read()
	if err != nil {
		return err
	}
	if err := f.lock(); err != nil {
		return err
	}
	s := &supervisor{dir: f, machines: map[string]*vm{}, forwards: map[netip.AddrPort]netip.AddrPort{}}
	if s.wiring, err = newNetwork(m.Spec); err != nil {
		return err
	}
	defer s.endProcesses()
	s.admin = s.wiring.hosts[admin]
	if err := s.Reload(struct{}{}, nil); err != nil {
		return err
	}
	server := rpc.NewServer()
	if err := server.RegisterName(serviceName, s); err != nil {
		return err
	}
	listener, err := f.listen()
	if err != nil {
		return err
	}
	defer listener.Close()
	go acceptAll(listener, func(conn net.Conn) { server.ServeConn(conn) })

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if m.Spec.Tethered {
		go func() {
			_, _ = io.Copy(io.Discard, os.Stdin)
			cancel()
		}()
	}
	waitWhileReachable(ctx, f)
	return nil
}

// waitWhileReachable also returns if the folder is deleted, since nothing could
// stop the lab after that.
func waitWhileReachable(ctx context.Context, f folder) {
	state, err := os.OpenRoot(f.state())
	for err == nil && sleep(ctx, time.Second) == nil {
		_, err = state.Stat(socketName)
	}
}

// endProcesses ends the machines, and what Command started on the lab's hosts.
func (s *supervisor) endProcesses() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, machine := range s.machines {
		machine.PowerOff()
	}
	signalAll := func(signal syscall.Signal) (count int) {
		for _, host := range s.wiring.hosts {
			for _, process := range host.processes() {
				_ = process.Signal(signal)
				_ = process.Release()
				count++
			}
		}
		return count
	}
	signalAll(syscall.SIGTERM)
	for deadline := time.Now().Add(commandGrace); signalAll(0) > 0 && time.Now().Before(deadline); {
		time.Sleep(pollInterval)
	}
	signalAll(syscall.SIGKILL)
}

// Describe says how to enter the lab.
func (s *supervisor) Describe(_ struct{}, reply *description) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	*reply = description{PID: os.Getpid(), Hosts: maps.Clone(s.wiring.hosts)}
	return nil
}

// Reload makes the machines of the lab's manifest that it does not have yet.
func (s *supervisor) Reload(_ struct{}, _ *struct{}) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	m, err := s.dir.read()
	if err != nil {
		return err
	}
	for _, machine := range m.Spec.Machines {
		if s.machines[machine.Name] != nil {
			continue
		}
		if s.machines[machine.Name], err = newVM(s.dir, machine, s.wiring); err != nil {
			return fmt.Errorf("making the machine %s: %w", machine.Name, err)
		}
	}
	return nil
}

// Power applies a request, and replies whether the machine is on.
func (s *supervisor) Power(request powerRequest, on *bool) error {
	s.mu.Lock()
	machine, ok := s.machines[request.Machine]
	s.mu.Unlock()
	if !ok {
		return fmt.Errorf("the lab has no machine %q", request.Machine)
	}
	switch request.Change {
	case turnOn, turnOnFromNetwork:
		if err := machine.powerOn(request.Change == turnOnFromNetwork); err != nil {
			return fmt.Errorf("powering on %s: %w", machine.Name, err)
		}
	case turnOff:
		machine.PowerOff()
	}
	*on = machine.IsOn()
	return nil
}

// Get replies with the status of url, as seen from the admin host.
func (s *supervisor) Get(url string, status *int) error {
	client := http.Client{
		Timeout:   connectTimeout,
		Transport: &http.Transport{DialContext: s.admin.dial, DisableKeepAlives: true},
	}
	response, err := client.Get(url)
	if err != nil {
		return err
	}
	*status = response.StatusCode
	return response.Body.Close()
}

// Forward replies with the loopback address that leads to target.
func (s *supervisor) Forward(target netip.AddrPort, local *netip.AddrPort) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, ok := s.forwards[target]; !ok {
		listener, err := net.Listen("tcp4", "127.0.0.1:0")
		if err != nil {
			return err
		}
		outside := netip.MustParseAddrPort(listener.Addr().String())
		target = netip.AddrPortFrom(target.Addr(), cmp.Or(target.Port(), outside.Port()))
		s.forwards[target] = outside
		go acceptAll(listener, func(conn net.Conn) { s.forward(conn, target) })
	}
	*local = s.forwards[target]
	return nil
}

func (s *supervisor) forward(outside net.Conn, target netip.AddrPort) {
	defer outside.Close()
	ctx, cancel := context.WithTimeout(context.Background(), connectTimeout)
	defer cancel()
	inside, err := s.admin.dial(ctx, "tcp4", target.String())
	if err != nil {
		return
	}
	defer inside.Close()
	pour := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_ = to.(*net.TCPConn).CloseWrite()
	}
	var directions sync.WaitGroup
	directions.Go(func() { pour(inside, outside) })
	pour(outside, inside)
	directions.Wait()
}

func acceptAll(listener net.Listener, serve func(net.Conn)) {
	for {
		conn, err := listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			// Out of descriptors, for now.
			time.Sleep(pollInterval)
		default:
			go serve(conn)
		}
	}
}
