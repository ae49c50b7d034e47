package discover

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/installer/facts"
	"github.com/ingot/ingot/internal/netboot/boots"
)

var (
	blank  = facts.Disk{StableName: "/dev/disk/by-id/ata-BLANK", Blank: true}
	second = facts.Disk{StableName: "/dev/disk/by-id/ata-SECOND", Blank: true}
	used   = facts.Disk{StableName: "/dev/disk/by-id/ata-USED"}
	stick  = facts.Disk{StableName: "/dev/disk/by-id/usb-STICK", Blank: true, Removable: true}
)

func macOf(number int) net.HardwareAddr { return net.HardwareAddr{2, 0, 0, 0, 0, byte(number)} }

func open(t *testing.T, path string) *Writer {
	t.Helper()
	sheet, findings := hardware.OpenSheet(path)
	if findings != nil {
		t.Fatal(findings)
	}
	router := netip.MustParseAddr("192.0.2.1")
	network := Network{Row: hardware.Machine{Address: netip.MustParsePrefix("192.0.2.0/24"), Gateway: router, Nameservers: []netip.Addr{router}}}
	for host := range byte(20) {
		network.Free = append(network.Free, netip.AddrFrom4([4]byte{192, 0, 2, 11 + host}))
	}
	return NewWriter(sheet, network, io.Discard)
}

// addAll tells the Writer of six machines, of which only the second and the last are surely free to erase.
func addAll(t *testing.T, w *Writer) {
	t.Helper()
	for i, disks := range [][]facts.Disk{{used}, {blank}, {blank, used}, {blank, second}, nil, {stick, second}} {
		found := facts.Facts{
			BlockDevices: disks, Architecture: "x86_64", Product: facts.Product{Name: "A \"B;\tC,\nD,E"},
			NetworkInterfaces: []facts.NIC{{MAC: macOf(i + 1).String()}, {MAC: macOf(i + 101).String()}},
		}
		if _, err := w.add(macOf(i+1), found, hardware.Login{}); err != nil {
			t.Fatal(err)
		}
	}
}

func TestOnlyAMachineThatHasNothingToLoseIsListed(t *testing.T) {
	const header, row = "hostname,mac,ip_address,netmask,gateway,nameservers,labels,disk", "node-2,02:00:00:00:00:ff,192.0.2.12,24,192.0.2.1,192.0.2.1,type=cp,auto"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(header+"\r\n"+row+"\r\n", ",", "\t"))
	added := []string{"node-2 192.0.2.12 cp auto", "node-3 192.0.2.13 worker " + blank.StableName, "node-7 192.0.2.17 worker " + second.StableName}
	for name, c := range map[string]struct {
		before string
		want   []string
	}{
		"no file":             {"", []string{"node-2 192.0.2.12 cp " + blank.StableName, "node-6 192.0.2.16 worker " + second.StableName}},
		"no end of line":      {header + "\n" + row, added},
		"semicolons and CRLF": {strings.ReplaceAll(header+"\r\n"+row+"\r\n", ",", ";"), added},
		"Excel's Unicode":     {utf16, added},
		"notes come first":    {"notes," + header + "\nmine," + row + "\n", added},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "hardware.csv")
			if c.before != "" {
				if err := os.WriteFile(path, []byte(c.before), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			addAll(t, open(t, path))
			once, _ := os.ReadFile(path)
			addAll(t, open(t, path))
			twice, _ := os.ReadFile(path)
			if !bytes.HasPrefix(once, []byte(c.before)) || !bytes.Equal(once, twice) {
				t.Errorf("the file went from %q to %q to %q", c.before, once, twice)
			}
			rows, findings := hardware.ReadFile(path)
			var got []string
			for _, m := range rows {
				got = append(got, fmt.Sprint(m.Hostname, " ", m.Address.Addr(), " ", m.Labels["type"], " ", m.Disk))
			}
			if findings.HasErrors() || !slices.Equal(got, c.want) {
				t.Errorf("got %q and %v, want %q, from:\n%s", got, findings, c.want, once)
			}
		})
	}
}

func TestAMachineIsCaughtOnceAndLentAnAddressOnlyWhereNoneIsGiven(t *testing.T) {
	path := filepath.Join(t.TempDir(), "hardware.csv")
	addAll(t, open(t, path))
	h := &host{Writer: open(t, path), leases: map[string]netip.Addr{}}
	for _, c := range []struct {
		mode      boots.Mode
		mac       int
		hasBooted bool
		want      string
	}{
		{boots.Proxy, 50, false, "invalid Prefix true"},
		{boots.Proxy, 50, true, "invalid Prefix false"},
		// These are the two ports of a machine that the file has only in a comment.
		{boots.Proxy, 1, false, "invalid Prefix false"},
		{boots.Proxy, 101, false, "invalid Prefix false"},
		{boots.Reservation, 50, false, "192.0.2.30/24 true"},
		{boots.Reservation, 51, false, "192.0.2.29/24 true"},
		{boots.Reservation, 50, false, "192.0.2.30/24 true"},
	} {
		h.Services.Network.Mode = c.mode
		network, isWelcome := h.Welcome(macOf(c.mac), c.hasBooted)
		if got := fmt.Sprint(network.Address, isWelcome); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
