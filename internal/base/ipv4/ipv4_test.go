package ipv4

import (
	"net/netip"
	"strings"
	"testing"
)

func TestParseHost(t *testing.T) {
	for text, want := range map[string]string{
		"192.0.2.7": "", "10.0.0.255": "",
		"192.0.2.07": "leading zeros", "192.0.2": "not an IPv4", "hunter2": "not an IPv4", "192.0.2.7/24": "not an IPv4",
		"2001:db8::1": "IPv6", "::ffff:192.0.2.7": "IPv6",
		"127.0.0.1": "loopback", "0.0.0.0": "reserved", "224.0.0.1": "multicast", "255.255.255.255": "reserved",
	} {
		got, err := ParseHost(text)
		if want == "" && (err != nil || got.String() != text) {
			t.Errorf("%s: got %s, %v", text, got, err)
		}
		if want != "" && (err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), text)) {
			t.Errorf("%s: got %v, want %q without the text itself", text, err, want)
		}
	}
}

func TestLastIsTheEndOfEverySubnet(t *testing.T) {
	for bits := range 33 {
		subnet := netip.PrefixFrom(netip.MustParseAddr("198.51.100.77"), bits)
		last := Last(subnet)
		if !subnet.Contains(last) || subnet.Contains(last.Next()) {
			t.Errorf("%s: got %s", subnet, last)
		}
		if want := bits < 31; Reserved(subnet, last) != want || Reserved(subnet, subnet.Masked().Addr()) != want || Reserved(subnet, subnet.Addr()) {
			t.Errorf("%s: want its ends reserved (%t), and its host not", subnet, want)
		}
	}
}

func TestFreeRange(t *testing.T) {
	for taken, want := range map[string]string{
		"192.0.2.0/24": "10.96.0.0/12", "10.96.1.0/24": "10.244.0.0/16", "10.0.0.0/8": "172.28.0.0/16", "0.0.0.0/0": "invalid Prefix",
	} {
		if got := FreeRange([]netip.Prefix{netip.MustParsePrefix(taken)}, "10.96.0.0/12"); got.String() != want {
			t.Errorf("beside %s: got %s, want %s", taken, got, want)
		}
	}
}
