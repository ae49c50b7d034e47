package bootargs

import (
	"math/rand/v2"
	"net"
	"net/netip"
	"reflect"
	"strings"
	"testing"

	"github.com/ingot/ingot/internal/base/nic"
)

func TestArgsParseBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	octet := func() byte { return byte(random.UintN(256)) }
	addr := func() netip.Addr { return netip.AddrFrom4([4]byte{octet(), octet(), octet(), octet()}) }
	for range 500 {
		want := Params{
			Server:      netip.AddrPortFrom(addr(), uint16(random.UintN(65536))),
			Fingerprint: Fingerprint{octet(), 31: octet()},
			NIC: nic.NIC{
				MAC:     net.HardwareAddr{2, octet(), octet(), octet(), octet(), octet()},
				Address: netip.PrefixFrom(addr(), random.IntN(33)),
				VLAN:    random.IntN(2) * (1 + random.IntN(nic.MaxVLAN)),
			},
		}
		if random.IntN(4) == 0 {
			want.Address = netip.Prefix{}
		}
		if random.IntN(2) == 0 {
			want.OtherPorts, want.Bond, want.MTU = []net.HardwareAddr{{2, 0, 0, 0, 0, octet()}}, nic.LACP, 9000
		}
		for range random.IntN(3) {
			want.Gateway = addr()
			want.Nameservers = append(want.Nameservers, addr())
		}
		want.Modules = "http://" + addr().String() + "/modules?a=b"
		got, err := Parse("quiet " + ModulesArg(want.Modules) + " " + strings.Join(want.Args(), " ") + " console=tty0\n")
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v, %v; want %+v", got, err, want)
		}
	}
}

func TestParseNamesEveryFault(t *testing.T) {
	_, err := Parse("ingot_server=nowhere ingot_fingerprint=ab vlan_id=4095 ingot_address=192.0.2.4/24")
	for _, want := range []string{"ingot_server=nowhere", "64 hexadecimal", "hw_addr is missing", "vlan_id=4095"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want it to hold %q", err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("ingot_server=192.0.2.1:1 hw_addr=02:00:00:00:00:01 ingot_address=192.0.2.4/24 ingot_fingerprint=" + strings.Repeat("a", 64))
	f.Fuzz(func(t *testing.T, cmdline string) {
		params, err := Parse(cmdline)
		if err != nil {
			return
		}
		if _, err := Parse(strings.Join(params.Args(), " ")); err != nil {
			t.Errorf("%q parses, but its own arguments do not: %v", cmdline, err)
		}
	})
}
