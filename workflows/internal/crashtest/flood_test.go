package crashtest

import (
	"context"
	"crypto/rand"
	"io"
	"net"
	"os"
	"path/filepath"
	"testing"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/workflows/internal/protocol"
)

// TestOneHostCannotStopTheOthers floods each port with more than ingot may have files.
func TestOneHostCannotStopTheOthers(t *testing.T) {
	const perFlood = 600
	s := newSite(t, 1)
	s.write("bin/ingot", "#!/bin/sh\nulimit -n 512 && exec '"+s.program+"' \"$@\"\n")
	s.program = filepath.Join(s.dir, "bin/ingot")
	s.must(os.Chmod(s.program, 0o700))
	serve := s.serve("--health-address", adminAddress+":7170").AwaitText(saysReady)
	m := s.machines[0]

	for _, flood := range []struct{ network, port, text string }{
		{"tcp", "7171", "POST /readyz HTTP/1.1\r\nHost: ingot\r\nContent-Length: 9\r\n\r\n"},
		{"tcp", "7171", "GET /hookos/" + m.MAC.String() + "/vmlinuz-x86_64 HTTP/1.1\r\nHost: ingot\r\n\r\n"},
		{"tcp", "42113", ""},
		{"tcp", "50061", ""},
		{"tcp", "7172", ""},
		{"tcp", "7080", ""},
		{"tcp", "7170", ""},
		{"udp", "69", "\x00\x01ipxe.efi\x00octet\x00"},
	} {
		for range perFlood {
			conn, err := net.Dial(flood.network, net.JoinHostPort(adminAddress, flood.port))
			if err != nil {
				t.Fatalf("%v; ingot printed:\n%s", err, serve.Output())
			}
			t.Cleanup(func() { conn.Close() })
			_, _ = io.WriteString(conn, flood.text) // Ingot may have turned it away.
		}
	}

	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	boot, err := m.Netboot(ctx, adminAddress)
	if err != nil {
		t.Fatalf("the netboot: %v; ingot printed:\n%s", err, serve.Output())
	}
	credential := protocol.Credential{Server: boot.Params.Server, Fingerprint: boot.Params.Fingerprint, Token: rand.Text()}
	_, err = credential.Client().Enroll(ctx, boot.Params.MAC, boot.Nonce)
	s.must(err)
	for _, url := range []string{
		bootServer + "/readyz",
		"http://" + adminAddress + ":7170/readyz",
		"http://" + adminAddress + ":50061/2009-04-04/meta-data/hostname",
	} {
		_, err := m.Fetch(ctx, url)
		s.must(err)
	}
	s.must(s.store().List(ctx, &tinkv1.HardwareList{}))
	s.must(serve.Cmd.Process.Signal(os.Interrupt))
	serve.Exit(0)
}
