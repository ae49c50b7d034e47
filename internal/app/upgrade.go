package app

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/app/ui"
	"github.com/ingot/ingot/internal/base/conflict"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/cluster/provider"
	"github.com/ingot/ingot/internal/input"
)

// Upgrade is what it takes to make a running cluster as its file now says.
type Upgrade struct {
	*Plan
	fleet   *fleet
	changes []change
	// leavers go for good, and replaced are installed anew or give way to a spare.
	leavers, replaced []*node
	// unanswered is set if the plan was made without the cluster's word.
	unanswered error
	newRows    []string
	// erasures are the lines of the plan that name the machines to be erased.
	erasures []string
	// boots is set if a machine has to be installed, now or from a run that was cut short.
	boots bool
}

// PlanUpgrade changes nothing. remove names the nodes to take if a group shrinks.
// The Upgrade is of use only if no finding is an error. It lets go of the store, which
// Run opens anew: only the plan tells which services that needs, and no controller may act before it.
func PlanUpgrade(ctx context.Context, request Request, name string, remove []string) (*Upgrade, finding.List, error) {
	seen, err := look(ctx, request.Location, name)
	if err != nil {
		return nil, nil, err
	}
	f, known := seen.fleet, seen.machines
	if !f.exists() || !f.initialized() {
		return nil, nil, fmt.Errorf("%s holds no running cluster %s: `ingot create cluster` makes one, or resumes", request.Describe(), name)
	}
	plan, findings := load(request, input.Options{Known: seen.given(), Without: remove}, seen)
	findings.Add(warnIfApplied(f, "puts the old ones back, and so may replace workers a second time")...)
	u := &Upgrade{Plan: plan, fleet: f}
	if findings.HasErrors() {
		return u, findings, nil
	}
	findings.Add(plan.recognizeImages(ctx)...)
	findings.Add(plan.planReimage()...)
	findings.Add(u.compare(remove, known)...)
	for _, row := range plan.Machines {
		if !slices.ContainsFunc(known, func(m hardware.Machine) bool { return m.Hostname == row.Hostname }) {
			u.newRows = append(u.newRows, row.Hostname)
		}
	}
	for _, n := range f.where((*node).joined) {
		if plan.changedRow(n) != nil {
			findings.Add(finding.Place{File: request.HardwareFile, Value: n.hardware.Name}.Warning(
				"is a node, so the changes to its row wait until it has left the cluster, all but those to its BMC", ""))
		}
	}
	u.boots = slices.ContainsFunc(u.changes, func(c change) bool { return c.installs() || c.count() > c.stored.count }) ||
		!f.hasItsShape() || slices.ContainsFunc(f.nodes, func(n *node) bool { return !n.joined() })
	if u.boots && !findings.HasErrors() {
		// An image's architecture decides which machines are erased.
		findings.Add(u.checkImages(ctx, u.installing())...)
	}
	findings.Add(u.planErasures()...)
	return u, append(findings, u.askCluster(ctx)...), nil
}

func (u *Upgrade) compare(remove []string, known []hardware.Machine) (findings finding.List) {
	u.changes, findings = u.Plan.changes(u.fleet)
	for i := range u.changes {
		u.changes[i].chooseLeavers(remove)
		u.leavers = append(u.leavers, u.changes[i].leavers...)
	}
	for _, name := range remove {
		// A run that was cut short may have begun to remove it, or finished.
		n, isKnown := u.fleet.nodeNamed(name), slices.ContainsFunc(known, func(m hardware.Machine) bool { return m.Hostname == name })
		if n == nil && !isKnown || n != nil && !slices.Contains(u.leavers, n) && !n.leaving() && !u.fleet.isToGo(n) {
			findings.Add(finding.Place{Field: "--remove-node", Value: name}.Error("is not a worker of a group that shrinks by enough", "name a worker, and lower its group's count"))
		}
	}
	return findings
}

func (u *Upgrade) planErasures() (findings finding.List) {
	for _, group := range u.groups {
		// A group with no change may still lack what a run that was cut short ordered.
		c := u.fleet.unchanged(group, u.objectName(group))
		if i := slices.IndexFunc(u.changes, func(c change) bool { return c.wanted == group }); i >= 0 {
			c = &u.changes[i]
		}
		c.spares = u.sparesFor(group, u.fleet, u.leavers)
		findings.Add(c.checkSpares()...)
		u.replaced = append(u.replaced, c.replaced()...)
		if erased := c.erases(u.fleet); len(erased) > 0 {
			u.expectErasing(erased)
			u.erasures = append(u.erasures, group.Name+": erase, as needed, "+strings.Join(erased, ", "))
		}
	}
	for _, n := range u.replaced {
		u.approved = append(u.approved, n.hardware.Name)
	}
	return findings
}

