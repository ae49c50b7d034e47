package app

import (
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/app/ui"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/cluster"
	"github.com/ingot/ingot/internal/cluster/inplace"
	"github.com/ingot/ingot/internal/cluster/provider"
)

// shutDownPatience lets a node's services end by themselves.
const shutDownPatience = 10 * time.Minute

// newOS gives a cluster's only node another image: by a backup, an install and a restore.
type newOS struct {
	*Plan
	node       *cluster.Node
	backupFile string
	// unsaved are the volumes that the backup does not have.
	unsaved []string
}

func (u *Upgrade) planNewOS(ctx context.Context) (findings finding.List) {
	name, at := u.Cluster.Name, u.Cluster.ControlPlane.At.OSImageURL
	n := &newOS{Plan: u.Plan, node: u.seen.Nodes[0], backupFile: filepath.Join(name, time.Now().Format("before-new-image-2006-01-02-150405.backup"))}
	u.newOS = n
	if u.Served() || u.StateDir != OwnStateDir(name) {
		findings.Add(at.Error("is a new image for the only node, which Ingot installs by itself only from the cluster's own folder, with no `ingot serve`",
			"run `ingot backup cluster`, switch the node off, and run `ingot restore cluster` with this file and a new --state-dir"))
	}
	if !slices.ContainsFunc(u.Machines, func(row hardware.Machine) bool { return row.Hostname == n.node.Hardware.Name }) {
		findings.Add(at.Error("is a new image for "+n.node.Hardware.Name+", whose install needs its row", "pass --hardware-csv"))
	}
	if u.changedRow(n.node) != nil {
		findings.Add(at.Error("is a new image for "+n.node.Hardware.Name+", whose row has changed too", "put the row back; `ingot restore cluster` moves a cluster"))
	}
	var err error
	if n.unsaved, err = u.seen.Workload.UnsavedVolumes(ctx); err != nil {
		findings.Add(finding.Place{}.Error("the cluster does not answer, so it cannot be saved: "+err.Error(), ""))
	}
	return findings
}

func (n *newOS) steps() []string {
	name := n.node.Hardware.Name
	return []string{
		"stop the pods that have volumes, and save the cluster in " + n.backupFile,
		"shut " + name + " down, and install the new image with that data; all is down until it has booted",
	}
}

func (n *newOS) losses() []string {
	loss := "erase " + n.node.Hardware.Name + ", and put back only etcd and the built-in StorageClass's volumes: home folders, hostPath folders and pulled images are lost"
	if len(n.unsaved) > 0 {
		loss += ", and so are the volumes " + strings.Join(n.unsaved, ", ")
	}
	return []string{loss}
}

func (n *newOS) run(ctx context.Context, timeout time.Duration, progress *ui.Progress) error {
	if err := n.order.PrepareImages(ctx, n.Host.Sources(), progress); err != nil {
		return err
	}
	pause := inplace.Pause{Cluster: n.seen.Workload.Shell, Node: n.node.Hardware.Name}
	restoring, err := n.save(ctx, pause, progress)
	if err == nil {
		err = pause.Check(ctx)
	}
	if err == nil {
		progress.Say("shutting %s down", pause.Node)
		err = pause.ShutDown(ctx)
	}
	if err != nil {
		return errors.Join(fmt.Errorf("%s keeps its OS: %w", pause.Node, err), pause.Lift(ctx))
	}
	err = wait.PollUntilContextTimeout(ctx, time.Second, shutDownPatience, false, func(ctx context.Context) (bool, error) {
		isUp, err := provider.IsUp(ctx, new(net.Dialer).DialContext, &n.node.Hardware)
		return !isUp, err
	})
	if err == nil {
		restoring.Roster, restoring.restored.isNewOS = n.Roster, true
		err = restoring.Run(ctx, timeout, progress)
	}
	if err != nil {
		return fmt.Errorf("%w\nThe cluster is saved. To go on: ingot restore cluster %s -f %s --hardware-csv %s", err, n.backupFile, n.ClusterFile, n.HardwareFile)
	}
	progress.Say("%s has the cluster's keys and data: delete it once all is well", n.backupFile)
	return nil
}

// save returns the restore of what it has saved, with all checked that can be while the node still runs.
func (n *newOS) save(ctx context.Context, pause inplace.Pause, progress *ui.Progress) (*Takeover, error) {
	saving := Backup{Location: n.Location, Name: n.Cluster.Name, Output: n.backupFile, beforeVolumes: func(ctx context.Context) error {
		progress.Say("stopping the pods that have volumes")
		return pause.Begin(ctx)
	}}
	if err := saving.Run(ctx, 0, progress); err != nil {
		return nil, err
	}
	request := n.Request
	request.SkipIPCheck, request.Choices = true, n.Cluster.Choices
	restoring, findings, err := PlanRestoration(ctx, request, n.backupFile, nil)
	if err == nil && findings.HasErrors() {
		err = errors.New(findings.ErrorText())
	}
	return restoring, err
}
