package input

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/input/clusterfile"
	"github.com/ingot/ingot/internal/installer/disk"
	"github.com/ingot/ingot/internal/installer/installtemplate"
)

// maxAlike bounds the machines of one shape for which a group's template is rendered, since a controller checks at every round.
const maxAlike = 16

// TemplateAddress is an address that a group's own template names.
type TemplateAddress struct {
	installtemplate.Address
	Group string
	At    finding.Place
}

// shape is all in which machines mostly differ to a template.
type shape struct {
	disk, arch        string
	nameservers       int
	hasVLAN, hasBMC   bool
	labels, linkCells int
	isTaken           bool
}

func shapeOf(m *hardware.Machine, isTaken bool) shape {
	s := shape{m.Disk, m.Arch, len(m.Nameservers), m.VLAN != 0, m.BMC != nil, len(m.Labels), len(linkCells(*m)), isTaken}
	if target, err := disk.ParseTarget(m.Disk); err == nil && target.NamesDrive() {
		s.disk = ""
	}
	return s
}

// checkTemplates has the engine render each group's own template, for the machines that it would take and for its spares.
func (c *checker) checkTemplates() {
	if c.options.Preview == nil {
		return
	}
	taken := map[*hardware.Machine]bool{}
	for _, p := range c.pools {
		t := templateCheck{checker: c, group: p.NodeGroup, text: p.TemplateText(c.Cluster.RegistryMirror), reported: map[installtemplate.Spot]*hardware.Machine{}}
		members, lacking, rendered := p.best(), p.Count, map[shape]int{}
		if t.text != "" && len(members) == 0 {
			t.checkWithNoMachine()
		}
		for _, m := range members {
			isTaken := lacking > 0 && !taken[m]
			if isTaken {
				taken[m] = true
				lacking--
			}
			s := shapeOf(m, isTaken)
			if rendered[s]++; t.text != "" && rendered[s] <= maxAlike {
				t.check(m, isTaken)
			}
		}
	}
}

// templateCheck is that of one group.
type templateCheck struct {
	*checker
	group clusterfile.NodeGroup
	text  string
	// reported has the machine for which each spot's faults were reported. The others would repeat them.
	reported                         map[installtemplate.Spot]*hardware.Machine
	hasReportedDisk, hasReportedLink bool
}

func (t *templateCheck) check(m *hardware.Machine, isTaken bool) {
	object := previewOf(*m)
	// Applied Hardware may have more than a row can say, such as a second disk.
	if m.Line == 0 && t.options.HardwareNamed != nil {
		if stored := t.options.HardwareNamed(m.Hostname); stored != nil {
			object = stored
		}
	}
	preview := t.options.Preview(t.text, object)
	for _, fault := range preview.Faults {
		if first := t.reported[fault.Spot]; first != nil && first != m {
			continue
		}
		t.reported[fault.Spot] = m
		switch {
		case !isTaken:
			t.report(fault, finding.Warning, " (for the spare machine at "+t.where(m)+")")
		case fault.DependsOnMachine:
			t.report(fault, finding.Error, " (for the machine at "+t.where(m)+")")
		default:
			t.report(fault, finding.Error, "")
		}
	}
	if isTaken {
		t.addAddresses(preview)
	}
	// A spare too may be erased with no further look at the files.
	if t.group.Count > 0 {
		t.checkDisk(m, object, installtemplate.ErasedDisks(preview.Tasks))
		t.checkLink(m, preview.Tasks)
	}
}

// checkWithNoMachine finds the faults that the template would have for any.
func (t *templateCheck) checkWithNoMachine() {
	router := netip.MustParseAddr("192.0.2.1")
	example := hardware.Machine{
		Hostname: "example", MAC: net.HardwareAddr{2, 0, 0, 0, 0, 1}, Arch: hardware.ArchX86_64, Disk: "auto",
		Address: netip.MustParsePrefix("192.0.2.11/24"), Gateway: router, Nameservers: []netip.Addr{router},
	}
	preview := t.options.Preview(t.text, previewOf(example))
	for _, fault := range preview.Faults {
		if fault.DependsOnMachine {
			t.report(fault, finding.Warning, " (for a made-up machine, since no row is known)")
		} else {
			t.report(fault, finding.Error, "")
		}
	}
	if t.group.Count > 0 {
		t.addAddresses(preview)
	}
}

func (t *templateCheck) report(fault installtemplate.Fault, severity finding.Severity, forWhom string) {
	for _, at := range t.group.PlacesOf(fault.Spot) {
		t.findings.Add(at.Finding(severity, fault.Problem+forWhom, fault.Fix))
	}
}

func (t *templateCheck) addAddresses(preview installtemplate.Preview) {
	for _, address := range preview.Addresses {
		named := TemplateAddress{address, t.group.Name, t.group.PlacesOf(address.Spot)[0]}
		if !slices.Contains(t.Addresses, named) {
			t.Addresses = append(t.Addresses, named)
		}
	}
}

// checkDisk finds a template that would erase another disk than the one that the machine's row names.
func (t *templateCheck) checkDisk(m *hardware.Machine, object *tinkv1.Hardware, erased []string) {
	mayBeListed := func(name string) bool {
		// A name that means no disk has a finding of its own.
		target, _, err := disk.ParseDevice(name)
		isIt := func(d tinkv1.Disk) bool { return slices.Contains(disk.Names(d.Device), target.String()) }
		return err != nil || slices.ContainsFunc(object.Spec.Disks, isIt)
	}
	// With auto the machine has one disk, which any name that finds a disk must mean.
	if len(erased) == 0 || m.Disk == "" || m.Disk == "auto" || t.hasReportedDisk {
		return
	}
	// A template that names one disk of a mirror would make none.
	lacksMember := disk.IsMirror(m.Disk) && len(erased) == 1
	if !lacksMember && slices.ContainsFunc(erased, mayBeListed) {
		return
	}
	t.hasReportedDisk = true
	problem := fmt.Sprintf("the template erases %s, and the disk of the machine at %s is %s", strings.Join(erased, " and "), t.where(m), m.Disk)
	t.findings.Add(t.group.At.Template.Error(problem, `write DEST_DISK: "{{ index .Hardware.Disks 0 }}" in the template, or name the same disk in both`))
}

// previewOf makes up a MAC for a row whose BMC has not been asked for one.
func previewOf(m hardware.Machine) *tinkv1.Hardware {
	if m.MAC == nil {
		m.MAC = net.HardwareAddr{0x02, 0, 0, 0, 0, 1}
	}
	return m.Hardware()
}
