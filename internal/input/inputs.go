// Package input loads the cluster file and hardware.csv together, and checks
// each against the other and against what `create cluster` can do.
package input

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/input/clusterfile"
	"github.com/ingot/ingot/internal/installer/installtemplate"
)

// Options is what the command line adds to the files.
type Options struct {
	// Flags override the file's own choices, and those override the Earlier ones that the store has.
	Flags, Earlier clusterfile.Choices
	// Creating makes errors of what is valid but beyond `create cluster`.
	Creating bool
	// Managed is set when the objects go into a management cluster.
	Managed bool
	// Known are the machines that the cluster may use with no row. A row of the same name replaces one.
	Known []hardware.Machine
	// Stored are the machines with which the rows must agree.
	Stored []Stored
	// Preview is the engine's. Without it, templates are only read.
	Preview func(template string, hardware *tinkv1.Hardware) installtemplate.Preview
	// FindPorts, if set, fills in the MACs of the rows that have only a BMC.
	FindPorts func([]hardware.Machine) finding.List
	// HardwareNamed returns the object of a Known machine. It may be nil.
	HardwareNamed func(name string) *tinkv1.Hardware
}

// Inputs is what could be read of both files.
type Inputs struct {
	// Cluster is nil if no path was given or no Cluster could be read.
	Cluster *clusterfile.Cluster
	// Machines are the rows with a usable MAC and address, and then the known machines, which have no Line.
	Machines []hardware.Machine
	// Addresses are those that the groups' own templates name, for the machines that would be taken.
	Addresses []TemplateAddress

	csvPath string
	// pools has the machines that each of Cluster.Groups() may use.
	pools []pool
}

// checker collects the findings that need more than one value. They name a
// machine by its line, since a misplaced password can pass for a hostname.
type checker struct {
	*Inputs
	options  Options
	findings finding.List
}

// Load reads the files whose paths are not empty, and reports every fault. It
// touches no network, and never returns nil Inputs.
func Load(clusterPath, csvPath string, options Options) (*Inputs, finding.List) {
	var file *clusterfile.Cluster
	var findings finding.List
	if clusterPath != "" {
		file, findings = clusterfile.ReadFile(clusterPath)
	}
	return Check(file, findings, csvPath, options)
}

// Check is Load for a cluster that has been read, with these findings. file may be nil.
func Check(file *clusterfile.Cluster, findings finding.List, csvPath string, options Options) (*Inputs, finding.List) {
	c := &checker{Inputs: &Inputs{Cluster: file, csvPath: csvPath}, options: options}
	countable := len(options.Known) > 0
	if csvPath != "" {
		c.Machines, c.findings = hardware.ReadFile(csvPath)
		countable = c.allRowsRead()
		if options.FindPorts != nil {
			c.findings.Add(options.FindPorts(c.Machines)...)
		}
	}
	c.checkStored()
	c.addKnown()
	c.findings.Add(findings...)
	if file != nil {
		choices := options.Flags.Or(file.Choices).Or(options.Earlier)
		choices.Machines = file.Choices.Machines
		choices.RemoveNodes = slices.Concat(options.Flags.RemoveNodes, file.Choices.RemoveNodes)
		choices.OSPackages = cmp.Or(options.Flags.OSPackages, file.Choices.OSPackages)
		file.Choose(choices)
		listed := sets.New(choices.Machines...)
		c.Machines = slices.DeleteFunc(c.Machines, func(m hardware.Machine) bool {
			isLeftOut := m.Line != 0 && listed.Len() > 0 && !listed.Has(m.Hostname)
			return isLeftOut || slices.Contains(choices.RemoveNodes, m.Hostname)
		})
		c.pools = newPools(c.Cluster.Groups(), c.Machines)
		if countable {
			c.checkCounts()
		}
		c.checkAddresses()
		c.checkTemplates()
		c.checkSupport()
	}
	// Groups that share a machine config would repeat its findings.
	seen := map[finding.Finding]bool{}
	return c.Inputs, slices.DeleteFunc(c.findings, func(f finding.Finding) bool {
		if csvPath != "" && f.File == csvPath {
			return false
		}
		repeated := seen[f]
		seen[f] = true
		return repeated
	})
}

// Rows returns the Machines that are in the file.
func (in *Inputs) Rows() []hardware.Machine {
	return slices.DeleteFunc(slices.Clone(in.Machines), func(m hardware.Machine) bool { return m.Line == 0 })
}

// Usable returns the machines that the cluster may claim, or all if there is none.
// The others may be on other networks.
func (in *Inputs) Usable() (machines []hardware.Machine) {
	for _, m := range in.usable() {
		machines = append(machines, *m)
	}
	if machines == nil {
		return in.Machines
	}
	return machines
}

// allRowsRead reports whether every row gave a machine and its labels. If not,
// a shortage of machines would be a false alarm.
func (c *checker) allRowsRead() bool {
	lines := make(map[int]bool, len(c.Machines))
	for _, m := range c.Machines {
		lines[m.Line] = true
	}
	return !slices.ContainsFunc(c.findings, func(f finding.Finding) bool {
		return f.Severity == finding.Error && (!lines[f.Line] || f.Field == "labels")
	})
}
