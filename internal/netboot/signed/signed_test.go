package signed

import (
	"net/netip"
	"os/exec"
	"strings"
	"testing"

	"github.com/ingot/ingot/ipxe"
)

const report = "http://192.0.2.1:7171/failed"

func TestGRUBParsesEveryScript(t *testing.T) {
	move := &ipxe.Network{Address: netip.MustParsePrefix("192.0.2.11/24"), Gateway: netip.MustParseAddr("192.0.2.1"), VLAN: 120}
	// Each of these would be a syntax error if it were more than text.
	args := []string{"a='b", `c="d`, "e;fi", "${f", "g}", `h\`}
	script, err := Script(ipxe.Linux{Kernel: "http://192.0.2.1/k?a;fi", Initrds: []string{"http://192.0.2.1/i"}, Args: args, Network: move}, report)
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range [][]byte{script, Refusal("it's; fi"), Handover(netip.MustParseAddrPort("192.0.2.1:7171"), "/hookos/", "boot.cfg")} {
		check := exec.Command("grub-script-check")
		check.Stdin = strings.NewReader(string(text))
		if said, err := check.CombinedOutput(); err != nil {
			t.Errorf("%v: %s in:\n%s", err, said, text)
		}
	}
}

func TestHTTPSIsRefusedWithItsReason(t *testing.T) {
	_, err := Script(ipxe.Linux{Kernel: "https://192.0.2.1/k"}, report)
	if err == nil || !strings.Contains(err.Error(), "GRUB speaks no TLS") {
		t.Errorf("got %v", err)
	}
}
