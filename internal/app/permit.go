package app

import (
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/app/stack"
	"github.com/ingot/ingot/internal/cluster/provider"
	"github.com/ingot/ingot/internal/machine/phase"
)

// sparesListed keeps the list of a cluster's machines within what an annotation holds.
const sparesListed = 500

// listing returns the machines that the cluster may claim, of all that a state may hold.
// earlier are those that it keeps from former runs.
func (p *Plan) listing(earlier []string) string {
	listed := slices.Clone(earlier)
	for _, g := range p.groups {
		listed = append(listed, p.candidates(g)...)
	}
	slices.Sort(listed)
	return strings.Join(slices.Compact(listed), " ")
}

// permits stores the rows, and returns the Cluster's annotations that say what it may erase. They
// take the place of what an earlier run left. The rows come first, since a Machine that waits
// would at once take what had a row's name until now.
func (o *operation) permits(ctx context.Context, plan *Plan, earlier []string) (map[string]string, error) {
	if err := o.importRows(ctx); err != nil {
		return nil, err
	}
	approved := slices.Clone(plan.approved)
	var reimaged []string
	var unclaimed []*tinkv1.Hardware
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(plan.erased, plan.reimaged)))) {
		machine := &tinkv1.Hardware{}
		if err := o.stack.Client.Get(ctx, key(name), machine); err != nil {
			return nil, err
		}
		// A node that stays has no install ahead of it to use the consent up.
		isKept := phase.IsProvisioned(machine) && !slices.Contains(plan.erased, name) && !slices.Contains(plan.approved, name)
		isReimaged := slices.Contains(plan.reimaged, name)
		if isReimaged && !isKept {
			o.progress.Say("--reimage covers %s", name)
			reimaged = append(reimaged, string(machine.UID))
		}
		if phase.IsClaimed(machine) {
			// Only a claim uses an approval up, and this install has its claim already.
			if slices.Contains(plan.erased, name) && !phase.IsProvisioned(machine) {
				approved = slices.DeleteFunc(approved, func(other string) bool { return other == name })
			}
			continue
		}
		if err := o.withdrawWipe(ctx, machine, endRunning); err != nil {
			return nil, err
		}
		// In a management cluster only the provider, which looks too, is on the machines' network.
		if !isReimaged && !o.at.Remote() {
			unclaimed = append(unclaimed, machine)
		}
	}
	if err := o.refuseRunning(ctx, unclaimed); err != nil {
		return nil, err
	}
	return map[string]string{
		provider.ListedAnnotation:       plan.listing(earlier),
		provider.ApproveEraseAnnotation: strings.Join(approved, ","),
		tinkv1.ReimageAnnotation:        strings.Join(reimaged, ","),
	}, nil
}

func (p *Plan) candidates(g *group) (names []string) {
	all := p.files.Candidates(g.install())
	for _, machine := range all[:min(len(all), g.Count+sparesListed)] {
		names = append(names, machine.Hostname)
	}
	return names
}

// Unconfirmed names, a line for each group, the machines that a new cluster would take from the store for want of a hardware.csv.
func (p *Plan) Unconfirmed() (lines []string) {
	if p.HardwareFile != "" || p.hasBegun() {
		return nil
	}
	for _, g := range p.groups {
		if names := strings.Join(p.candidates(g), ", "); names != "" {
			lines = append(lines, fmt.Sprintf("%s: erase %d of the free Hardware %s; any others become its spares", g.Name, g.Count, names))
		}
	}
	return lines
}

func (o *operation) annotate(ctx context.Context, annotations map[string]string) error {
	return annotate(ctx, o.stack.Client, o.name, annotations)
}

func annotate(ctx context.Context, store client.Client, name string, annotations map[string]string) error {
	cluster := &clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: stack.Namespace, Name: name}}
	patch := jsonOf(metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Annotations: annotations}})
	return store.Patch(ctx, cluster, client.RawPatch(types.MergePatchType, []byte(patch)))
}

// withdrawConsent keeps what a run has not used from holding for the installs that an `ingot serve` orders later.
// It works after Ctrl-C too, and fails only if there is no Cluster or no store to hold it.
func (o *operation) withdrawConsent(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), callPatience)
	defer cancel()
	_ = o.annotate(ctx, map[string]string{provider.ApproveEraseAnnotation: "", tinkv1.ReimageAnnotation: ""})
}
