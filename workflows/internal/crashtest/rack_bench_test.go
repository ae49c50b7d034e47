//go:build e2e

package crashtest

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/client"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/workflows/internal/sitetest"
)

// BenchmarkWorkflowsAtOnce prints how the time grows with the number of agents, and how it compares with the first release's.
func BenchmarkWorkflowsAtOnce(b *testing.B) {
	const few, many, growthTarget, shareTarget = 100, 1000, 12, 0.5
	verdict := map[bool]string{true: "met", false: "MISSED"}
	s := newSite(b, 0)
	// The short run is the one that chance can bend, so it is the median of three.
	before, long := s.installAtOnce(few), s.installAtOnce(many)
	shorts := []time.Duration{before, s.installAtOnce(few), s.installAtOnce(few)}
	slices.Sort(shorts)
	growth := long.Seconds() / shorts[1].Seconds()
	fmt.Printf("\nfive actions each, none lost: %d agents in %.2f s (%.2f to %.2f), %d in %.2f s: %.1fx, target at most %dx: %s\n",
		few, shorts[1].Seconds(), shorts[0].Seconds(), shorts[2].Seconds(), many, long.Seconds(), growth, growthTarget, verdict[growth <= growthTarget])

	s.program = sitetest.InstallFirstRelease(b)
	old := s.installAtOnce(many)
	share := long.Seconds() / old.Seconds()
	fmt.Printf("the first release takes %.2f s for %d: %.2fx, target at most %.1fx: %s\n", old.Seconds(), many, share, shareTarget, verdict[share <= shareTarget])
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(growth, "x-100-agents")
	b.ReportMetric(share, "x-first-release")
}

// installAtOnce has a new server run a Workflow on each of so many machines. It
// returns the time from their netboot to the last acknowledgement.
func (s *site) installAtOnce(machines int) time.Duration {
	ctx, cancel := context.WithTimeout(s.Context(), 4*patience)
	defer cancel()
	s.reset(machines)
	defer s.serve().AwaitText(saysReady).Kill()
	store := s.store()
	s.must(store.Create(ctx, template("install", fiveActions)))
	forAll := func(atOnce int, step func(context.Context, *machine) error) {
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(atOnce)
		for _, m := range s.machines {
			group.Go(func() error { return step(ctx, m) })
		}
		s.must(group.Wait())
	}
	forAll(8, func(ctx context.Context, m *machine) error { return store.Create(ctx, m.workflow("install", 0)) })
	forAll(8, func(ctx context.Context, m *machine) error {
		return sitetest.Persist(ctx, func() error {
			workflow := m.workflow("install", 0)
			err := store.Get(ctx, client.ObjectKeyFromObject(workflow), workflow)
			if err == nil && workflow.Status.State != tinkv1.WorkflowStatePending {
				err = fmt.Errorf("the Workflow of %s is not rendered: %+v", m.name, workflow.Status)
			}
			return err
		})
	})

	begun := time.Now()
	forAll(machines, func(ctx context.Context, m *machine) error { return m.install(ctx, func() {}) })
	took := time.Since(begun)
	s.wantInstalled(store, machines)
	return took
}
