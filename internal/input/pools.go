package input

import (
	"cmp"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	infrav1 "github.com/ingot/ingot/api/infrastructure/v1beta1"
	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/input/clusterfile"
)

// A hint lists maxListed labels, from the first maxHintRows machines.
const (
	maxListed   = 5
	maxHintRows = 5000
)

// pool is a group and the machines that its selector admits.
type pool struct {
	clusterfile.NodeGroup
	all []hardware.Machine
	// members has a bit for each of all.
	members *big.Int
	size    int
}

func newPools(groups []clusterfile.NodeGroup, machines []hardware.Machine) []pool {
	var pools []pool
	for _, group := range groups {
		if i := slices.IndexFunc(pools, func(p pool) bool { return p.Affinity == group.Affinity }); i >= 0 {
			pools = append(pools, pool{group, machines, pools[i].members, pools[i].size})
		} else {
			pools = append(pools, newPool(group, machines))
		}
	}
	return pools
}

func newPool(group clusterfile.NodeGroup, machines []hardware.Machine) pool {
	p := pool{NodeGroup: group, all: machines, members: new(big.Int)}
	if group.Affinity == nil {
		return p
	}
	var required []labels.Selector
	for _, term := range group.Affinity.Required {
		required = append(required, selectorOf(term))
	}
	// From the top down, so that the set grows once.
	for i := len(machines) - 1; i >= 0; i-- {
		matches := func(s labels.Selector) bool { return s.Matches(labels.Set(machines[i].Labels)) }
		if len(required) == 0 || slices.ContainsFunc(required, matches) {
			p.members.SetBit(p.members, i, 1)
			p.size++
		}
	}
	return p
}

func selectorOf(term infrav1.HardwareAffinityTerm) labels.Selector {
	selector, err := metav1.LabelSelectorAsSelector(&term.LabelSelector)
	if err != nil {
		return labels.Nothing() // clusterfile hands on no such term.
	}
	return selector
}

// best returns the members by falling sum of weights, and then by name.
func (p pool) best() []*hardware.Machine {
	if p.size == 0 {
		return nil
	}
	members := make([]*hardware.Machine, 0, p.size)
	for i := range p.all {
		if p.members.Bit(i) == 1 {
			members = append(members, &p.all[i])
		}
	}
	scores := map[*hardware.Machine]int32{}
	for _, preference := range p.Affinity.Preferred {
		selector := selectorOf(preference.HardwareAffinityTerm)
		for _, m := range members {
			if selector.Matches(labels.Set(m.Labels)) {
				scores[m] += preference.Weight
			}
		}
	}
	slices.SortFunc(members, func(a, b *hardware.Machine) int {
		return cmp.Or(cmp.Compare(scores[b], scores[a]), cmp.Compare(a.Hostname, b.Hostname), cmp.Compare(a.Line, b.Line))
	})
	return members
}

// chosen returns the machines that the group would claim if it went first.
func (p pool) chosen() []*hardware.Machine { return p.best()[:min(p.Count, p.size)] }

