package main

import (
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"go.uber.org/zap"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/ingot/ingot/deploy"
	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/app/stack"
	"github.com/ingot/ingot/internal/lab/virtual"
	"github.com/ingot/ingot/internal/store/apiserver"
	"github.com/ingot/ingot/internal/store/state"
)

// steeredMachine is a machine that is on, with a BMC on loopback.
type steeredMachine struct {
	t   *testing.T
	url string

	mu          sync.Mutex
	off, deaf   bool
	certificate tls.Certificate
	requests    int
	happened    []string
}

// newSteeredMachine lists the machine as n0 in h.csv, in a new working folder.
func newSteeredMachine(t *testing.T) *steeredMachine {
	m := &steeredMachine{t: t}
	m.renewCertificate()
	controller := virtual.New(m, true, "admin", "secret")
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		m.with(func() { m.requests++ })
		controller.ServeHTTP(w, r)
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.TLS = &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (config *tls.Config, _ error) {
		m.with(func() { config = &tls.Config{Certificates: []tls.Certificate{m.certificate}} })
		return config, nil
	}}
	server.StartTLS()
	t.Cleanup(server.Close)
	m.url = server.URL
	t.Chdir(t.TempDir())
	m.list("n0", "secret")
	return m
}

func (m *steeredMachine) list(name, password string) {
	rows := "hostname,mac,ip_address,netmask,gateway,nameservers,labels,disk,bmc_ip,bmc_username,bmc_password\n" +
		fmt.Sprintf("%s,02:00:5e:10:00:01,192.0.2.11,24,192.0.2.1,192.0.2.1,type=cp,/dev/sda,%s,admin,%s\n", name, m.url, password)
	if err := os.WriteFile("h.csv", []byte(rows), 0o600); err != nil {
		m.t.Fatal(err)
	}
}

// renewCertificate returns the new one's fingerprint.
func (m *steeredMachine) renewCertificate() string {
	text, err := virtual.NewCertificate()
	if err != nil {
		m.t.Fatal(err)
	}
	certificate, err := tls.X509KeyPair(text, text)
	if err != nil {
		m.t.Fatal(err)
	}
	m.with(func() { m.certificate, m.requests = certificate, 0 })
	return fmt.Sprintf("%x", sha256.Sum256(certificate.Certificate[0]))
}

func (m *steeredMachine) with(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
}

func (m *steeredMachine) IsOn() (on bool) {
	m.with(func() { on = !m.off })
	return on
}

func (m *steeredMachine) PowerOn() error {
	m.with(func() { m.off, m.happened = false, append(m.happened, "on") })
	return nil
}

func (m *steeredMachine) PowerOff() {
	m.with(func() { m.off, m.happened = true, append(m.happened, "cut") })
}

func (m *steeredMachine) PressButton() {
	m.with(func() { m.off, m.happened = !m.deaf, append(m.happened, "button") })
}

// run returns all that a command line prints.
func (m *steeredMachine) run(commandLine string, wantStatus int, wanted ...string) string {
	m.t.Helper()
	status, stdout, stderr := ingot(m.t, strings.Fields(commandLine)...)
	if status != wantStatus {
		m.t.Fatalf("%s: got status %d, want %d:\n%s%s", commandLine, status, wantStatus, stdout, stderr)
	}
	for _, want := range wanted {
		if !strings.Contains(stdout+stderr, want) {
			m.t.Errorf("%s: want %q in:\n%s%s", commandLine, want, stdout, stderr)
		}
	}
	return stdout + stderr
}

func (m *steeredMachine) wantHappened(want string) {
	m.t.Helper()
	var got string
	m.with(func() { got, m.happened = strings.Join(m.happened, " "), nil })
	if got != want {
		m.t.Fatalf("the machine got %q, want %q", got, want)
	}
}

