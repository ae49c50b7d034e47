package hardwarecheck

import (
	"cmp"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/base/nic"
	"github.com/ingot/ingot/internal/installer/disk"
	"github.com/ingot/ingot/internal/netboot/boots"
)

// machine is one Hardware during a check.
type machine struct {
	*tinkv1.Hardware
	// ports has what is usable of each interface.
	ports    []nic.NIC
	findings finding.List
}

// checkAlone finds what is wrong with a Hardware whatever the others say.
func checkAlone(hardware *tinkv1.Hardware, mode boots.Mode) *machine {
	m := &machine{Hardware: hardware, ports: make([]nic.NIC, len(hardware.Spec.Interfaces))}
	for i, spec := range hardware.Spec.Interfaces {
		if spec.DHCP != nil {
			m.checkInterface(i, mode)
		}
	}
	m.checkHostname()
	m.checkDisks()
	m.noteIgnored()
	return m
}

// onInterface names a field of one interface.
func onInterface(i int, field string) string { return fmt.Sprintf("interfaces[%d].%s", i, field) }

func (m *machine) checkInterface(i int, mode boots.Mode) {
	port, findings := boots.CheckInterface(m.Spec.Interfaces[i], mode)
	m.ports[i] = port
	// A cluster installs a machine through its first interface, so no other makes it unusable.
	if i > 0 {
		findings = findings.AsWarnings()
	}
	for _, f := range findings {
		f.Field = onInterface(i, f.Field)
		m.findings.Add(f)
	}
}

// hostname returns the name that the installed OS gets, and the field that gives it.
func (m *machine) hostname() (name, field string) {
	if len(m.Spec.Interfaces) > 0 {
		if dhcp := m.Spec.Interfaces[0].DHCP; dhcp != nil && dhcp.Hostname != "" {
			return dhcp.Hostname, "interfaces[0].dhcp.hostname"
		}
	}
	return m.Name, "metadata.name"
}

// checkHostname only warns, since the machine may never be a node.
func (m *machine) checkHostname() {
	name, field := m.hostname()
	if len(name) > validation.LabelValueMaxLength || validation.IsDNS1123Subdomain(name) != nil {
		m.findings.Add(finding.Place{Field: field, Value: name}.Warning("is not a name that Kubernetes accepts for a node",
			"use up to 63 lower-case letters, digits, hyphens and dots"))
	}
}

func (m *machine) checkDisks() {
	for i, listed := range m.Spec.Disks {
		_, err := disk.ParseTargets(listed.Device)
		if err == nil {
			continue
		}
		f := finding.Finding{Field: fmt.Sprintf("disks[%d].device", i), Value: listed.Device}
		if partition, ok := errors.AsType[*disk.PartitionError](err); ok {
			f.Problem = "is a partition, and an image needs a whole disk"
			f.Fix = fmt.Sprintf("use %s, if all of that disk may be erased", partition.Disk)
		} else if fault, ok := errors.AsType[*disk.NameError](err); ok {
			f.Problem, f.Fix = fault.Problem, fault.Fix
		}
		// The image goes to the first disk, and a template may have other uses for the rest.
		if i > 0 {
			f.Severity = finding.Warning
		}
		m.findings.Add(f)
	}
}

func (m *machine) noteIgnored() {
	note := func(isSet bool, field, instead string) {
		if isSet {
			m.findings.Add(finding.Place{Field: field}.Warning("has no effect in Ingot", instead))
		}
	}
	note(len(m.Spec.References) > 0, "references", "put the values into the Workflow's hardwareMap")
	for _, spec := range m.Spec.Interfaces {
		netboot := cmp.Or(spec.Netboot, &tinkv1.Netboot{})
		note(spec.Isoboot != nil, "isoboot", "delete it, since Ingot makes the ISO of its own HookOS")
		note(netboot.PXELINUX != nil, "netboot.pxelinux", "boot the machine by BIOS or UEFI")
		note(netboot.RPI != nil, "netboot.rpi", "boot the machine by UEFI")
	}
}
