package workflows

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/base/nic"
	"github.com/ingot/ingot/internal/netboot/reservation"
	"github.com/ingot/ingot/workflows/internal/protocol"
)

// seedNIC is the name that the listed NIC gets in the installed OS. A VLAN
// needs a name to stand on, and the kernel's own may differ from boot to boot.
const seedNIC = "mainif"

type metaData struct {
	InstanceID    string     `json:"instance-id"`
	Hostname      string     `json:"hostname"`
	LocalHostname string     `json:"local-hostname"`
	LocalIPv4     netip.Addr `json:"local-ipv4,omitzero"`
}

// networkConfig is cloud-init's network configuration, version 2.
type networkConfig struct {
	Version   int                      `json:"version"`
	Ethernets map[string]networkDevice `json:"ethernets"`
	Bonds     map[string]networkDevice `json:"bonds,omitempty"`
	VLANs     map[string]networkDevice `json:"vlans,omitempty"`
}

type networkDevice struct {
	Match struct {
		MAC string `json:"macaddress"`
	} `json:"match,omitzero"`
	SetName  string `json:"set-name,omitempty"`
	ID       int    `json:"id,omitempty"`
	Link     string `json:"link,omitempty"`
	DHCP4    bool   `json:"dhcp4,omitempty"`
	MTU      int    `json:"mtu,omitempty"`
	AcceptRA *bool  `json:"accept-ra,omitempty"`
	// Optional keeps the boot from waiting for a port that has no link.
	Optional bool `json:"optional,omitempty"`
	// MAC, Interfaces and Parameters are a bond's.
	MAC        string         `json:"macaddress,omitempty"`
	Interfaces []string       `json:"interfaces,omitempty"`
	Parameters bondParameters `json:"parameters,omitzero"`
	// DHCPIdentifier has the OS ask as HookOS did, so that it gets the same address.
	DHCPIdentifier string         `json:"dhcp-identifier,omitempty"`
	Addresses      []netip.Prefix `json:"addresses,omitempty"`
	Routes         []route        `json:"routes,omitempty"`
	Nameservers    struct {
		Addresses []netip.Addr `json:"addresses"`
	} `json:"nameservers,omitzero"`
}

type route struct {
	To  netip.Prefix `json:"to"`
	Via netip.Addr   `json:"via"`
	// OnLink is for a router outside the subnet, as some hosting networks have.
	OnLink bool `json:"on-link,omitempty"`
}

// waitToJoin is what the timeline calls the time for which awaitsUserData holds.
const waitToJoin = "wait until the control plane can take it in"

// awaitsUserData tells whether the machine's next action would seed a node that has no way to join yet.
// A whole rack asks again and again while it waits, so the cache answers.
func (srv *agentServer) awaitsUserData(s session) bool {
	task, action := s.turn()
	if action == nil || !isClusters(s.workflow) {
		return false
	}
	builtin := orderOf(task, action).Builtin()
	seeds := builtin == protocol.ActionSeed || builtin == protocol.ActionBottlerocketSeed
	return seeds && srv.listedHardware(s).Spec.UserData == nil
}

func (srv *agentServer) seed(ctx context.Context, s session, _ nothing) (protocol.Seed, error) {
	action, err := s.running(protocol.ActionSeed, protocol.ActionBottlerocketSeed)
	if err != nil {
		return protocol.Seed{}, err
	}
	hardware, err := srv.hardwareOfAgent(ctx, s)
	if client.IgnoreNotFound(err) != nil {
		return protocol.Seed{}, err
	}
	var seed protocol.Seed
	if extraAddress := action.Environment["EXTRA_ADDRESS"]; action.Builtin() == protocol.ActionBottlerocketSeed {
		seed, err = bottlerocketSeed(hardware, s.mac, extraAddress, action.Environment["IFNAME"])
	} else {
		seed, err = noCloudSeed(hardware, s.mac, string(s.workflow.UID), extraAddress)
		seed.FirstBootToken = srv.identity.firstBootToken(s.workflow.UID, s.mac)
	}
	if err != nil {
		return protocol.Seed{}, refusef("Hardware %q: %v", srv.machineName(s), err)
	}
	// The keys that are stored went with the last OS.
	return seed, srv.storeHostKeys(ctx, s, nil)
}

