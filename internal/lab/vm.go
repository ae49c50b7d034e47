package lab

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/ingot/ingot/internal/image/debian"
	"github.com/ingot/ingot/internal/lab/virtual"
)

// vm is the supervisor's side of a Machine.
type vm struct {
	Machine
	dir      folder
	switches namespace
	ports    []port
	// bmc is nil unless the Machine has one.
	bmc *virtual.BMC
	// bmcHost is where that is on the network.
	bmcHost namespace
	// rebooting is set between the two QEMUs of a reboot. A machine with a BMC
	// gets a new QEMU for each boot, since only that can change the boot order.
	rebooting atomic.Bool

	mu      sync.Mutex
	process *os.Process
	monitor io.Writer
	// exited is closed while the machine is off.
	exited chan struct{}
}

func newVM(dir folder, m Machine, wiring *network) (*vm, error) {
	v := &vm{Machine: m, dir: dir, switches: wiring.switches, exited: make(chan struct{})}
	close(v.exited)
	err := dir.makeDisks(m)
	if err == nil {
		v.ports, err = wiring.addPorts(m)
	}
	if err == nil && m.BMC != nil {
		err = wiring.attach(Host{bmcHost(m), m.BMC.Address})
	}
	if err == nil && m.BMC != nil {
		err = v.serveBMC(wiring.hosts[bmcHost(m)])
	}
	return v, err
}

func (v *vm) IsOn() bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.running() || v.rebooting.Load()
}

func (v *vm) running() bool {
	select {
	case <-v.exited:
		return false
	default:
		return true
	}
}

func (v *vm) PowerOff() {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.running() {
		_ = v.process.Kill()
		<-v.exited
	}
	v.rebooting.Store(false)
}

func (v *vm) PressButton() {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.running() {
		_, _ = io.WriteString(v.monitor, `{"execute":"system_powerdown"}`+"\n")
	}
}

func (v *vm) PowerOn() error { return v.powerOn(false) }

func (v *vm) powerOn(fromNetwork bool) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.running() || v.rebooting.Load() {
		return nil
	}
	return v.boot(fromNetwork)
}

func (v *vm) finishReboot() {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.rebooting.Swap(false) {
		if err := v.boot(false); err != nil {
			fmt.Fprintf(os.Stderr, "restarting %s: %v\n", v.Name, err)
		}
	}
}

// boot returns once QEMU has built the machine, or with QEMU's complaint.
func (v *vm) boot(fromNetwork bool) error {
	m := v.Machine
	var medium []string
	if v.bmc != nil {
		target, ok := v.bmc.TakeOverride()
		if ok || fromNetwork {
			m.DiskOnly = target != virtual.Network && !fromNetwork
		}
		// A machine whose CD cannot be read goes on to its disk.
		if ok && target == virtual.CD && !fromNetwork && v.copyMedium(v.bmc.Medium()) == nil {
			medium = mediumArgs(v.dir, m)
		}
	}
	if v.Firmware != BIOS {
		if err := writeVariables(v.dir.state(v.Name, variablesFile), m); err != nil {
			return err
		}
	}
	log, err := os.Create(v.dir.state(v.Name, "qemu.log"))
	if err != nil {
		return err
	}
	defer log.Close()
	program, err := debian.Find(qemuProgram(m).Name)
	if err != nil {
		return err
	}
	qemu := exec.Command(program, "-qmp", "stdio")
	qemu.Stderr = log
	cables, err := plugIn(m, v.ports)
	if err != nil {
		return err
	}
	defer cables.closeSockets()
	qemu.Dir, qemu.ExtraFiles = v.dir.state(), cables.sockets
	qemu.Args = slices.Concat(qemu.Args, qemuArgs(v.dir, m, cables.args, !Emulates(m.Arch)), medium)
	if v.monitor, err = qemu.StdinPipe(); err != nil {
		cables.unplug()
		return err
	}

	started, exited := make(chan struct{}), make(chan struct{})
	v.exited = exited
	monitor := v.monitor
	var failure error
	go func() {
		var reset bool
		failure = v.switches.do(func() (err error) {
			reset, err = runQEMU(qemu, monitor, started)
			return err
		})
		cables.unplug()
		v.rebooting.Store(reset)
		close(exited)
		v.finishReboot()
	}()
	select {
	case <-started:
		v.process = qemu.Process
		v.showCables()
		return nil
	case <-exited:
		complaint, _ := os.ReadFile(log.Name())
		return fmt.Errorf("QEMU did not start (%w): %s", failure, strings.TrimSpace(string(complaint)))
	}
}

// runQEMU runs qemu to its end, and closes started when its monitor answers a
// command, which it does only after making every device. It reports whether
// QEMU ended because the guest restarted.
func runQEMU(qemu *exec.Cmd, commands io.Writer, started chan<- struct{}) (reset bool, err error) {
	// The signal comes when the calling thread ends, so that thread does the waiting.
	qemu.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	replies, err := qemu.StdoutPipe()
	if err != nil {
		return false, err
	}
	if err := qemu.Start(); err != nil {
		return false, err
	}
	// If QEMU is already gone, Wait has the reason.
	_, _ = io.WriteString(commands, `{"execute":"qmp_capabilities"}`+"\n")
	announce := sync.OnceFunc(func() { close(started) })
	for lines := bufio.NewScanner(replies); lines.Scan(); {
		var reply struct {
			Return json.RawMessage
			Event  string
			Data   struct{ Reason string }
		}
		if json.Unmarshal(lines.Bytes(), &reply) == nil && reply.Return != nil {
			announce()
		}
		reset = reset || reply.Event == "SHUTDOWN" && reply.Data.Reason == "guest-reset"
	}
	_, _ = io.Copy(io.Discard, replies)
	return reset, qemu.Wait()
}
