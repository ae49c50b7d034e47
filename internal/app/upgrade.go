package app

import (
	"context"
	"fmt"
	"slices"
	"time"

	anywherev1 "github.com/ingot/ingot/api/anywhere/v1alpha1"
	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/app/ui"
	"github.com/ingot/ingot/internal/base/finding"
)

// Upgrade is what it takes to make a running cluster as its file now says.
type Upgrade struct {
	*Plan
	// unanswered is set if the plan was made without the cluster's word.
	unanswered error
	newRows    []string
	// newOS is nil unless the only node is installed again, with its data.
	newOS *newOS
}

// PlanUpgrade changes nothing. The Upgrade is of use only if no finding is an error. It lets go of the
// store, which Run opens anew: only the plan tells which services that needs.
func PlanUpgrade(ctx context.Context, request Request) (*Upgrade, finding.List, error) {
	p, findings, err := open(ctx, request)
	if err != nil {
		return nil, nil, err
	}
	u := &Upgrade{Plan: p}
	if p.seen.Name == "" {
		return u, findings, nil
	}
	if !p.seen.Exists() || !p.seen.Initialized() {
		return nil, nil, fmt.Errorf("%s holds no running cluster %s: `ingot create cluster` makes one, or resumes", p.Describe(), p.seen.Name)
	}
	p.keepsOtherRows = true
	known := p.seen.Given()
	findings = append(p.load(findings, known, false), warnIfApplied(p.seen.State, "puts the old ones back")...)
	if findings.HasErrors() {
		return u, findings, nil
	}
	for _, row := range p.Machines {
		if !slices.ContainsFunc(known, func(m hardware.Machine) bool { return m.Hostname == row.Hostname }) {
			u.newRows = append(u.newRows, row.Hostname)
		}
	}
	findings.Add(p.inspect(ctx)...)
	if p.order.GetsNewOS() && !findings.HasErrors() {
		return u, append(findings, u.planNewOS(ctx)...), nil
	}
	findings.Add(p.order.Decide(ctx)...)
	return u, slices.Concat(findings, u.checkRemovals(), p.warnOfChangedRows(), u.askCluster(ctx)), nil
}

func (u *Upgrade) checkRemovals() (findings finding.List) {
	for _, name := range u.Choices.RemoveNodes {
		// A run that was cut short may have begun to remove it, or finished.
		n := u.seen.NodeNamed(name)
		if n == nil && u.seen.HardwareNamed(name) == nil || n != nil && !u.order.IsLeaver(n) && !u.seen.IsToGo(n) {
			at := finding.Place{Field: "--remove-node", Value: name}
			findings.Add(at.Error("is not a worker of a group that shrinks by enough", "name a worker, and lower its group's count"))
		}
	}
	return findings
}

// askCluster compares the plan with the running cluster.
func (u *Upgrade) askCluster(ctx context.Context) (findings finding.List) {
	nodes, err := u.order.LiveNodes(ctx)
	// A node that is being changed takes the API down for a while. To go on with that asks nothing of the answer.
	if err != nil && u.seen.IsChangingInPlace() && len(u.order.Grants()) == 0 {
		return nil
	}
	if err != nil {
		u.unanswered = fmt.Errorf("the cluster does not answer, so nothing was changed: %w", err)
		findings.Add(finding.Place{}.Warning("the cluster cannot be asked for its nodes and their volumes: "+err.Error(), ""))
	}
	return append(findings, u.order.CheckLiveNodes(nodes)...)
}

// Steps returns the plan, a line for each step.
func (u *Upgrade) Steps() (lines []string) {
	if u.newOS != nil {
		return u.newOS.steps()
	}
	for _, name := range u.newRows {
		lines = append(lines, "list the machine "+name)
	}
	return append(lines, u.order.Steps()...)
}

// Losses returns what the user has to agree to.
func (u *Upgrade) Losses() []string {
	if u.newOS != nil {
		return u.newOS.losses()
	}
	return u.Plan.Losses()
}

// Check is doctor for what the upgrade needs. One that installs nothing serves no machine.
func (u *Upgrade) Check(ctx context.Context) (findings finding.List) {
	if u.unanswered != nil {
		return finding.List{finding.Place{}.Error(u.unanswered.Error(), "")}
	}
	if u.order.Boots() {
		u.Network, findings = u.check(ctx, u.network(u.files.Usable(), u.Cluster.ISOBoot), u.HardwareFile)
		findings.Add(u.checkMachinesURLs(ctx)...)
	}
	return append(u.fetchAddOns(ctx), findings...)
}

// Run returns once the cluster is as the file says. If it is cut short, the same
// command resumes. timeout limits the wait for the machines; zero means none.
func (u *Upgrade) Run(ctx context.Context, timeout time.Duration, progress *ui.Progress) error {
	if u.newOS != nil {
		return u.newOS.run(ctx, timeout, progress)
	}
	return u.connect(ctx, u.job(), progress, func(ctx context.Context, s *session) error {
		wanted := goal{condition: anywherev1.Reconciled, missing: "the upgrade is not over", timeout: timeout, servesMachines: u.order.Boots()}
		return s.carryOut(ctx, u.Plan, wanted)
	})
}
