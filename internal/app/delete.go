package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	bmcv1 "github.com/ingot/ingot/api/bmc/v1alpha1"
	infrav1 "github.com/ingot/ingot/api/infrastructure/v1beta1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/app/preflight"
	"github.com/ingot/ingot/internal/app/stack"
	"github.com/ingot/ingot/internal/app/ui"
	"github.com/ingot/ingot/internal/base/conflict"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/cluster"
	"github.com/ingot/ingot/internal/cluster/nodesettings"
	"github.com/ingot/ingot/internal/machine/phase"
)

// releasePatience is for machines that are asked to shut down.
const releasePatience = 5 * time.Minute

// DeleteRequest is the command line of `delete cluster`.
type DeleteRequest struct {
	Site
	Name string
	// Force cuts the power without asking the machines to shut down.
	Wipe, Force bool
	Reimage     Reimage
}

// Deletion is a cluster that is about to be deleted. It needs only the store,
// and never the cluster itself.
type Deletion struct {
	DeleteRequest

	// gone is set if an earlier run has deleted the cluster, and left only data on disks.
	gone  bool
	seen  *cluster.State
	nodes []*cluster.Node
	// holdings are the disks with the cluster's data, those of former nodes too.
	holdings []holding
	network  preflight.Plan
}

// PlanDeletion changes nothing. The Deletion is of use only if no finding is an error.
func PlanDeletion(ctx context.Context, request DeleteRequest) (*Deletion, finding.List, error) {
	seen, err := look(ctx, request.Location, request.Name)
	if err != nil {
		return nil, nil, err
	}
	if err := refuseForeign(seen.State, request.Location); err != nil && request.Remote() {
		return nil, nil, err
	}
	findings := warnIfApplied(seen.State, "brings them back, to wait for approval")
	d := &Deletion{DeleteRequest: request}
	d.survey(seen.State)
	// A deletion that was cut short may have left nothing but its note and the keys.
	_, err = os.Stat(d.notePath())
	d.gone = errors.Is(err, fs.ErrNotExist) && seen.IsGone()
	switch {
	case d.gone && len(d.holdings) == 0:
		return nil, nil, fmt.Errorf("%s holds no cluster %s: run this where the cluster was made, or pass its --state-dir or --kubeconfig", d.Describe(), d.Name)
	case !d.Wipe || len(d.holdings) == 0:
		return d, findings, nil
	}
	free := slices.DeleteFunc(slices.Clone(d.holdings), func(h holding) bool { return d.isAnothers(h) })
	var siteFindings finding.List
	d.network, siteFindings = d.checkWipe(ctx, free, d.Reimage)
	return d, append(findings, siteFindings...), nil
}

// survey finds the cluster's machines, and every disk that holds its data.
func (d *Deletion) survey(f *cluster.State) {
	d.seen = f
	d.nodes, d.holdings = f.Where((*cluster.Node).Chosen), nil
	for _, machine := range f.Hardware {
		installs := slices.Clone(machine.Status.Installs)
		if n := f.NodeNamed(machine.Name); n != nil && n.Installed() {
			installs = phase.InstallsOfNode(machine, d.Name)
		}
		installs = slices.DeleteFunc(installs, func(install tinkv1.Install) bool { return install.Cluster != d.Name })
		if len(installs) > 0 {
			d.holdings = append(d.holdings, newHolding(machine, installs))
		}
	}
}

// isAnothers tells whether a former node now works for another cluster, on another disk.
func (d *Deletion) isAnothers(h holding) bool {
	return phase.IsClaimed(h.hardware) && !slices.ContainsFunc(d.nodes, func(n *cluster.Node) bool { return n.Hardware.UID == h.hardware.UID })
}

func (d *Deletion) wipes(h holding) bool { return d.Wipe && !d.isAnothers(h) }

func (d *Deletion) notePath() string { return filepath.Join(d.StateDir, "deleting."+d.Name) }

