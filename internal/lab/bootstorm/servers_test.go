//go:build e2e

package bootstorm

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/ingot/ingot/internal/lab/netnstest"
)

const (
	ingotPath  = "../../../bin/ingot"
	loaderName = "ipxe.efi"
	// startLimit leaves time to store every row on a slow disk.
	startLimit = 15 * time.Minute
)

func writeFile(b *testing.B, name string, content []byte) (path string) {
	path = filepath.Join(b.TempDir(), name)
	if err := os.WriteFile(path, content, 0o644); err != nil {
		b.Fatal(err)
	}
	return path
}

func await(b *testing.B, process *netnstest.Process, what string, every time.Duration, done func() bool) {
	for begun := time.Now(); !done(); time.Sleep(every) {
		if !process.Running() || time.Since(begun) > startLimit {
			b.Fatalf("ingot serve did not %s", what)
		}
	}
}

// ingot is a state folder with its files, and the `ingot serve` that last ran on it.
type ingot struct {
	*netnstest.Process
	b                        *testing.B
	rack                     *rack
	rows                     int
	csv, stateDir, loaderDir string
}

func newIngot(b *testing.B, rows int, loader []byte) *ingot {
	csv := []byte("hostname,mac,ip_address,netmask,gateway,nameservers,labels,disk\n")
	for i := range rows {
		csv = fmt.Appendf(csv, "node-%d,%s,%s,255.255.0.0,%s,%[4]s,type=worker,/dev/sda\n", i, macOf(i), addressOf(i), relayAddress)
	}
	return &ingot{
		b: b, rack: newRack(b), rows: rows, csv: writeFile(b, "hardware.csv", csv),
		stateDir: b.TempDir(), loaderDir: filepath.Dir(writeFile(b, loaderName, loader)),
	}
}

// start returns the time until /readyz answered 200.
func (s *ingot) start() time.Duration {
	client := http.Client{Timeout: time.Minute, Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(_ context.Context, network, address string) (conn net.Conn, err error) {
			s.rack.machines.Do(func() { conn, err = net.Dial(network, address) })
			return conn, err
		},
	}}
	begun := time.Now()
	s.Process = s.rack.host.Start(ingotPath, "serve",
		"--hardware-csv", s.csv, "--state-dir", s.stateDir, "--interface", "lan", "--ipxe-dir", s.loaderDir)
	await(s.b, s.Process, "become ready", 10*time.Millisecond, func() bool {
		response, err := client.Get("http://" + serverAddress + ":7171/readyz")
		if err != nil {
			return false
		}
		defer response.Body.Close()
		return response.StatusCode == http.StatusOK
	})
	return time.Since(begun)
}

// awaitStored waits for the work that Ingot does after it is ready: storing the rows.
func (s *ingot) awaitStored() {
	await(s.b, s.Process, "store every row", 2*time.Second, func() bool {
		var page struct {
			Items    []struct{}
			Metadata struct{ RemainingItemCount int }
		}
		output := s.rack.host.Run("kubectl", "--kubeconfig", filepath.Join(s.stateDir, "kubeconfig"),
			"get", "--raw", "/apis/tinkerbell.org/v1alpha1/hardware?limit=1")
		if err := json.Unmarshal([]byte(output), &page); err != nil {
			s.b.Fatalf("%v in %s", err, output)
		}
		return len(page.Items)+page.Metadata.RemainingItemCount == s.rows
	})
}

// peakMegabytes is the most memory that the process has had resident.
func (s *ingot) peakMegabytes() float64 {
	process, err := procfs.NewProc(s.PID())
	if err != nil {
		s.b.Fatal(err)
	}
	status, err := process.NewStatus()
	if err != nil {
		s.b.Fatal(err)
	}
	return float64(status.VmHWM) / 1e6
}

// startDnsmasq gives dnsmasq its fastest settings: no log, no ping and no lease file.
func startDnsmasq(b *testing.B, r *rack, rows int, loader []byte) *netnstest.Process {
	var hosts strings.Builder
	for i := range rows {
		fmt.Fprintf(&hosts, "%s,%s,node-%d\n", macOf(i), addressOf(i), i)
	}
	hostsFile := writeFile(b, "hosts", []byte(hosts.String()))
	process := r.host.Start("dnsmasq",
		"--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--no-hosts", "--port=0", "--log-facility=-",
		"--quiet-dhcp", "--quiet-tftp", "--no-ping", "--leasefile-ro", "--interface=lan",
		"--dhcp-range=10.1.0.0,static,255.255.0.0", "--dhcp-hostsfile="+hostsFile, fmt.Sprint("--dhcp-lease-max=", rows),
		"--dhcp-boot="+loaderName, "--enable-tftp", fmt.Sprint("--tftp-max=", rows), "--tftp-root="+filepath.Dir(writeFile(b, loaderName, loader)))
	process.Await("read " + hostsFile)
	return process
}