// checkCounts makes sure that each pool has room for all the groups confined to it.
func (c *checker) checkCounts() {
	pools := slices.DeleteFunc(slices.Clone(c.pools), func(p pool) bool { return p.Affinity == nil || p.Count == 0 })
	short, total := false, 0
	for i, p := range pools {
		total += p.Count
		need, names, reported := 0, []string{}, false
		for j, other := range pools {
			if i == j || other.size > 0 && new(big.Int).AndNot(other.members, p.members).Sign() == 0 {
				need += other.Count
				names = append(names, fmt.Sprintf("%d for %s", other.Count, other.Name))
				reported = reported || j < i && other.size == p.size
			}
		}
		if need > p.size && !reported {
			short = true
			problem := fmt.Sprintf("matches %s in %s, and the cluster needs %s", finding.Plural(p.size, "machine"), c.inventory(), strings.Join(names, " and "))
			c.findings.Add(p.At.Affinity.Error(problem, c.shortageFix(p)))
		}
	}
	if short {
		return
	}
	if usable := len(c.usable()); total > usable {
		c.findings.Add(pools[0].At.Affinity.Error(fmt.Sprintf("the groups need %d machines in all, and their selectors match %d between them", total, usable), "add machines, or lower a count"))
		return
	}
	for i, p := range pools {
		for _, earlier := range pools[:i] {
			if both := new(big.Int).And(p.members, earlier.members); both.Sign() != 0 && p.members.Cmp(earlier.members) != 0 {
				m := &c.Machines[both.TrailingZeroBits()]
				c.findings.Add(p.At.Affinity.Warning(fmt.Sprintf("shares the machine at %s with %s, so one group may take a machine that the other needs", c.where(m), earlier.Name), "give each group a label of its own"))
				break
			}
		}
	}
}

// usable returns the machines that some group may claim.
func (in *Inputs) usable() []*hardware.Machine {
	union := new(big.Int)
	for _, p := range in.pools {
		if p.Count > 0 {
			union.Or(union, p.members)
		}
	}
	var machines []*hardware.Machine
	for i := range in.Machines {
		if union.Bit(i) == 1 {
			machines = append(machines, &in.Machines[i])
		}
	}
	return machines
}

// shortageFix lists the labels that nearly match, or else some of those that exist.
func (c *checker) shortageFix(p pool) string {
	wanted := map[string]bool{}
	for _, term := range p.Affinity.Required {
		for key, value := range term.LabelSelector.MatchLabels {
			wanted[key+"="+value] = true
		}
		for _, expression := range term.LabelSelector.MatchExpressions {
			for _, value := range expression.Values {
				wanted[expression.Key+"="+value] = true
			}
		}
	}
	candidates := slices.Sorted(maps.Keys(wanted))
	// Edit distances are slow, and hints need not be complete.
	budget := len(wanted) + 20_000/max(1, len(candidates)*len(c.pools))
	var near, others []string
	seen := maps.Clone(wanted)
	for i := 0; i < min(len(c.Machines), maxHintRows) && len(seen) < budget && len(near) < maxListed; i++ {
		if p.members.Bit(i) == 1 {
			continue
		}
		m := &c.Machines[i]
		for _, key := range slices.Sorted(maps.Keys(m.Labels)) {
			label := key + "=" + m.Labels[key]
			if seen[label] {
				continue
			}
			seen[label] = true
			if _, found := finding.Nearest(label, candidates); found {
				near = append(near, fmt.Sprintf("%s has %s", c.where(m), label))
			} else if len(others) < maxListed {
				others = append(others, label)
			}
		}
	}
	const fix = "give more machines a matching label, change the selector, or lower the count"
	switch {
	case len(near) > 0:
		return "labels must match exactly, and " + strings.Join(near, ", ") + "; " + fix
	case len(others) > 0:
		return fix + "; other rows have " + strings.Join(others, ", ")
	}
	return fix
}

func (c *checker) inventory() string {
	if len(c.options.Known) > 0 {
		return strings.TrimSuffix("the state and "+c.csvPath, " and ")
	}
	return c.csvPath
}

func (in *Inputs) where(m *hardware.Machine) string {
	if m.Line == 0 {
		return "the state's row " + m.Hostname
	}
	return fmt.Sprintf("%s:%d", in.csvPath, m.Line)
}

// CheckAffinity returns the first fault in an affinity that no cluster file gave.
func CheckAffinity(affinity infrav1.HardwareAffinity) error {
	terms := slices.Clone(affinity.Required)
	for _, preference := range affinity.Preferred {
		terms = append(terms, preference.HardwareAffinityTerm)
	}
	for _, term := range terms {
		if _, err := metav1.LabelSelectorAsSelector(&term.LabelSelector); err != nil {
			return err
		}
	}
	return nil
}
