package input

import (
	"slices"

	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/base/finding"
)

// Stored is a machine that a store has already.
type Stored struct {
	hardware.Machine
	// Owner is set for a node of another cluster, and names its Machine.
	Owner string
	// Ours is set if the cluster has it or lists it, so that a row may correct its MAC.
	Ours bool
}

// checkStored keeps the rows from standing for other machines than the user means. A
// cluster lists its machines by name, and a BMC restarts its machine whatever that is called.
func (c *checker) checkStored() {
	if len(c.options.Stored) == 0 {
		return
	}
	rows, lines := map[string]hardware.Machine{}, map[string]int{}
	for _, m := range c.Machines {
		rows[m.Hostname], lines[m.MAC.String()], lines[m.Address.Addr().String()] = m, m.Line, m.Line
	}
	taken := map[string]bool{}
	for _, m := range c.options.Stored {
		orElse := "; or, if that Hardware is outdated and no cluster has it, delete it with kubectl"
		row, named := rows[m.Hostname]
		at := finding.Place{File: c.csvPath, Line: row.Line, Field: "hostname", Value: m.Hostname}
		switch {
		case !named:
			for _, cell := range [][2]string{{"mac", m.MAC.String()}, {"ip_address", m.Address.Addr().String()}} {
				if line := lines[cell[1]]; line != 0 {
					c.findings.Add(finding.Place{File: c.csvPath, Line: line, Field: cell[0], Value: cell[1]}.Error(
						"is also that of "+m.Hostname+", which was listed before", "give each machine its own, or give this row that hostname"+orElse))
				}
			}
		case !m.Ours && !slices.Equal(row.MAC, m.MAC):
			c.findings.Add(at.Error("is the name of another machine, which was listed before with the MAC "+m.MAC.String(), "give this row a name of its own"+orElse))
		case m.Owner != "":
			taken[m.Hostname] = true
			c.findings.Add(at.Warning("is left out, since another cluster has it as its Machine "+m.Owner, ""))
		}
	}
	c.Machines = slices.DeleteFunc(c.Machines, func(m hardware.Machine) bool { return taken[m.Hostname] })
}

func (c *checker) addKnown() {
	rows := map[string]bool{}
	for _, m := range c.Machines {
		rows[m.Hostname] = true
	}
	for _, m := range c.options.Known {
		if !rows[m.Hostname] {
			c.Machines = append(c.Machines, m)
		}
	}
}
