package input

import (
	"fmt"
	"strconv"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/installer/installtemplate"
)

// linkCell is a cell of a row that not every way of installing can give to a node.
type linkCell struct{ column, value string }

func linkCells(m hardware.Machine) (cells []linkCell) {
	if m.Bond != "" {
		cells = append(cells, linkCell{"bond_mode", string(m.Bond)})
	}
	if m.MTU != 0 {
		cells = append(cells, linkCell{"mtu", strconv.Itoa(m.MTU)})
	}
	if m.IPv6Address.IsValid() {
		cells = append(cells, linkCell{"ipv6_address", m.IPv6Address.Addr().String()})
	}
	return cells
}

func checkBottlerocketLink(csvPath string, m hardware.Machine) (findings finding.List) {
	for _, cell := range linkCells(m) {
		at := finding.Place{File: csvPath, Line: m.Line, Field: cell.column, Value: cell.value}
		findings.Add(at.Error("cannot be set up on Bottlerocket", "give this machine no bond, mtu or IPv6 address, or use another osFamily"))
	}
	return findings
}

// checkLink finds a template that writes a network of its own making, and leaves a part of the row's out.
func (t *templateCheck) checkLink(m *hardware.Machine, tasks []tinkv1.Task) {
	if t.hasReportedLink || len(tasks) == 0 || installtemplate.WritesListedNetwork(tasks) {
		return
	}
	for _, cell := range linkCells(*m) {
		if !installtemplate.Mentions(tasks, cell.value) {
			t.hasReportedLink = true
			problem := fmt.Sprintf("the template does not set up the %s %s of the machine at %s", cell.column, cell.value, t.where(m))
			t.findings.Add(t.group.At.Template.Error(problem, `have the action nocloud-seed write the network, or writefile with STATIC_NETPLAN: "true"`))
		}
	}
}