// Steps returns what the user is asked to agree to, a line for each step. It is empty if there is nothing to do.
func (d *Deletion) Steps() (lines []string) {
	if !d.gone {
		lines = append(lines, "delete the cluster "+d.Name+" from "+d.Describe()+", with its keys and its kubeconfig")
		if copied := d.OldCopy(); copied != "" {
			lines = append(lines, "delete "+copied+", the folder as it was before its migration, which holds keys too")
		}
	}
	for _, n := range d.nodes {
		switch name := n.Hardware.Name; {
		case !n.UsesBMC():
			lines = append(lines, "release "+name+", which has no BMC and so runs on")
		case d.Force:
			lines = append(lines, "cut the power of "+name)
		default:
			lines = append(lines, "shut down "+name)
		}
	}
	for _, h := range d.holdings {
		if d.wipes(h) {
			lines = append(lines, h.wipeStep())
		}
	}
	return lines
}

// Run returns what is left for the user to do.
func (d *Deletion) Run(ctx context.Context, progress *ui.Progress) (remains []string, err error) {
	if len(d.Steps()) == 0 {
		return d.dataLeft(), nil
	}
	wiped := slices.DeleteFunc(slices.Clone(d.holdings), func(h holding) bool { return !d.wipes(h) })
	about := job{subject: d.Name, server: stack.Options{Network: d.network.Network}}
	for _, h := range d.holdings {
		about.machines = append(about.machines, h.hardware.Name)
	}
	err = d.connect(ctx, about, progress, func(ctx context.Context, s *session) error {
		if err := d.recheck(ctx, s); err != nil {
			return err
		}
		if !d.gone {
			if remains, err = d.release(ctx, s); err != nil {
				return err
			}
		}
		if len(wiped) == 0 {
			return nil
		}
		if err := s.wipe(ctx, wiped, d.Reimage); err != nil {
			return fmt.Errorf("%w\nThe cluster is deleted, but not all of its data. "+
				"For a disk that is still in its machine, mend the cause, and run the same command again", err)
		}
		return nil
	})
	return append(remains, d.dataLeft()...), err
}

// release deletes the cluster and its keys, and leaves every disk as it is.
func (d *Deletion) release(ctx context.Context, s *session) (remains []string, err error) {
	if err := errors.Join(os.MkdirAll(d.StateDir, 0o700), os.WriteFile(d.notePath(), nil, 0o600)); err != nil {
		return nil, err
	}
	for _, n := range d.nodes {
		if d.Force && n.UsesBMC() {
			if err := s.cutPower(ctx, n); err != nil {
				return nil, err
			}
		}
	}
	if err := s.deleteCluster(ctx, d.seen); err != nil {
		return nil, err
	}
	for _, n := range d.nodes {
		if d.Wipe || !n.Installed() {
			continue
		}
		if err := checkOff(ctx, s.store, n); err != nil {
			remains = append(remains, fmt.Sprintf("%s may still run, and hold its addresses: %v", n.Hardware.Name, err))
		}
	}
	traces, err := d.Scrub()
	if traces != "" {
		remains = append(remains, traces)
	}
	return remains, cmp.Or(err, d.removeFiles())
}

// deleteCluster returns once the controllers have released the machines.
func (s *session) deleteCluster(ctx context.Context, seen *cluster.State) error {
	if seen.Object.UID != "" {
		shared, err := sharedConfigs(ctx, s.store, seen.Object.Namespace, seen.Name)
		if err == nil {
			err = s.store.Delete(ctx, &seen.Object, client.Preconditions{UID: &seen.Object.UID})
		}
		if client.IgnoreNotFound(err) != nil {
			return err
		}
		if err := s.deleteConfigs(ctx, seen, shared); err != nil {
			return err
		}
	}
	begun := time.Now()
	return await(ctx, func(ctx context.Context) (bool, error) {
		now, err := cluster.ReadState(ctx, s.store, nil, seen.Name)
		switch {
		case err != nil:
			return false, err
		case time.Since(begun) > releasePatience:
			why := ""
			if len(now.Nodes) > 0 {
				why = " (" + now.Nodes[0].Obstacle() + ")"
			}
			return false, fmt.Errorf("the controllers did not remove the cluster within %s%s; the server's log tells why", releasePatience, why)
		case now.Object.UID != "" && now.Object.UID != seen.Object.UID:
			// A GitOps tool has made it anew, which it could only once the old one was gone.
			return true, nil
		case now.Object.UID != "":
			return false, nil
		}
		// Cluster API's objects may have come without a Cluster, and so without a controller to delete them.
		isGone, err := cluster.Remove(ctx, s.store, s.store, seen.Name)
		if !isGone {
			return false, conflict.Ignore(err)
		}
		return true, cluster.DeleteAttachments(ctx, s.store, seen.Name, 0)
	})
}