func TestPowerIsCutOnlyByForce(t *testing.T) {
	m := newSteeredMachine(t)
	m.run("power cycle n0 -z h.csv", 0, "n0 is on")
	m.wantHappened("button on")
	m.run("power off n0 -z h.csv", 0, "n0 is off")
	m.run("power off n0 -z h.csv", 0, "n0 is off")
	m.run("power cycle n0 -z h.csv", 0, "n0 is on")
	m.wantHappened("button on")

	m.with(func() { m.deaf = true })
	m.run("power off n0 -z h.csv --timeout 100ms", exitFailed, "not cut", "--force")
	m.run("power cycle n0 -z h.csv --timeout 100ms", exitFailed, "not cut", "--force")
	m.wantHappened("button button")
	m.run("power cycle n0 -z h.csv --force", 0, "n0 is on")
	m.run("power off n0 -z h.csv --force", 0, "n0 is off")
	m.wantHappened("cut on cut")
}

func TestABMCWithAnotherCertificateGetsNothingUntilItIsTrusted(t *testing.T) {
	m := newSteeredMachine(t)
	first := m.renewCertificate()
	m.run("power status n0 -z h.csv", 0)

	second := m.renewCertificate()
	m.run("power off n0 -z h.csv", exitFailed, first, second)
	m.list("renamed", "another")
	m.run("power status renamed -z h.csv", exitFailed, first, second)
	m.list("n0", "secret")
	refusal := m.run("power status n0 -z h.csv", exitFailed, first, second)
	m.run("power trust n0 -z h.csv --fingerprint "+first, exitFailed, second)
	m.run("power status n0 -z h.csv", exitFailed)

	command := regexp.MustCompile("`ingot (power trust [^`]*)`").FindStringSubmatch(refusal)
	if command == nil {
		t.Fatalf("the refusal names no command: %s", refusal)
	}
	m.run(command[1], 0, first, second)
	m.with(func() {
		if m.requests != 0 {
			t.Errorf("the BMC got %d requests before its certificate was trusted", m.requests)
		}
	})
	m.run("power status n0 -z h.csv", 0, "n0 is on")
}

// storeRow makes a state folder that holds the row of h.csv, and no pin.
func storeRow(t *testing.T, dir string) {
	crds, crdsErr := deploy.CRDs()
	scheme, schemeErr := state.Scheme()
	server, err := apiserver.Start(t.Context(), apiserver.Options{Dir: dir, CRDs: crds, Log: zap.NewNop()})
	if err := errors.Join(crdsErr, schemeErr, err); err != nil {
		t.Fatal(err)
	}
	store, err := client.New(server.RESTConfig(), client.Options{Scheme: scheme})
	if err != nil {
		t.Fatal(err)
	}
	rows, _ := hardware.ReadFile("h.csv")
	machine, secret := rows[0].BMCObjects()
	for _, object := range []client.Object{rows[0].Hardware(), machine, secret} {
		err = errors.Join(err, store.Create(t.Context(), object))
	}
	if err := errors.Join(err, server.Close(), os.WriteFile(filepath.Join(dir, stack.LogFile), nil, 0o600)); err != nil {
		t.Fatal(err)
	}
}

func TestTheFileAndTheStateAgreeOnACertificate(t *testing.T) {
	m := newSteeredMachine(t)
	storeRow(t, "state")
	first := m.renewCertificate()
	m.run("power status n0", 0)

	second := m.renewCertificate()
	m.run("power status n0 -z h.csv", exitFailed, first, second)
	m.run("power trust n0", 0, first, second)
	m.run("power status n0 -z h.csv", 0)

	m.renewCertificate()
	m.run("power trust n0 -z h.csv", 0, second)
	m.run("power status n0", 0)
}

func TestAStateThatCannotBeReadMayHaveThePin(t *testing.T) {
	m := newSteeredMachine(t)
	storeRow(t, "state")
	m.run("power status n0", 0)
	if err := os.RemoveAll("state/etcd"); err != nil {
		t.Fatal(err)
	}
	m.run("power status n0 -z h.csv", exitFailed, "ingot power trust n0")
	m.run("power trust n0 -z h.csv", 0)
	m.run("power status n0 -z h.csv", 0)
}
