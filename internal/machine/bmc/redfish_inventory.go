package bmc

import (
	"cmp"
	"context"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/ingot/ingot/internal/installer/facts"
)

// Ports returns the MACs of the machine's Ethernet ports, in ascending order. There is at least one.
func (b BMC) Ports(ctx context.Context) (ports []net.HardwareAddr, err error) {
	const fix = "fill in the row's mac"
	err = b.tryRedfish(ctx, "tell the machine's MACs", fix, func(ctx context.Context, s *redfishSession) error {
		nics, err := s.readNICs(ctx)
		ports = facts.Facts{NetworkInterfaces: nics}.MACs()
		return s.explain(err)
	})
	if err == nil && len(ports) == 0 {
		err = b.fail(Unsupported, "lists no network port of the machine", "switch the machine on once, since some BMCs learn them only then, or "+fix)
	}
	return ports, err
}

// Facts returns what the BMC knows of its machine. It cannot tell whether a disk is blank.
func (b BMC) Facts(ctx context.Context) (found facts.Facts, err error) {
	err = b.tryRedfish(ctx, "describe the machine", "let the machine netboot", func(ctx context.Context, s *redfishSession) error {
		var summary struct {
			Manufacturer, Model, SerialNumber, SKU, BiosVersion string
			ProcessorSummary                                    struct {
				Model                            string
				CoreCount, LogicalProcessorCount int
			}
			MemorySummary       struct{ TotalSystemMemoryGiB float64 }
			SecureBoot, Storage link
		}
		if _, err := s.get(ctx, s.system.path, &summary); err != nil {
			return s.explain(err)
		}
		cpu := summary.ProcessorSummary
		found = facts.Facts{
			Product: facts.Product{Vendor: summary.Manufacturer, Name: summary.Model, SerialNumber: summary.SerialNumber},
			BIOS:    facts.BIOS{Version: summary.BiosVersion}, BMCAddress: b.Host(),
			CPU: facts.CPU{TotalCores: cpu.CoreCount, TotalThreads: cpu.LogicalProcessorCount, Processors: []facts.Processor{{Model: cpu.Model}}},
		}
		if gibibytes := summary.MemorySummary.TotalSystemMemoryGiB; gibibytes > 0 {
			found.Memory.Total = facts.Size(int64(gibibytes * (1 << 30)))
		}
		// A row can do without the next two, which many BMCs have only while the machine is on.
		var secureBoot struct{ SecureBootEnable bool }
		if path := summary.SecureBoot.Path; path != "" {
			_, err := s.get(ctx, path, &secureBoot)
			found.UEFI, found.SecureBoot = err == nil, secureBoot.SecureBootEnable
		}
		found.BlockDevices = s.readDrives(ctx, summary.Storage)
		found.NetworkInterfaces, err = s.readNICs(ctx)
		return s.explain(err)
	})
	return found, err
}

// maxNICs is more than a server has, unless its BMC lists each virtual function.
const maxNICs = 32

func (s *redfishSession) readNICs(ctx context.Context) (nics []facts.NIC, err error) {
	members, err := s.list(ctx, s.system.EthernetInterfaces.Path)
	for _, member := range members[:min(len(members), maxNICs)] {
		var port struct {
			MACAddress, PermanentMACAddress, LinkStatus, Name, Description string
			SpeedMbps                                                      int
		}
		if _, err := s.get(ctx, member.Path, &port); err != nil {
			return nil, err
		}
		mac, isMAC := portMAC(cmp.Or(port.PermanentMACAddress, port.MACAddress))
		// The link between a BMC and its own machine has the same MAC in every machine of some vendors.
		toBMC := strings.Contains(strings.ToLower(member.name()+port.Name+port.Description), "tomanager")
		if !isMAC || toBMC || slices.ContainsFunc(nics, func(known facts.NIC) bool { return known.MAC == mac }) {
			continue
		}
		nic := facts.NIC{Name: member.name(), MAC: mac}
		if port.LinkStatus != "" {
			nic.Link = new(port.LinkStatus == "LinkUp")
		}
		if port.SpeedMbps > 0 {
			nic.Speed = strconv.Itoa(port.SpeedMbps) + "Mb/s"
		}
		nics = append(nics, nic)
	}
	slices.SortFunc(nics, func(a, b facts.NIC) int { return cmp.Compare(a.MAC, b.MAC) })
	return nics, err
}

// portMAC passes over what a BMC shows for a port that it has yet to learn, and InfiniBand's longer addresses.
func portMAC(text string) (string, bool) {
	mac, err := net.ParseMAC(text)
	return mac.String(), err == nil && len(mac) == 6 && mac[0]&1 == 0 && slices.Max(mac) != 0
}

// readDrives returns as many as it can read.
func (s *redfishSession) readDrives(ctx context.Context, storage link) (disks []facts.Disk) {
	controllers, _ := s.list(ctx, storage.Path)
	for _, member := range controllers {
		var controller struct{ Drives []link }
		_, _ = s.get(ctx, member.Path, &controller)
		for _, listed := range controller.Drives {
			var drive struct {
				Model, SerialNumber, MediaType, Protocol string
				CapacityBytes                            int64
			}
			if _, err := s.get(ctx, listed.Path, &drive); err != nil || drive.CapacityBytes == 0 {
				continue
			}
			described := facts.Disk{
				Name: listed.name(), Model: drive.Model, SerialNumber: strings.TrimSpace(drive.SerialNumber),
				DriveType: drive.MediaType, ControllerType: drive.Protocol, Size: facts.Size(drive.CapacityBytes), Unread: true,
			}
			if described.SerialNumber != "" {
				described.StableName = "serial:" + described.SerialNumber
			}
			disks = append(disks, described)
		}
	}
	return disks
}
