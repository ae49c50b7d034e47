//go:build e2e

package e2e

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/lab"
)

const (
	firmwareKind = "Firmware"
	nicKind      = "NIC"
	diskKind     = "Disk"
	traitKind    = "BMC trait"

	// tableHead starts the part of the page that the test writes, which goes on to the page's end.
	tableHead = "| Kind | In the lab | Is | Driver | x86-64 (`q35`) | arm64 (`virt`) |\n|---|---|---|---|---|---|\n"
)

// hardwareRow is what has been seen of one entry.
type hardwareRow struct {
	kind, name, description, driver string
	// inHookOS is how it did there. booted and failed name the firmwares that were tried with it.
	inHookOS       map[arch.Arch]string
	booted, failed map[arch.Arch][]string
}

type hardwareTable struct{ rows []*hardwareRow }

func newHardwareTable() *hardwareTable {
	table := &hardwareTable{}
	add := func(kind, name, description string) {
		table.rows = append(table.rows, &hardwareRow{
			kind: kind, name: name, description: description,
			inHookOS: map[arch.Arch]string{}, booted: map[arch.Arch][]string{}, failed: map[arch.Arch][]string{},
		})
	}
	for _, firmware := range firmwareModels {
		add(firmwareKind, firmware.name, firmware.description)
	}
	for _, nic := range nicModels {
		add(nicKind, nic.name, nic.description)
	}
	for _, controller := range diskModels {
		add(diskKind, controller.name, controller.description)
	}
	for _, trait := range bootedTraits {
		add(traitKind, string(trait), "")
	}
	return table
}

func (h *hardwareTable) row(kind, name string) *hardwareRow {
	return h.rows[slices.IndexFunc(h.rows, func(row *hardwareRow) bool { return row.kind == kind && row.name == name })]
}

func (h *hardwareTable) noteNetboot(m lab.Machine, booted bool) {
	rows := []*hardwareRow{h.row(nicKind, m.NIC)}
	if m.BMC != nil {
		rows = append(rows, h.row(traitKind, string(m.BMC.Traits[0])))
	}
	// Every firmware has a driver for this NIC, so a failure is the firmware's own.
	if m.NIC == virtioNIC {
		rows = append(rows, h.row(firmwareKind, string(m.Firmware)))
	}
	for _, row := range rows {
		outcomes := row.failed
		if booted {
			outcomes = row.booted
		}
		outcomes[m.Arch] = append(outcomes[m.Arch], "`"+string(m.Firmware)+"`")
	}
}

func (h *hardwareTable) noteDevice(kind, name string, a arch.Arch, driver string, works bool) {
	row := h.row(kind, name)
	switch {
	case driver == "none":
		row.inHookOS[a] = "**not found**"
		return
	case !works:
		row.inHookOS[a] = "**found, but fails**"
	case kind == nicKind:
		row.inHookOS[a] = "traffic"
	default:
		row.inHookOS[a] = "written"
	}
	row.driver = cmp.Or(row.driver, "`"+driver+"`")
}

func (r *hardwareRow) cell(a arch.Arch) string {
	var parts []string
	if outcome := r.inHookOS[a]; outcome != "" {
		parts = append(parts, outcome)
	}
	add := func(outcome string, firmwares []string) {
		if len(firmwares) > 0 && r.kind == firmwareKind {
			parts = append(parts, outcome)
		} else if len(firmwares) > 0 {
			parts = append(parts, outcome+" under "+strings.Join(firmwares, ", "))
		}
	}
	add("netboot", r.booted[a])
	add("**no netboot**", r.failed[a])
	return cmp.Or(strings.Join(parts, "; "), "not tried")
}

func (h *hardwareTable) String() string {
	text := tableHead
	for _, r := range h.rows {
		text += fmt.Sprintf("| %s | `%s` | %s | %s | %s | %s |\n", r.kind, r.name, r.description, r.driver, r.cell(arch.AMD64), r.cell(arch.ARM64))
	}
	return text
}

// publish replaces the table on the page.
func (h *hardwareTable) publish(t *testing.T, page string) {
	old := string(orFatal(os.ReadFile(page))(t))
	text, _, _ := strings.Cut(old, tableHead)
	text += h.String()
	if diff := gocmp.Diff(strings.Split(old, "\n"), strings.Split(text, "\n")); diff != "" {
		writeFile(t, page, text)
		t.Errorf("%s has been rewritten; mend what has stopped working, or else commit it:\n%s", page, diff)
	}
}
