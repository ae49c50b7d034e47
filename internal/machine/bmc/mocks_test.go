package bmc

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/lab/virtual"
	"github.com/ingot/ingot/internal/store/apiserver/apiservertest"
)

const (
	password      = "Tr0ub4dor&3"
	wrongPassword = "not-this-0ne"
)

// shippedPatience is for the tests that have a clock of their own.
var shippedPatience = usualPatience

func TestMain(m *testing.M) {
	usualPatience.override, usualPatience.power, usualPatience.poll = 100*time.Millisecond, 100*time.Millisecond, 20*time.Millisecond
	usualPatience.outage, usualPatience.busy = 2*time.Second, 200*time.Millisecond
	usualPatience.grace, usualPatience.relogin = 3*time.Second, 50*time.Millisecond
	os.Exit(m.Run())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// mock is a machine with a Redfish BMC on loopback.
type mock struct {
	*virtual.BMC
	port   int
	traits []virtual.Trait
	// deaf is set if the OS ignores the power button.
	deaf        atomic.Bool
	certificate atomic.Pointer[tls.Certificate]

	mu sync.Mutex
	on bool
	// happened holds "login", "logout", "button", "off", and "on" with what was booted.
	happened []string
}

// quirk may answer a request in the BMC's place.
type quirk func(w http.ResponseWriter, r *http.Request, body string) (answered bool)

func newMock(t *testing.T, quirks ...quirk) *mock { return newMockWith(t, nil, quirks...) }

func newMockWith(t *testing.T, traits []virtual.Trait, quirks ...quirk) *mock {
	m := &mock{traits: traits}
	m.BMC = virtual.New(m, true, "admin", password, traits...)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		if strings.Contains(r.URL.Path, "Sessions") {
			m.note(map[string]string{http.MethodPost: "login", http.MethodDelete: "logout"}[r.Method])
		}
		if !slices.ContainsFunc(quirks, func(q quirk) bool { return q(w, r, string(body)) }) {
			m.ServeHTTP(w, r)
		}
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	m.renewCertificate(t)
	server.TLS = &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		return m.TLSConfig(*m.certificate.Load()), nil
	}}
	server.StartTLS()
	t.Cleanup(server.Close)
	m.port = server.Listener.Addr().(*net.TCPAddr).Port
	return m
}

// renewCertificate returns the new one's fingerprint.
func (m *mock) renewCertificate(t *testing.T) string {
	text, err := virtual.NewCertificate(m.traits...)
	must(t, err)
	certificate, err := tls.X509KeyPair(text, text)
	must(t, err)
	m.certificate.Store(&certificate)
	return m.fingerprint()
}

func (m *mock) fingerprint() string {
	return fmt.Sprintf("%x", sha256.Sum256(m.certificate.Load().Certificate[0]))
}

// answers is the quirk of a fixed answer to each request whose method, path and body hold text.
func answers(text string, status int, answer string) quirk {
	return func(w http.ResponseWriter, r *http.Request, body string) bool {
		if !strings.Contains(r.Method+" "+r.URL.Path+" "+body, text) {
			return false
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, answer)
		return true
	}
}

func (m *mock) note(what string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.happened = append(m.happened, what)
	if what == "off" || strings.HasPrefix(what, "on") {
		m.on = what != "off"
	}
}

// history returns what happened, as far as it starts with prefix.
func (m *mock) history(prefix string) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return strings.Join(slices.DeleteFunc(slices.Clone(m.happened), func(s string) bool { return !strings.HasPrefix(s, prefix) }), ", ")
}

func (m *mock) IsOn() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.on
}

func (m *mock) PowerOn() error {
	if target, ok := m.TakeOverride(); ok {
		m.note("on " + string(target))
	} else {
		m.note("on")
	}
	return nil
}

func (*mock) Ports() []string {
	return []string{"3c:ec:ef:00:00:0b", "00:00:00:00:00:00", "3c:ec:ef:00:00:0a"}
}

