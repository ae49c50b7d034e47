package facts

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// maxLine keeps a machine from filling a screen.
const maxLine = 300

// formula matches what a spreadsheet would run, since the lines become comments in hardware.csv.
var formula = regexp.MustCompile(`([,;|] *)[=+@-]`)

// Lines describes the machine for people. Each is one line of printable text.
func (f Facts) Lines() []string {
	lines := []string{
		phrase(words(f.Product.Vendor, f.Product.Name), labelled("serial", f.Product.SerialNumber), f.describeFirmware(), labelled("BMC", f.BMCAddress)),
		phrase(f.Architecture, f.CPU.describe(), labelled("memory", f.Memory.Total)),
	}
	for _, port := range f.NetworkInterfaces {
		lines = append(lines, port.describe())
	}
	for _, d := range f.BlockDevices {
		lines = append(lines, d.describe())
	}
	for i, line := range lines {
		lines[i] = fmt.Sprintf("%.*s", maxLine, formula.ReplaceAllString(strings.Map(printable, line), "$1?"))
	}
	return lines
}

// printable leaves out quotes too, which would have a reader of CSV join a comment to the next line.
func printable(r rune) rune {
	if !unicode.IsPrint(r) || r == '"' {
		return '?'
	}
	return r
}

func (f Facts) describeFirmware() string {
	switch {
	case f.SecureBoot:
		return "Secure Boot on"
	case f.UEFI:
		return "Secure Boot off"
	}
	return ""
}

func (c CPU) describe() string {
	var model string
	if len(c.Processors) > 0 {
		model = c.Processors[0].Model
	}
	if c.TotalCores == 0 {
		return model
	}
	return phrase(model, fmt.Sprintf("cores %d", c.TotalCores))
}

func (n NIC) describe() string {
	var link, vlan string
	if n.Link != nil && *n.Link {
		link = words("link", n.Speed)
	} else if n.Link != nil {
		link = "no link"
	}
	if n.Neighbour.VLAN != 0 {
		vlan = fmt.Sprintf("VLAN %d", n.Neighbour.VLAN)
	}
	return phrase("port "+n.MAC, link, labelled("cabled to", words(n.Neighbour.System, n.Neighbour.Port)), vlan)
}

func (d Disk) describe() string {
	content, kind := "holds data", ""
	if d.Blank {
		content = "blank"
	} else if d.Unread {
		content = "may hold data"
	}
	if d.Removable {
		kind = "removable"
	}
	return phrase("disk "+cmp.Or(d.StableName, d.Name), d.Model, d.Size, kind, content)
}

func labelled(label, value string) string {
	if value == "" {
		return ""
	}
	return label + " " + value
}

func words(texts ...string) string { return strings.TrimSpace(strings.Join(texts, " ")) }

func phrase(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ", ")
}
