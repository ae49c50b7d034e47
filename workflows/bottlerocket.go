package workflows

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"

	"github.com/pelletier/go-toml/v2"
	"k8s.io/utils/ptr"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/base/nic"
	"github.com/ingot/ingot/internal/installer/bootconfig"
	"github.com/ingot/ingot/workflows/internal/protocol"
)

// netTOMLVersion is the first that knows MACs and VLANs.
const netTOMLVersion = 3

var interfaceName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,15}$`)

// netDevice is a table of Bottlerocket's net.toml.
type netDevice struct {
	Kind    string `toml:"kind,omitempty"`
	Parent  string `toml:"device,omitempty"`
	ID      int    `toml:"id,omitempty"`
	Primary bool   `toml:"primary"`
	Static4 struct {
		Addresses []netip.Prefix `toml:"addresses"`
	} `toml:"static4"`
	Routes []netRoute `toml:"route,omitempty"`
}

type netRoute struct {
	// To is a subnet, or "default".
	To  string `toml:"to"`
	Via string `toml:"via,omitempty"`
}

// bottlerocketSeed returns the files of Bottlerocket's private partition.
func bottlerocketSeed(hardware *tinkv1.Hardware, mac net.HardwareAddr, extraAddress, parent string) (protocol.Seed, error) {
	nic, _, err := listedNIC(hardware, mac)
	if err != nil {
		return protocol.Seed{}, err
	}
	if !nic.Address.IsValid() {
		return protocol.Seed{}, fmt.Errorf("the interface %s has no dhcp.ip, which Bottlerocket's settings need", mac)
	}
	network, networkErr := netTOML(nic, extraAddress, parent)
	userData, err := withNameservers([]byte(ptr.Deref(hardware.Spec.UserData, "")), nic.Nameservers)
	if err != nil {
		return protocol.Seed{}, errors.Join(networkErr, err)
	}
	bootConfig, bootErr := bootConfigFor(userData)
	return protocol.Seed{UserData: userData, NetworkConfig: network, BootConfig: bootConfig}, errors.Join(networkErr, bootErr)
}

// netTOML returns Bottlerocket's net.toml. parent is Bottlerocket's name for
// the NIC, which only a VLAN needs.
func netTOML(nic nic.NIC, extraAddress, parent string) ([]byte, error) {
	if nic.Bond != "" || nic.MTU != 0 || nic.IPv6Address.IsValid() {
		return nil, fmt.Errorf("the interface %s has a bond, an MTU or an IPv6 address, which Ingot does not set up on Bottlerocket: "+
			"remove that, or use another OS", nic.MAC)
	}
	addressed, err := addressedDevice(nic, extraAddress)
	if err != nil {
		return nil, err
	}
	name, device := nic.MAC.String(), netDevice{Primary: true}
	device.Static4.Addresses = addressed.Addresses
	for _, r := range addressed.Routes {
		if r.OnLink {
			// net.toml has no on-link flag, so the router gets a route of its own.
			device.Routes = append(device.Routes, netRoute{To: netip.PrefixFrom(r.Via, r.Via.BitLen()).String()})
		}
		route := netRoute{To: r.To.String()}
		if !r.Via.IsUnspecified() {
			route.Via = r.Via.String()
			if r.To.Bits() == 0 {
				route.To = "default"
			}
		}
		device.Routes = append(device.Routes, route)
	}
	if nic.VLAN != 0 {
		if !interfaceName.MatchString(parent) {
			return nil, fmt.Errorf("the interface %s is on VLAN %d, for which Bottlerocket needs the NIC's name, and IFNAME is %q: set it to a name such as eno1", nic.MAC, nic.VLAN, parent)
		}
		name, device.Kind, device.Parent, device.ID = fmt.Sprintf("vlan%d", nic.VLAN), "vlan", parent, nic.VLAN
	}
	return toml.Marshal(map[string]any{"version": netTOMLVersion, name: device})
}

// withNameservers returns user-data.toml with name servers, for which net.toml
// has no place. Any that the user data names already are kept instead.
func withNameservers(userData []byte, nameservers []netip.Addr) ([]byte, error) {
	const fix = "give it Bottlerocket's user-data.toml"
	var document map[string]any
	if err := toml.Unmarshal(userData, &document); err != nil {
		// The parser's own message may quote a secret.
		if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ := syntax.Position()
			return nil, fmt.Errorf("userData is not TOML on line %d: %s", line, fix)
		}
		return nil, errors.New("userData is not TOML: " + fix)
	}
	settings, ok := document["settings"].(map[string]any)
	if !ok {
		return nil, errors.New("userData has no settings table: " + fix)
	}
	dns, ok := settings["dns"].(map[string]any)
	if !ok {
		dns = map[string]any{}
	}
	if dns["name-servers"] != nil || len(nameservers) == 0 {
		return userData, nil
	}
	dns["name-servers"], settings["dns"] = nameservers, dns
	return toml.Marshal(document)
}

// bootConfigFor puts settings.boot into effect at the first boot. Bottlerocket
// itself would need a second one.
func bootConfigFor(userData []byte) ([]byte, error) {
	var document struct {
		Settings struct {
			Boot struct {
				Kernel map[string][]string `toml:"kernel-parameters"`
				Init   map[string][]string `toml:"init-parameters"`
			} `toml:"boot"`
		} `toml:"settings"`
	}
	if err := toml.Unmarshal(userData, &document); err != nil {
		return nil, fmt.Errorf("userData: each parameter under settings.boot must be a list of strings: %w", err)
	}
	return bootconfig.Encode(document.Settings.Boot.Kernel, document.Settings.Boot.Init)
}
