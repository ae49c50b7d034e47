// Package facts is what HookOS finds out about a machine. The names in JSON are those that Tinkerbell's rules match,
// with more of Ingot's own. Finding them out changes nothing on the machine.
package facts

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"slices"
)

// Facts describes one machine. What it does not tell is empty.
type Facts struct {
	CPU               CPU       `json:"cpu,omitzero"`
	Memory            Memory    `json:"memory,omitzero"`
	BlockDevices      []Disk    `json:"blockDevices,omitempty"`
	NetworkInterfaces []NIC     `json:"networkInterfaces,omitempty"`
	PCIDevices        []PCI     `json:"pciDevices,omitempty"`
	GPUDevices        []PCI     `json:"gpuDevices,omitempty"`
	Chassis           Chassis   `json:"chassis,omitzero"`
	BIOS              BIOS      `json:"bios,omitzero"`
	Baseboard         Baseboard `json:"baseboard,omitzero"`
	Product           Product   `json:"product,omitzero"`

	// Architecture is as in hardware.csv.
	Architecture string `json:"architecture,omitempty"`
	UEFI         bool   `json:"uefi"`
	SecureBoot   bool   `json:"secureBoot"`
	BMCAddress   string `json:"bmcAddress,omitempty"`
}

// CPU is all of a machine's processors.
type CPU struct {
	TotalCores   int         `json:"totalCores,omitempty"`
	TotalThreads int         `json:"totalThreads,omitempty"`
	Processors   []Processor `json:"processors,omitempty"`
}

// Processor is one socket.
type Processor struct {
	ID           int      `json:"id"`
	Cores        int      `json:"cores,omitempty"`
	Threads      int      `json:"threads,omitempty"`
	Vendor       string   `json:"vendor,omitempty"`
	Model        string   `json:"model,omitempty"`
	Capabilities []string `json:"capabilities,omitempty"`
}

// Memory has sizes as Size spells them.
type Memory struct {
	Total  string `json:"total,omitempty"`
	Usable string `json:"usable,omitempty"`
}

// Disk is a whole disk. Its sizes are as Size spells them.
type Disk struct {
	Name              string `json:"name,omitempty"`
	ControllerType    string `json:"controllerType,omitempty"`
	DriveType         string `json:"driveType,omitempty"`
	Size              string `json:"size,omitempty"`
	PhysicalBlockSize string `json:"physicalBlockSize,omitempty"`
	Vendor            string `json:"vendor,omitempty"`
	Model             string `json:"model,omitempty"`
	WWN               string `json:"wwn,omitempty"`
	SerialNumber      string `json:"serialNumber,omitempty"`

	// StableName is a value for the column disk that means this disk at every boot.
	StableName string `json:"stableName,omitempty"`
	Removable  bool   `json:"removable,omitempty"`
	// Blank is set only for a disk that has been read, and has neither a partition table nor a filesystem's or an array's marks.
	Blank bool `json:"blank"`
	// Unread is set for one that only a BMC has described.
	Unread bool `json:"unread,omitempty"`
}

// NIC is one Ethernet port.
type NIC struct {
	Name  string `json:"name,omitempty"`
	MAC   string `json:"mac,omitempty"`
	Speed string `json:"speed,omitempty"`

	USB bool `json:"usb,omitempty"`
	// Link is nil for a port that has not been tried.
	Link      *bool     `json:"link,omitempty"`
	Neighbour Neighbour `json:"neighbour,omitzero"`
}

// Neighbour is the switch port that has announced itself by LLDP.
type Neighbour struct {
	System string `json:"system,omitempty"`
	Port   string `json:"port,omitempty"`
	VLAN   int    `json:"vlan,omitempty"`
}

// PCI is a device, by its ids in hexadecimal.
type PCI struct {
	Vendor  string `json:"vendor,omitempty"`
	Product string `json:"product,omitempty"`
	Class   string `json:"class,omitempty"`
	Driver  string `json:"driver,omitempty"`
}

// Chassis is from SMBIOS, as are the next three.
type Chassis struct {
	Serial string `json:"serial,omitempty"`
	Vendor string `json:"vendor,omitempty"`
}

// BIOS is the firmware.
type BIOS struct {
	Vendor      string `json:"vendor,omitempty"`
	Version     string `json:"version,omitempty"`
	ReleaseDate string `json:"releaseDate,omitempty"`
}

// Baseboard is the main board.
type Baseboard struct {
	Vendor       string `json:"vendor,omitempty"`
	Product      string `json:"product,omitempty"`
	Version      string `json:"version,omitempty"`
	SerialNumber string `json:"serialNumber,omitempty"`
}

// Product is the machine as it was sold.
type Product struct {
	Name         string `json:"name,omitempty"`
	Vendor       string `json:"vendor,omitempty"`
	SerialNumber string `json:"serialNumber,omitempty"`
}

// maxDevices bounds what one report can make others remember and print.
const maxDevices = 512

// Read takes Facts in JSON. Their texts are the machine's own, and may hold anything.
func Read(text io.Reader) (f Facts, err error) {
	if err := json.NewDecoder(text).Decode(&f); err != nil {
		return Facts{}, fmt.Errorf("reading a machine's facts: %w", err)
	}
	if len(f.NetworkInterfaces)+len(f.BlockDevices) > maxDevices {
		return Facts{}, fmt.Errorf("a machine's facts list more than the limit of %d ports and disks", maxDevices)
	}
	return f, nil
}

// MACs returns those by which the machine is known. A USB port is often the link to the BMC, whose MAC some vendors give every machine.
func (f Facts) MACs() (macs []net.HardwareAddr) {
	for _, port := range f.NetworkInterfaces {
		if mac, err := net.ParseMAC(port.MAC); err == nil && !port.USB {
			macs = append(macs, mac)
		}
	}
	return macs
}

// HoldsData tells whether any disk, removable or not, may have something to lose.
func (f Facts) HoldsData() bool {
	return slices.ContainsFunc(f.BlockDevices, func(d Disk) bool { return !d.Blank })
}

// OnlyBlankDisk returns the StableName of the one fixed disk that is blank. It is empty if there are several, or none.
func (f Facts) OnlyBlankDisk() string {
	blank := slices.DeleteFunc(slices.Clone(f.BlockDevices), func(d Disk) bool { return d.Removable || !d.Blank })
	if len(blank) != 1 {
		return ""
	}
	return blank[0].StableName
}

// Size spells bytes as Tinkerbell does: rounded up, in the largest unit of 1024 that fits.
func Size(bytes int64) string {
	const step = 1024
	units, unit := []string{"B", "KB", "MB", "GB", "TB", "PB"}, int64(1)
	for len(units) > 1 && bytes >= unit*step {
		units, unit = units[1:], unit*step
	}
	return fmt.Sprintf("%d%s", (bytes+unit-1)/unit, units[0])
}
