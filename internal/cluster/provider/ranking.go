package provider

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	infrav1 "github.com/ingot/ingot/api/infrastructure/v1beta1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/machine/phase"
)

// ranking is a HardwareAffinity, ready to apply.
type ranking struct {
	required  []labels.Selector
	preferred []preference
}

type preference struct {
	selector labels.Selector
	weight   int32
}

func newRanking(affinity *infrav1.HardwareAffinity) (ranking, error) {
	var r ranking
	if affinity == nil {
		return r, nil
	}
	for _, term := range affinity.Required {
		selector, err := metav1.LabelSelectorAsSelector(&term.LabelSelector)
		if err != nil {
			return r, err
		}
		r.required = append(r.required, selector)
	}
	for _, term := range affinity.Preferred {
		selector, err := metav1.LabelSelectorAsSelector(&term.HardwareAffinityTerm.LabelSelector)
		if err != nil {
			return r, err
		}
		r.preferred = append(r.preferred, preference{selector, term.Weight})
	}
	return r, nil
}

// bestFor returns the best Hardware for an image, whose architecture may be unknown.
func (r ranking) bestFor(image arch.Arch, all []tinkv1.Hardware) *tinkv1.Hardware {
	best := r.best(image, all)
	if best == nil && image == arch.ARM64 {
		// A row that names no architecture is listed as x86_64. If it is, the
		// engine refuses the image before the disk is touched.
		return r.best(arch.AMD64, all)
	}
	return best
}

// best returns the free Hardware of an architecture with the highest sum of weights,
// and of those the first by name. It returns nil if none will do.
func (r ranking) best(wanted arch.Arch, all []tinkv1.Hardware) *tinkv1.Hardware {
	var (
		best      *tinkv1.Hardware
		bestScore int32
	)
	for i := range all {
		hardware := &all[i]
		if phase.IsClaimed(hardware) || !hardware.DeletionTimestamp.IsZero() || bootNIC(hardware) == nil || !r.admits(hardware.Labels) {
			continue
		}
		// Its release would switch it off.
		if !hardware.AllowsWorkflow(bootNIC(hardware).MAC) {
			continue
		}
		if listed, _ := arch.Parse(bootNIC(hardware).Arch); wanted != "" && cmp.Or(listed, arch.AMD64) != wanted {
			continue
		}
		if score := r.score(hardware.Labels); best == nil || score > bestScore || score == bestScore && hardware.Name < best.Name {
			best, bestScore = hardware, score
		}
	}
	return best
}

func (r ranking) admits(set labels.Set) bool {
	return len(r.required) == 0 || slices.ContainsFunc(r.required, func(selector labels.Selector) bool { return selector.Matches(set) })
}

func (r ranking) score(set labels.Set) (sum int32) {
	for _, p := range r.preferred {
		if p.selector.Matches(set) {
			sum += p.weight
		}
	}
	return sum
}