// askCluster compares the plan with the running cluster, and learns what its nodes would lose.
func (u *Upgrade) askCluster(ctx context.Context) (findings finding.List) {
	var volumes map[string][]string
	nodes, err := u.seen.liveNodes(ctx)
	if err == nil && len(u.leavers)+len(u.replaced) > 0 {
		volumes, err = u.seen.workload.localVolumes(ctx, nodes)
	}
	if err != nil {
		u.unanswered = fmt.Errorf("the cluster does not answer, so nothing was changed: %w", err)
		findings.Add(finding.Place{}.Warning("the cluster cannot be asked for its nodes and their volumes: "+err.Error(), ""))
	}
	for _, n := range slices.Concat(u.leavers, u.replaced) {
		// To an old copy of the state, a working node may look like an install that has yet to finish.
		if !n.installed() && !n.joined() && provider.NodeOf(&n.hardware, nodes) == nil {
			continue
		}
		line := "remove the node " + n.hardware.Name
		if names := volumes[n.hardware.Name]; len(names) > 0 {
			line += ", and lose its local volumes " + strings.Join(names, ", ")
		}
		if slices.Contains(u.replaced, n) {
			line += "; erase it if it is needed again"
		}
		u.losses = append(u.losses, line)
	}
	return append(findings, u.checkLiveNodes(nodes)...)
}

// checkSpares reports a replacement that would wait for a spare machine for ever.
func (c *change) checkSpares() finding.List {
	if len(c.settings) == 0 || c.wanted.controlPlane {
		return nil
	}
	// Where no worker works, there is none to keep.
	if !slices.ContainsFunc(c.stored.nodes, (*node).joined) {
		c.wanted.Rollout.MaxUnavailable = max(c.count(), 1)
	}
	if c.wanted.Rollout.MaxUnavailable > 0 || len(c.stored.nodes)-len(c.leavers)+len(c.spares) > c.count() {
		return nil
	}
	return finding.List{c.wanted.At.Count.Error("the workers of "+c.wanted.Name+" must be replaced, and there is no spare machine to start with",
		"list one; or, to do without one worker at a time, give the group upgradeRolloutStrategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}")}
}

// Steps returns the plan, a line for each step.
func (u *Upgrade) Steps() (lines []string) {
	for _, name := range u.newRows {
		lines = append(lines, "list the machine "+name)
	}
	for _, c := range u.changes {
		lines = append(lines, c.describe()...)
	}
	lines = append(lines, u.erasures...)
	if len(lines) > 0 && !u.hasWorkers() && u.fleet.controlPlane.Spec.KubeadmConfigSpec.InitConfiguration.NodeRegistration.Taints == nil {
		lines = append(lines, "leave pods nowhere to run, until you run: kubectl taint nodes --all node-role.kubernetes.io/control-plane-")
	}
	return lines
}

// Check is doctor for what the upgrade needs. One that installs nothing serves no machine.
func (u *Upgrade) Check(ctx context.Context) (findings finding.List) {
	if u.unanswered != nil {
		return finding.List{finding.Place{}.Error(u.unanswered.Error(), "")}
	}
	addOnFindings := u.fetchAddOns(ctx)
	if !u.boots {
		return addOnFindings
	}
	u.Network, findings = u.check(ctx, u.network(u.files.Usable()), u.HardwareFile)
	return append(addOnFindings, findings...)
}

func (u *Upgrade) installing() (groups []*group) {
	for _, c := range u.changes {
		if c.installs() {
			groups = append(groups, c.wanted)
		}
	}
	return groups
}

