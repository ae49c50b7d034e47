package hardware

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/base/nic"
)

const (
	// maxHostname is the longest value of a node's kubernetes.io/hostname label.
	maxHostname = 63
)

// row checks one record. Nothing that it says repeats a cell, except through at
// or after asking mayQuote.
type row struct {
	table *table
	cells *cells
	record
}

func (r row) at(column, value string) finding.Place {
	if value != "" && !r.mayQuote(column) {
		value = ""
	}
	return finding.Place{File: r.table.path, Line: r.line, Field: column, Value: value}
}

func (r row) report(severity finding.Severity, column, value, problem, fix string) {
	at := r.at(column, value)
	if at.Value != value {
		problem += " (the value is not shown, in case it is a password in the wrong column)"
	}
	r.table.findings.Add(at.Finding(severity, problem, fix))
}

func (r row) fail(column, value, problem, fix string) {
	r.report(finding.Error, column, value, problem, fix)
}

// filled reports an empty cell, unless the header lacks the whole column.
func (r row) filled(column, cell, fix string) bool {
	if cell == "" && slices.Contains(r.table.columns, column) {
		r.fail(column, "", "is empty", fix)
	}
	return cell != ""
}

func (r row) machine() Machine {
	m := Machine{Line: r.line, Hostname: r.hostname(), BMC: r.bmc(), MAC: r.mac(), Address: r.address()}
	m.OtherPorts, m.Bond = r.ports()
	m.IPv6Address, m.IPv6Gateway = r.ipv6()
	m.MTU = r.mtu()
	m.Gateway, m.Nameservers = r.gateway(m.Address), r.nameservers()
	m.Labels, m.Disk, m.VLAN = r.labels(), r.disk(), r.vlan()
	m.VolumeDisk = r.volumeDisk()
	m.Arch, m.ArchGiven = r.arch(), r.cells.Arch != ""
	return m
}

func (r row) hostname() string {
	name := r.cells.Hostname
	fix := "use lower-case letters, digits, hyphens and dots, with a letter or digit at each end"
	if !r.filled(colHostname, name, "name the machine, such as node-01") {
		return ""
	}
	if len(name) > maxHostname {
		r.fail(colHostname, name, "is longer than the 63 characters that a node's name may have", "shorten it, for example by leaving out the domain")
		return ""
	}
	if validation.IsDNS1123Subdomain(name) == nil {
		return name
	}
	if mended := strings.NewReplacer("_", "-", " ", "-").Replace(strings.ToLower(name)); validation.IsDNS1123Subdomain(mended) == nil && r.mayQuote(colHostname) {
		fix = "write " + mended
	}
	r.fail(colHostname, name, "is not a name that Kubernetes accepts for a node", fix)
	return ""
}

func (r row) labels() map[string]string {
	if r.cells.Labels == "" {
		return nil
	}
	labels := map[string]string{}
	for item := range strings.SplitSeq(r.cells.Labels, "|") {
		if item = tidy(item); item == "" {
			continue
		}
		key, value, paired := strings.Cut(item, "=")
		key, value = tidy(key), tidy(value)
		earlier, repeated := labels[key]
		switch {
		case !paired:
			r.fail(colLabels, item, "is not a key=value pair", "write labels such as type=cp|rack=a")
		case strings.Contains(value, "="):
			r.fail(colLabels, item, "has more than one = in one label", labelsFix)
		case validation.IsQualifiedName(key) != nil || validation.IsValidLabelValue(value) != nil:
			r.fail(colLabels, item, "is not a Kubernetes label", "in the key and the value use up to 63 letters, digits, '-', '_' and '.', with a letter or digit at each end")
		case repeated && earlier != value:
			r.fail(colLabels, r.cells.Labels, "gives one key two values", "keep one of them, or use two keys")
		default:
			labels[key] = value
			continue
		}
		return nil
	}
	return labels
}

// wholeNumber reads a number, which a spreadsheet may have given decimals.
func wholeNumber(cell string) (int, bool) {
	if i := strings.IndexAny(cell, ".,"); i > 0 && (cell[i+1:] == "0" || cell[i+1:] == "00") {
		cell = cell[:i]
	}
	n, err := strconv.ParseUint(cell, 10, 16)
	return int(n), err == nil
}

func (r row) vlan() int {
	if r.cells.VLAN == "" {
		return 0
	}
	id, ok := wholeNumber(r.cells.VLAN)
	if !ok || id < 1 || id > nic.MaxVLAN {
		r.fail(colVLAN, r.cells.VLAN, "is not a VLAN id", "give a number from 1 to 4094, or leave it empty on an untagged network")
		return 0
	}
	return id
}

func (r row) arch() string {
	parsed, err := arch.Parse(cmp.Or(r.cells.Arch, ArchX86_64))
	if err != nil {
		r.fail(colArch, r.cells.Arch, "is not an architecture that Ingot knows", "write x86_64 or aarch64, or leave it empty")
	}
	return parsed.Kernel()
}