func (*mock) CheckImage(url string) error {
	if !strings.HasSuffix(url, ".iso") {
		return errors.New("there is no such file")
	}
	return nil
}

func (m *mock) PowerOff() { m.note("off") }

func (m *mock) PressButton() {
	if m.note("button"); !m.deaf.Load() {
		m.note("off")
	}
}

// row names a port of its own, so that nothing is tried on a usual one.
func row(t *testing.T, name, scheme string, port int, password string) hardware.Machine {
	return hardware.Machine{
		Hostname: name, MAC: net.HardwareAddr{2, 0, 0, 0, 0, 1}, Disk: "/dev/sda",
		Address: netip.MustParsePrefix("192.0.2.11/24"), Gateway: netip.MustParseAddr("192.0.2.1"),
		BMC: &hardware.BMC{
			Scheme: scheme, Host: "127.0.0.1", Port: port, Username: "admin", Password: hardware.NewPassword(password),
			File: filepath.Join(t.TempDir(), "hardware.csv"),
		},
	}
}

func bmcAt(t *testing.T, scheme string, port int, password string) BMC {
	b, err := OfRow(row(t, "a", scheme, port, password))
	must(t, err)
	return b
}

// deadPort stays ours for TCP and UDP. It refuses the one, and is silent on the other.
func deadPort(t *testing.T) int {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	// The near end of a connection holds a port on which nothing listens.
	held, err := net.Dial("tcp4", listener.Addr().String())
	must(t, err)
	far, err := listener.Accept()
	must(t, err)
	silent, err := net.ListenPacket("udp4", held.LocalAddr().String())
	must(t, err)
	t.Cleanup(func() { _, _, _ = held.Close(), far.Close(), silent.Close() })
	return held.LocalAddr().(*net.TCPAddr).Port
}

// startIPMISim runs OpenIPMI's simulator. It keeps the machine's power and boot in files of dir.
// settings are more lines for its configuration.
func startIPMISim(t *testing.T, settings ...string) (port int, dir string) {
	free, err := net.ListenPacket("udp4", "127.0.0.1:0")
	must(t, err)
	port, dir = free.LocalAddr().(*net.UDPAddr).Port, t.TempDir()
	must(t, free.Close())
	for name, text := range map[string]string{
		"power": "0\n", "boot": "none\n",
		"chassis":  "#!/bin/sh\nif [ $1 = get ]; then echo $2:$(cat $2); else echo $3 >$2; fi\n",
		"commands": "mc_setbmc 0x20\nmc_add 0x20 0 no-device-sdrs 1 1 1 0x9f 0 0\nmc_enable 0x20\n",
		"lan.conf": fmt.Sprintf(`name "test"
set_working_mc 0x20
startlan 1
  addr 127.0.0.1 %d
  priv_limit admin
  allowed_auths_admin md5
  guid 00112233445566778899aabbccddeeff
endlan
chassis_control "./chassis"
user 2 true "admin" "%s" admin 10 md5
%s
`, port, password, strings.Join(settings, "\n")),
	} {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o700))
	}
	simulator := exec.CommandContext(t.Context(), "ipmi_sim", "-n", "-c", "lan.conf", "-f", "commands", "-s", dir)
	simulator.Dir, simulator.Stderr = dir, os.Stderr
	must(t, simulator.Start())
	running, ended := context.WithCancel(context.Background())
	go func() { _ = simulator.Wait(); ended() }()
	t.Cleanup(func() { <-running.Done() })
	apiservertest.Eventually(t, func() error {
		if running.Err() != nil {
			t.Fatal("ipmi_sim has ended")
		}
		sockets, err := os.ReadFile("/proc/net/udp")
		if err == nil && !bytes.Contains(sockets, fmt.Appendf(nil, " 0100007F:%04X 00000000", port)) {
			err = fmt.Errorf("ipmi_sim is not on port %d", port)
		}
		return err
	})
	return port, dir
}