// Run returns once the cluster is as the file says. If it is cut short, the same
// command resumes. timeout limits the wait for the machines; zero means none.
func (u *Upgrade) Run(ctx context.Context, timeout time.Duration, progress *ui.Progress) error {
	options := u.stackOptions(progress)
	options.KeepOtherRows = true
	return operate(ctx, u.Cluster.Name, u.Location, options, func(ctx context.Context, o *operation) (err error) {
		f, err := o.readFleet(ctx)
		if err != nil {
			return err
		}
		defer o.withdrawConsent(ctx)
		w := o.newWatch(u.Plan, func() {})
		if err := w.takeForGranted(ctx, f); err != nil {
			return err
		}
		if err := u.prepare(ctx, o, f); err != nil {
			return err
		}
		if u.boots {
			if err := o.serveMachines(ctx, func() bool { return true }); err != nil {
				return err
			}
		}
		defer o.warnIfLeft(&err)
		for _, c := range u.changes {
			if err := u.apply(ctx, o, c); err != nil {
				return err
			}
		}
		if err := o.awaitMachines(ctx, timeout, "the upgrade is not over", w.round); err != nil {
			return err
		}
		return w.relabel(ctx)
	})
}

func (u *Upgrade) prepare(ctx context.Context, o *operation, f *fleet) error {
	if err := o.followImages(ctx, u.Plan, f); err != nil {
		return err
	}
	if groups := u.installing(); len(groups) > 0 {
		if err := errors.Join(u.ensureSSHKey(o.progress.Say), o.readyImages(ctx, groups, f)); err != nil {
			return err
		}
	}
	// A spare that no group selects now stays listed.
	var listed []string
	for _, m := range u.files.Machines {
		if slices.Contains(f.listed(), m.Hostname) {
			listed = append(listed, m.Hostname)
		}
	}
	return o.retry(ctx, u.Plan, f, listed)
}

// takeForGranted keeps an old node that is down from holding up the upgrade.
func (w *watch) takeForGranted(ctx context.Context, f *fleet) error {
	for _, n := range f.where((*node).joined) {
		w.machines[n.owner.UID] = &watched{last: n, done: !n.firstBootRuns()}
	}
	return w.serve(ctx)
}

func (w *watch) relabel(ctx context.Context) error {
	f, err := w.readFleet(ctx)
	if err != nil {
		return err
	}
	nodes, err := w.nodes.List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, node := range nodes.Items {
		if n := f.nodeNamed(node.Name); n != nil {
			err = errors.Join(err, client.IgnoreNotFound(w.label(ctx, f, n, node.UID)))
		}
	}
	return err
}

func (u *Upgrade) apply(ctx context.Context, o *operation, c change) error {
	store := o.stack.Client
	if c.wanted == nil {
		return client.IgnoreNotFound(store.Delete(ctx, c.stored.object))
	}
	for _, n := range c.leavers {
		if err := update(ctx, store, &n.owner, func() { metav1.SetMetaDataAnnotation(&n.owner.ObjectMeta, clusterv1.DeleteMachineAnnotation, "") }); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	if !c.installs() {
		return errors.Join(u.renewPasswords(ctx, store, c.wanted), update(ctx, store, c.stored.object, func() { c.wanted.setShape(c.stored.object) }))
	}
	objects, err := u.groupObjects(c.wanted)
	if err == nil {
		c.wanted.noteContent(objects, u.objectName(c.wanted))
		err = o.store(ctx, objects)
	}
	if err != nil || c.isNew() {
		return err
	}
	wanted, stored := objects[len(objects)-1].(*clusterv1.MachineDeployment), c.stored.object.(*clusterv1.MachineDeployment)
	return update(ctx, store, stored, func() {
		stored.Spec.Template.Spec, stored.Annotations[settingsAnnotation] = wanted.Spec.Template.Spec, wanted.Annotations[settingsAnnotation]
		stored.Annotations[contentAnnotation] = c.wanted.content
		stored.Spec.Template.Annotations = wanted.Spec.Template.Annotations
		c.wanted.setShape(stored)
	})
}

// renewPasswords is for the nodes that a group is yet to get. A Secret's name does not depend on the passwords in it.
func (u *Upgrade) renewPasswords(ctx context.Context, store client.Client, g *group) error {
	_, secrets, err := u.kubeadmConfig(g)
	for _, secret := range secrets {
		err = errors.Join(err, client.IgnoreNotFound(store.Patch(ctx, secret, client.Merge)))
	}
	return err
}

func update(ctx context.Context, store client.Client, object client.Object, edit func()) error {
	return conflict.Retry(retry.DefaultBackoff, func() error {
		if err := store.Get(ctx, client.ObjectKeyFromObject(object), object); err != nil {
			return err
		}
		edit()
		return store.Update(ctx, object)
	})
}
