package app

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"time"

	"filippo.io/age"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/app/ui"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/cluster"
	"github.com/ingot/ingot/internal/cluster/backup"
	"github.com/ingot/ingot/internal/cluster/provider"
	"github.com/ingot/ingot/internal/input/clusterfile"
	"github.com/ingot/ingot/internal/installer/disk"
	"github.com/ingot/ingot/internal/machine/phase"
)

// Restore is the command line of `restore cluster`.
type Restore struct {
	File       string
	Identities []age.Identity
	// KeepsVolumeDisk leaves the volumes on that as they are, in place of those of the backup.
	KeepsVolumeDisk bool
}

// restoration is the part of a Takeover that installs the control plane node again, with the data of a backup.
type restoration struct {
	Restore
	head backup.Head
	// node is installed with the archive at dataPath.
	node, dataPath string
	// dropped are the other control plane nodes. A restored etcd has one member, and the cluster grows again from there.
	dropped []*tinkv1.Hardware
	// setsAside says that the state folder has the cluster as it was.
	setsAside bool
}

// PlanRestoration reads all of the backup first, so that one which is damaged changes nothing.
func PlanRestoration(ctx context.Context, request Request, restore Restore) (*Takeover, finding.List, error) {
	head, err := verifyBackup(restore.File, restore.Identities)
	if err != nil {
		return nil, nil, err
	}
	if len(head.ControlPlane()) == 0 {
		return nil, nil, errors.New("the backup has no control plane node")
	}
	if request.Remote() {
		return nil, nil, errors.New("a management cluster cannot be given the backup: restore into a folder, and then move the cluster with `ingot recover cluster`")
	}
	r := &restoration{Restore: restore, head: head, node: head.ControlPlane()[0].Hardware.Name}
	t := &Takeover{record: head.Record, keys: head.Keys, adopted: map[string]string{}, restored: r}
	for _, n := range head.Nodes {
		if n.Group != clusterfile.ControlPlaneName {
			t.adopted[n.Hardware.Name] = n.Group
		} else if n.Hardware.Name != r.node {
			r.dropped = append(r.dropped, &n.Hardware)
		}
	}
	if err := t.locate(ctx, request); err != nil {
		return nil, nil, err
	}
	if r.dataPath, err = filepath.Abs(filepath.Join(t.StateDir, "restoring."+head.Name+".tar.zst")); err != nil {
		return nil, nil, err
	}
	if r.setsAside = !t.seen.IsGone() && !t.isUnderWay(); r.setsAside {
		if t.Served() || t.StateDir != OwnStateDir(head.Name) {
			return nil, nil, fmt.Errorf("%s has the cluster %s, and may have others: restore into a new --state-dir", t.StateDir, head.Name)
		}
		t.seen = snapshot{State: &cluster.State{Name: head.Name}}
	}
	findings := t.plan(ctx)
	if findings.HasErrors() {
		return t, findings, nil
	}
	if t.row().Hostname == "" {
		problem := "has no row " + r.node + ", and the backup's volumes belong to the node of that name"
		return t, append(findings, finding.Place{File: t.HardwareFile}.Error(problem, "give the new machine that hostname")), nil
	}
	for _, other := range r.dropped {
		// It would go on as a second cluster at the same endpoint.
		if isUp, _ := provider.IsUp(ctx, new(net.Dialer).DialContext, other); isUp {
			findings.Add(finding.Place{}.Error("the former control plane node "+other.Name+" is still up", "switch it off"))
		}
	}
	network := t.network([]hardware.Machine{t.row()}, t.Cluster.ISOBoot)
	network.Resuming = t.isUnderWay()
	t.askAboutEndpoint(&network)
	var siteFindings finding.List
	t.Network, siteFindings = t.check(ctx, network, t.HardwareFile)
	return t, append(findings, siteFindings...), nil
}

// row returns that of the node which is restored, or the zero value.
func (t *Takeover) row() hardware.Machine {
	for _, row := range t.Machines {
		if row.Hostname == t.restored.node {
			return row
		}
	}
	return hardware.Machine{}
}

// Steps returns what the user is asked to agree to. A recovery changes no node, and has none.
func (t *Takeover) Steps() (lines []string) {
	r := t.restored
	if r == nil {
		return nil
	}
	row, data := t.row(), "the cluster and that node's volumes as they were"
	if !r.head.HasVolumes {
		data = "the cluster, WITHOUT its volumes, which this backup lacks, as it was"
	}
	lines = append(lines, fmt.Sprintf("erase the %s of %s (%s), and put on it %s at %s",
		phase.DescribeDisks(disk.Names(row.Disk)), row.Hostname, row.MAC, data, r.head.Created.Local().Format(time.DateTime)))
	if row.VolumeDisk != "" && r.KeepsVolumeDisk {
		lines = append(lines, "use the volumes on the disk "+row.VolumeDisk+" as they are now, and leave out the backup's copies of them")
	} else if row.VolumeDisk != "" {
		lines = append(lines, "unpack all volumes on the system disk, which needs room for them; then move those that have a size limit to the disk "+
			row.VolumeDisk+", and keep beside them what that holds now")
	}
	for _, other := range r.dropped {
		lines = append(lines, "take the former control plane node "+other.Name+" out of the cluster, with its volumes; its disk stays as it is, so keep it off")
	}
	if r.setsAside {
		lines = append(lines, "set the present state aside, beside "+t.StateDir)
	}
	return lines
}

func (t *Takeover) prepareRestoration(progress *ui.Progress) error {
	r := t.restored
	if r.setsAside {
		aside := t.StateDir + time.Now().Format(".before-2006-01-02-150405")
		if err := errors.Join(os.Rename(t.StateDir, aside), makeFolder(t.Location, t.record.Name)); err != nil {
			return err
		}
		progress.Say("the state as it was is in %s, with its keys: delete it once all is well", aside)
	}
	if err := os.MkdirAll(t.StateDir, 0o700); err != nil {
		return err
	}
	progress.Say("preparing the data of %s", r.node)
	data, err := os.OpenFile(r.dataPath, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	err = readBackup(r.File, r.Identities, func(content io.Reader) error {
		return backup.WriteNodeData(data, content, r.node, t.row().Address.Addr(), t.StateDir, r.KeepsVolumeDisk && t.row().VolumeDisk != "")
	})
	return errors.Join(err, data.Close())
}

// finish takes away what only the restore has needed.
func (r *restoration) finish(ctx context.Context, store client.Reader) error {
	workload, err := cluster.Connect(ctx, store, r.head.Name)
	if err != nil {
		return err
	}
	for _, other := range r.dropped {
		err = errors.Join(err, client.IgnoreNotFound(workload.Shell.CoreV1().Nodes().Delete(ctx, other.Name, metav1.DeleteOptions{})))
	}
	return errors.Join(err, os.Remove(r.dataPath))
}
