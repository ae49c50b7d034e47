package cluster

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	anywherev1 "github.com/ingot/ingot/api/anywhere/v1alpha1"
	"github.com/ingot/ingot/internal/cluster/provider"
)

// approvers returns the objects whose annotation gives approval. Cluster API's
// Cluster is where a cluster that was applied by hand gets it, so it counts here too.
func (s *State) approvers() []client.Object { return []client.Object{&s.Object, &s.CAPI} }

func (s *State) approvals() (names []string) {
	for _, object := range s.approvers() {
		names = append(names, provider.Approvals(object)...)
	}
	return names
}

// takeApprovals grants what the annotation has just come to name, and returns those names.
//
// A name counts once, for the plan that stands when it appears. Git keeps it in place afterwards, and brings
// it along when a deleted Cluster is applied again, so one that was there before its plan never counts.
func (p *Plan) takeApprovals() (taken []string) {
	named, published := p.approvals(), ptr.Deref(p.Object.Status.Plan, anywherev1.Plan{})
	for _, n := range p.needs {
		if n.loss == "" || !slices.Contains(named, n.Machine) || slices.Contains(p.consent.SeenApprovals, n.Machine) {
			continue
		}
		wasShown := published.ID == p.id() && slices.Contains(published.Losses, anywherev1.Loss{Machine: n.Machine, Description: n.loss})
		// A name that has counted before may have come back with the manifest that made this plan.
		if wasShown || !n.Reimage && !slices.Contains(p.consent.PastApprovals, n.Machine) {
			p.consent.Grants = withGrant(p.consent.Grants, n.Grant)
			taken = append(taken, n.Machine)
		}
	}
	p.consent.SeenApprovals = named
	p.consent.PastApprovals = sets.List(sets.New(p.consent.PastApprovals...).Insert(taken...))
	return taken
}

// clearApprovals takes names that have counted out of the annotation, so that they can be given again.
// It leaves one that a tool applies, since that would put it back as if it were new.
func (r *round) clearApprovals(ctx context.Context, taken []string) error {
	for _, object := range r.approvers() {
		if IsApplied(object, anywherev1.ApproveEraseAnnotation) {
			continue
		}
		if err := provider.UseUpApprovals(ctx, r.store, object, taken...); err != nil {
			return err
		}
	}
	return nil
}

// describeWait says what waits for a yes, and how to give it.
func (p *Plan) describeWait() string {
	var descriptions, names []string
	for _, loss := range p.Losses() {
		descriptions, names = append(descriptions, loss.Description), append(names, loss.Machine)
	}
	text := fmt.Sprintf("this waits for approval: %s. Annotate the Cluster with %s=%s, or run `ingot upgrade cluster`, which asks",
		strings.Join(descriptions, "; "), anywherev1.ApproveEraseAnnotation, strings.Join(sets.List(sets.New(names...)), ","))
	if sets.New(names...).HasAny(p.consent.SeenApprovals...) {
		text += ". The annotation was there before this plan, and so does not count: take it off, and then give it again"
	}
	return text
}
