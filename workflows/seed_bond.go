package workflows

import (
	"fmt"

	"github.com/ingot/ingot/internal/base/nic"
)

// seedBond is the name of the bond in the installed OS.
const seedBond = "bond0"

// announcements is how often a bond tells the switches of the port that has taken over, in case they miss it once.
const announcements = 3

type bondParameters struct {
	Mode            nic.BondMode `json:"mode"`
	LinkCheckMillis int          `json:"mii-monitor-interval"`
	Announcements   int          `json:"gratuitous-arp,omitempty"`
	LACPRate        string       `json:"lacp-rate,omitempty"`
	HashPolicy      string       `json:"transmit-hash-policy,omitempty"`
}

// bondOf makes device the bond of all the NIC's ports, and returns those too. They
// get no names, since cloud-init gives up if a port that it is to rename has died.
func bondOf(port nic.NIC, device networkDevice) (bond networkDevice, members map[string]networkDevice) {
	members = map[string]networkDevice{}
	for i, mac := range port.Ports() {
		name, member := fmt.Sprint("port", i), networkDevice{Optional: true}
		member.Match.MAC = mac.String()
		members[name], device.Interfaces = member, append(device.Interfaces, name)
	}
	device.MAC = port.MAC.String()
	device.Parameters = bondParameters{Mode: port.Bond, LinkCheckMillis: nic.LinkCheckMillis}
	if port.Bond == nic.LACP {
		// By the default policy, all that goes through the router would leave by one port.
		device.Parameters.LACPRate, device.Parameters.HashPolicy = "fast", "layer3+4"
	} else {
		device.Parameters.Announcements = announcements
	}
	return device, members
}
