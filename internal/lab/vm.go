package lab

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"

	"github.com/ingot/ingot/internal/debian"
)

// vm is the supervisor's side of a Machine.
type vm struct {
	Machine
	dir      folder
	switches namespace
	// Its switch port is a tap or else a relay.
	tap   string
	relay *relay

	mu      sync.Mutex
	process *os.Process
	// exited is closed while the machine is off.
	exited chan struct{}
}

func newVM(dir folder, m Machine, wiring *network) (*vm, error) {
	v := &vm{Machine: m, dir: dir, switches: wiring.switches, exited: make(chan struct{})}
	close(v.exited)
	err := dir.makeDisks(m)
	switch {
	case err != nil:
	case m.VLAN == 0 && canOpen("/dev/net/tun"):
		v.tap, err = wiring.addTap(m.Routed)
	default:
		v.relay, err = wiring.addRelay(m.Routed, m.VLAN)
	}
	return v, err
}

func (v *vm) isOn() bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.running()
}

func (v *vm) running() bool {
	select {
	case <-v.exited:
		return false
	default:
		return true
	}
}

func (v *vm) powerOff() {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.running() {
		_ = v.process.Kill()
		<-v.exited
	}
}

// powerOn returns once QEMU has built the machine, or with QEMU's complaint.
func (v *vm) powerOn() error {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.running() {
		return nil
	}
	if v.Firmware != BIOS {
		if err := writeVariables(v.dir.state(v.Name, variablesFile), v.Machine); err != nil {
			return err
		}
	}
	log, err := os.Create(v.dir.state(v.Name, "qemu.log"))
	if err != nil {
		return err
	}
	defer log.Close()
	program, err := debian.Find(qemuProgram)
	if err != nil {
		return err
	}
	qemu := exec.Command(program, "-qmp", "stdio")
	qemu.Stderr = log
	netdev, unplug := "tap,script=no,downscript=no,ifname="+v.tap, func() {}
	if v.relay != nil {
		var socket *os.File
		if socket, unplug, err = v.relay.connect(); err != nil {
			return fmt.Errorf("connecting its NIC: %w", err)
		}
		defer socket.Close()
		netdev, qemu.ExtraFiles = "socket,fd=3", []*os.File{socket}
	}
	qemu.Args = append(qemu.Args, qemuArgs(v.dir, v.Machine, netdev, KVMWorks())...)

	started, exited := make(chan struct{}), make(chan struct{})
	v.exited = exited
	var failure error
	go func() {
		defer close(exited)
		defer unplug()
		failure = v.switches.do(func() error { return runQEMU(qemu, started) })
	}()
	select {
	case <-started:
		v.process = qemu.Process
		return nil
	case <-exited:
		complaint, _ := os.ReadFile(log.Name())
		return fmt.Errorf("QEMU did not start (%w): %s", failure, strings.TrimSpace(string(complaint)))
	}
}

// runQEMU runs qemu to its end, and closes started when its monitor answers a
// command, which it does only after making every device.
func runQEMU(qemu *exec.Cmd, started chan<- struct{}) error {
	// The signal comes when the calling thread ends, so that thread does the waiting.
	qemu.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	commands, err := qemu.StdinPipe()
	if err != nil {
		return err
	}
	replies, err := qemu.StdoutPipe()
	if err != nil {
		return err
	}
	if err := qemu.Start(); err != nil {
		return err
	}
	// If QEMU is already gone, Wait has the reason.
	_, _ = io.WriteString(commands, `{"execute":"qmp_capabilities"}`+"\n")
	for lines := bufio.NewScanner(replies); lines.Scan(); {
		var reply struct{ Return json.RawMessage }
		if json.Unmarshal(lines.Bytes(), &reply) == nil && reply.Return != nil {
			close(started)
			break
		}
	}
	_, _ = io.Copy(io.Discard, replies)
	return qemu.Wait()
}