// cutPower takes the place of the Job with which the provider asks a machine to shut down.
func (s *session) cutPower(ctx context.Context, n *cluster.Node) error {
	store := s.store
	meta := metav1.ObjectMeta{
		Namespace: stack.Namespace, Name: n.Machine.Name + "-poweroff",
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(&n.Machine, infrav1.GroupVersion.WithKind("TinkerbellMachine"))},
	}
	spec := bmcv1.JobSpec{
		MachineRef: bmcv1.MachineRef{Name: n.Hardware.Spec.BMCRef.Name, Namespace: stack.Namespace},
		Tasks:      []bmcv1.Action{{PowerAction: new(bmcv1.PowerHardOff)}},
	}
	return await(ctx, func(ctx context.Context) (bool, error) {
		job := &bmcv1.Job{ObjectMeta: meta, Spec: spec}
		if err := store.Create(ctx, job); !apierrors.IsAlreadyExists(err) {
			return true, err
		}
		return false, client.IgnoreNotFound(store.Delete(ctx, job))
	})
}

func (d *Deletion) removeFiles() (err error) {
	sshKey := filepath.Join(d.Name, nodesettings.SSHKeyFile)
	for _, file := range []string{sshKey, sshKey + ".pub", KubeconfigOf(d.Name), managerNote(d.Name), d.notePath()} {
		if removeErr := os.Remove(file); !errors.Is(removeErr, fs.ErrNotExist) {
			err = errors.Join(err, removeErr)
		}
	}
	_ = os.Remove(d.Name) // It stays if it holds anything else.
	return err
}

// dataLeft names the disks that this deletion does not erase.
func (d *Deletion) dataLeft() (lines []string) {
	for _, h := range d.holdings {
		switch {
		case d.isAnothers(h):
			lines = append(lines, h.describe()+" keeps the cluster's data and keys, and the machine is in another cluster now")
		case !d.Wipe:
			lines = append(lines, h.describe()+" keeps the cluster's data and keys; `ingot wipe "+h.hardware.Name+"` erases them")
		}
	}
	return lines
}

// recheck holds the deletion to what the user agreed to. An `ingot serve` may have been at work while the question stood.
func (d *Deletion) recheck(ctx context.Context, s *session) error {
	now, err := cluster.ReadState(ctx, s.store, s.store, d.Name)
	if err != nil {
		return err
	}
	agreed := d.Steps()
	isAnother := now.Object.UID != "" && now.Object.UID != d.seen.Object.UID
	d.survey(now)
	if isAnother || slices.ContainsFunc(d.Steps(), func(step string) bool { return !slices.Contains(agreed, step) }) {
		return fmt.Errorf("%s has changed since these steps were listed, so nothing was deleted: run the same command again", d.Name)
	}
	return nil
}

func checkOff(ctx context.Context, store client.Reader, n *cluster.Node) error {
	if !n.UsesBMC() {
		return errors.New("switch it off")
	}
	power, err := readPower(ctx, store, cluster.Key(n.Hardware.Spec.BMCRef.Name))
	if err == nil && power != bmcv1.Off {
		err = fmt.Errorf("its BMC reports the power as %s", power)
	}
	return err
}
