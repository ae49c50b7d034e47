// Package discover writes the rows of machines that nobody has listed. It looks at each in
// HookOS, which changes nothing there, or else asks its BMC.
package discover

import (
	"fmt"
	"io"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/installer/disk"
	"github.com/ingot/ingot/internal/installer/facts"
)

// Writer adds a row to a sheet for each machine that it is told of.
type Writer struct {
	network Network
	// out gets each machine's facts and row.
	out io.Writer

	mu    sync.Mutex
	sheet *hardware.Sheet
	// known has the MACs that the sheet has anywhere.
	known map[string]bool
	// hasControlPlane is set once a row counts.
	hasControlPlane bool
	listed, held    int
}

// NewWriter returns a Writer whose rows are on network.
func NewWriter(sheet *hardware.Sheet, network Network, out io.Writer) *Writer {
	w := &Writer{network: network, out: out, sheet: sheet, known: map[string]bool{}, hasControlPlane: len(sheet.Machines) > 0}
	for _, mac := range sheet.MACs() {
		w.known[string(mac)] = true
	}
	return w
}

// Counts returns how many rows it has added that count, and how many as comments.
func (w *Writer) Counts() (listed, held int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.listed, w.held
}

func (w *Writer) knows(mac net.HardwareAddr) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.known[string(mac)]
}

// add returns "" for a machine that the sheet has already, and else its name. mac is nil if its BMC is to choose the port.
func (w *Writer) add(mac net.HardwareAddr, found facts.Facts, login hardware.Login) (name string, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	ports := found.MACs()
	if mac != nil {
		ports = slices.Insert(ports, 0, mac)
	}
	hasItsBMC := func(row hardware.Machine) bool { return row.MAC == nil && row.BMC.Host == found.BMCAddress }
	if slices.ContainsFunc(ports, func(port net.HardwareAddr) bool { return w.known[string(port)] }) || slices.ContainsFunc(w.sheet.Machines, hasItsBMC) {
		return "", nil
	}
	entry := hardware.Entry{Machine: w.propose(mac, found), Login: login}
	entry.Notes = found.Lines()
	entry.Notes[0] = entry.Machine.Hostname + ": " + entry.Notes[0]
	if doubt := doubtAbout(entry.Machine, found); doubt != "" {
		entry.IsComment, entry.Notes = true, append(entry.Notes, doubt+", and take the # from the next line")
	}
	row, err := w.sheet.Add(entry)
	if err != nil {
		return "", err
	}
	for _, port := range ports {
		w.known[string(port)] = true
	}
	if entry.IsComment {
		w.held++
	} else {
		w.listed++
		w.hasControlPlane = true
	}
	fmt.Fprintf(w.out, "%s\n  %s\n", strings.Join(entry.Notes, "\n  "), row)
	return entry.Machine.Hostname, nil
}

func (w *Writer) propose(mac net.HardwareAddr, found facts.Facts) hardware.Machine {
	m := w.network.Row
	m.MAC, m.Labels = mac, map[string]string{"type": "worker"}
	if !w.hasControlPlane {
		m.Labels["type"] = "cp"
	}
	for number := 1; m.Hostname == "" || w.sheet.Mentions(m.Hostname); number++ {
		m.Hostname = fmt.Sprintf("node-%d", number)
	}
	if i := slices.IndexFunc(w.network.Free, func(address netip.Addr) bool { return !w.sheet.Mentions(address.String()) }); i >= 0 {
		m.Address = netip.PrefixFrom(w.network.Free[i], m.Address.Bits())
	}
	// Both are the machine's own words, and could be anything.
	if a, err := arch.Parse(found.Architecture); err == nil {
		m.Arch = a.Kernel()
	}
	if name := found.OnlyBlankDisk(); plainName.MatchString(name) {
		if _, err := disk.ParseTarget(name); err == nil {
			m.Disk = name
		}
	}
	return m
}

var plainName = regexp.MustCompile(`^/dev/disk/[\w#+.:=@/-]{1,255}$`)

// doubtAbout returns what the user must do before a row may count, or "". A row that counts is consent to erase its machine.
func doubtAbout(m hardware.Machine, found facts.Facts) string {
	switch {
	case m.Address == m.Address.Masked():
		return "No address is free. To use this machine, give it one, check its disk"
	case m.Disk == "" && found.HoldsData():
		return "It may be in use. To ERASE one of its disks, name that in the column disk"
	case m.Disk == "":
		return "No disk is the clear choice. To use this machine, name one in the column disk"
	case found.HoldsData():
		return "It may be in use, though one disk is blank. To have it start from that one, make sure that it is yours"
	}
	return ""
}
