package cluster

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	bmcv1 "github.com/ingot/ingot/api/bmc/v1alpha1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/apiserver"
	"github.com/ingot/ingot/internal/bmc"
	"github.com/ingot/ingot/internal/certificates"
	"github.com/ingot/ingot/internal/finding"
	"github.com/ingot/ingot/internal/nodesettings"
	"github.com/ingot/ingot/internal/preflight"
	"github.com/ingot/ingot/internal/stack"
	"github.com/ingot/ingot/internal/ui"
)

// Deletion is a cluster that is about to be deleted. It needs only the store,
// and never the cluster itself.
type Deletion struct {
	Site
	Name string
	Wipe bool

	// wiped is set once the disks are erased.
	wiped   bool
	uid     types.UID
	nodes   []*node
	network preflight.Plan
}

// PlanDeletion changes nothing. The Deletion is of use only if no finding is an error.
func PlanDeletion(ctx context.Context, site Site, name string, wipe bool) (*Deletion, finding.List, error) {
	seen, err := look(ctx, site.Location, name)
	if err != nil {
		return nil, nil, err
	}
	f := seen.fleet
	findings := warnIfApplied(f, "makes the cluster anew, which erases its machines")
	// A deletion that was cut short may have left nothing but its note and the keys.
	d := &Deletion{Site: site, Name: name, Wipe: wipe, uid: f.cluster.UID, nodes: f.where((*node).chosen)}
	note, err := os.ReadFile(d.notePath())
	if err != nil && f.cluster.UID == "" && f.controlPlane.UID == "" {
		return nil, nil, fmt.Errorf("%s holds no cluster %s: run this where the cluster was made, or pass its --state-dir or --kubeconfig", site.Describe(), name)
	}
	switch d.wiped = !f.exists() && string(note) == wipedNote; {
	case d.wiped || !wipe || len(d.nodes) == 0:
		return d, findings, nil
	case !f.exists():
		return nil, nil, fmt.Errorf("the deletion of %s has begun, so it is too late for --wipe: leave it out", name)
	}
	machines := slices.DeleteFunc(seen.machines, func(m hardware.Machine) bool { return !d.has(m.Hostname) })
	var siteFindings finding.List
	d.network, siteFindings = site.check(ctx, site.network(machines), "")
	return d, append(findings, siteFindings...), nil
}

// wipedNote is in the note of a deletion that has erased the disks.
const wipedNote = "wiped"

func (d *Deletion) notePath() string { return filepath.Join(d.StateDir, "deleting."+d.Name) }

func (d *Deletion) has(hostname string) bool {
	return slices.ContainsFunc(d.nodes, func(n *node) bool { return n.hardware.Name == hostname })
}

// Steps returns what the user is asked to agree to, a line for each step.
func (d *Deletion) Steps() []string {
	lines := []string{"delete the cluster " + d.Name + " from " + d.Describe() + ", with its keys and its kubeconfig"}
	for _, n := range d.nodes {
		switch name := n.hardware.Name; {
		case d.wiped:
		case d.Wipe && n.wasWritten():
			lines = append(lines, "erase the "+n.diskName()+" of "+name+", and switch it off")
		case n.usesBMC():
			lines = append(lines, "cut the power of "+name+", whose disk stays as it is")
		default:
			lines = append(lines, "release "+name+", which has no BMC and so runs on")
		}
	}
	return lines
}

// Run returns what is left for the user to do.
func (d *Deletion) Run(ctx context.Context, progress *ui.Progress) (remains []string, err error) {
	options := stack.Options{
		Host: d.Host, Network: d.network.Network, Progress: progress,
		MayNetboot: func(hardware *tinkv1.Hardware) bool { return d.Wipe && d.has(hardware.Name) },
	}
	err = operate(ctx, d.Name, d.Location, options, func(ctx context.Context, o *operation) error {
		if err := d.recheck(ctx, o); err != nil {
			return err
		}
		if d.Wipe && !d.wiped {
			if err := o.wipe(ctx, d.nodes); err != nil {
				return err
			}
			d.wiped = true
		}
		if err := os.WriteFile(d.notePath(), []byte(map[bool]string{true: wipedNote}[d.wiped]), 0o600); err != nil {
			return err
		}
		if err := o.remove(ctx); err != nil {
			return err
		}
		for _, n := range d.nodes {
			o.stack.Tracker.Record(released(n.hardware.Name, d.Name))
			remains = append(remains, d.remainsOf(ctx, o.stack.Client, n)...)
		}
		if d.Remote() {
			return nil
		}
		if o.stack.Attached() {
			remains = append(remains, "the files of "+d.StateDir+" hold traces of the cluster's keys until `ingot serve` is next stopped")
		}
		return errors.Join(apiserver.RequestScrub(d.StateDir), certificates.Forget(d.StateDir, d.Name))
	})
	if err != nil {
		return nil, err
	}
	sshKey := filepath.Join(d.Name, nodesettings.SSHKeyFile)
	for _, file := range []string{sshKey, sshKey + ".pub", KubeconfigOf(d.Name), managerNote(d.Name), d.notePath()} {
		if removeErr := os.Remove(file); !errors.Is(removeErr, fs.ErrNotExist) {
			err = errors.Join(err, removeErr)
		}
	}
	_ = os.Remove(d.Name) // It stays if it holds anything else.
	return remains, err
}

// recheck holds the deletion to what the user agreed to. An `ingot serve` was at work while the question stood.
func (d *Deletion) recheck(ctx context.Context, o *operation) error {
	if !o.stack.Attached() {
		return nil
	}
	f, err := o.readFleet(ctx)
	if err != nil {
		return err
	}
	agreed := d.Steps()
	d.nodes = f.where((*node).chosen)
	if f.cluster.UID != "" && f.cluster.UID != d.uid || slices.ContainsFunc(d.Steps(), func(step string) bool { return !slices.Contains(agreed, step) }) {
		return fmt.Errorf("%s has changed since these steps were listed, so nothing was deleted: run the same command again", d.Name)
	}
	return nil
}

func (d *Deletion) remainsOf(ctx context.Context, store client.Reader, n *node) (remains []string) {
	name := n.hardware.Name
	if d.wiped || !n.wasWritten() {
		return nil
	}
	if !n.usesBMC() {
		remains = append(remains, name+" may still run, and hold its addresses: switch it off")
	} else if err := checkOff(ctx, store, &n.hardware); err != nil {
		remains = append(remains, fmt.Sprintf("%s may still run, and hold its addresses: %v", name, err))
	}
	return append(remains, "the disk of "+name+" keeps the cluster's data and keys until the machine is next installed")
}

func checkOff(ctx context.Context, store client.Reader, object *tinkv1.Hardware) error {
	machine := &bmcv1.Machine{}
	if err := store.Get(ctx, key(object.Spec.BMCRef.Name), machine); err != nil {
		return err
	}
	controller, err := bmc.OfMachine(ctx, store, machine)
	if err != nil {
		return err
	}
	power, err := controller.SetPower(ctx, bmcv1.PowerStatus)
	if err == nil && power != bmcv1.Off {
		err = fmt.Errorf("its BMC reports the power as %s", power)
	}
	return err
}