// listedNIC returns the network and the host name that hardware gives a MAC.
func listedNIC(hardware *tinkv1.Hardware, mac net.HardwareAddr) (port nic.NIC, hostname string, err error) {
	i := slices.IndexFunc(hardware.Spec.Interfaces, func(nic tinkv1.Interface) bool {
		return nic.DHCP != nil && strings.EqualFold(nic.DHCP.MAC, mac.String())
	})
	if i < 0 {
		return nic.NIC{}, "", fmt.Errorf("no interface has the MAC %s", mac)
	}
	port, err = reservation.Parse(hardware.Spec.Interfaces[i].DHCP)
	if err != nil {
		return nic.NIC{}, "", err
	}
	if booted, _ := net.ParseMAC(hardware.Status.BootPort); port.Bond == "" && port.HasPort(booted) {
		port.MAC = booted
	}
	return port, cmp.Or(hardware.Spec.Interfaces[i].DHCP.Hostname, hardware.Name), nil
}

// noCloudSeed returns all that the machine needs to start without Ingot. The
// files are JSON, which is YAML in which no MAC or name is read as a number.
func noCloudSeed(hardware *tinkv1.Hardware, mac net.HardwareAddr, installID, extraAddress string) (protocol.Seed, error) {
	nic, hostname, err := listedNIC(hardware, mac)
	if err != nil {
		return protocol.Seed{}, err
	}
	network, err := staticNetwork(nic, extraAddress)
	if err != nil {
		return protocol.Seed{}, err
	}
	metaJSON, metaErr := json.MarshalIndent(metaData{installID, hostname, hostname, nic.Address.Addr()}, "", "  ")
	networkJSON, networkErr := json.MarshalIndent(network, "", "  ")
	return protocol.Seed{
		UserData:      []byte(ptr.Deref(hardware.Spec.UserData, "#cloud-config\n{}\n")),
		MetaData:      metaJSON,
		NetworkConfig: networkJSON,
	}, errors.Join(metaErr, networkErr)
}

func addressedDevice(port nic.NIC, extraAddress string) (networkDevice, error) {
	addressed := networkDevice{Addresses: []netip.Prefix{port.Address}}
	if !port.Address.IsValid() {
		addressed = networkDevice{DHCP4: true, DHCPIdentifier: "mac"}
	}
	addressed.Nameservers.Addresses = port.Nameservers
	routes := port.Routes
	if port.Gateway.IsValid() && !slices.ContainsFunc(routes, func(r nic.Route) bool { return r.To.Bits() == 0 }) {
		routes = append(routes, nic.Route{To: netip.PrefixFrom(netip.IPv4Unspecified(), 0), Via: port.Gateway})
	}
	for _, r := range routes {
		addressed.Routes = append(addressed.Routes, route{r.To, r.Via, !r.Via.IsUnspecified() && !port.Address.Contains(r.Via)})
	}
	if extraAddress != "" && extraAddress != port.Address.Addr().String() {
		extra, err := netip.ParseAddr(extraAddress)
		if err != nil {
			return networkDevice{}, fmt.Errorf("EXTRA_ADDRESS: %w", err)
		}
		// With no subnet of its own, it never becomes the source of the node's traffic.
		addressed.Addresses = append(addressed.Addresses, netip.PrefixFrom(extra, extra.BitLen()))
	}
	return addressed, nil
}

func staticNetwork(port nic.NIC, extraAddress string) (networkConfig, error) {
	addressed, err := addressedDevice(port, extraAddress)
	if err != nil {
		return networkConfig{}, err
	}
	addressed.MTU = port.MTU
	if port.IPv6Address.IsValid() {
		// A router's advertisement would give the machine a second address, and its traffic another source.
		addressed.Addresses, addressed.AcceptRA = append(addressed.Addresses, port.IPv6Address), new(false)
	}
	if port.IPv6Gateway.IsValid() {
		addressed.Routes = append(addressed.Routes, route{To: netip.PrefixFrom(netip.IPv6Unspecified(), 0), Via: port.IPv6Gateway})
	}
	config := networkConfig{Version: 2}
	lower, lowerName := addressed, seedNIC
	if port.Bond != "" {
		lowerName = seedBond
	}
	if port.VLAN != 0 {
		addressed.ID, addressed.Link = port.VLAN, lowerName
		config.VLANs = map[string]networkDevice{fmt.Sprintf("vlan%d", port.VLAN): addressed}
		lower = networkDevice{MTU: port.MTU, AcceptRA: addressed.AcceptRA}
	}
	if port.Bond != "" {
		lower, config.Ethernets = bondOf(port, lower)
		config.Bonds = map[string]networkDevice{lowerName: lower}
		return config, nil
	}
	if port.VLAN != 0 {
		lower.SetName = lowerName
	}
	lower.Match.MAC = port.MAC.String()
	config.Ethernets = map[string]networkDevice{lowerName: lower}
	return config, nil
}
