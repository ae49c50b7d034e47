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

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/app/ui"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/cluster"
	"github.com/ingot/ingot/internal/cluster/inplace"
	"github.com/ingot/ingot/internal/cluster/provider"
	"github.com/ingot/ingot/internal/installer/disk"
	"github.com/ingot/ingot/internal/machine/phase"
	"github.com/ingot/ingot/internal/node/systemdisk"
	"github.com/ingot/ingot/internal/store/inventory"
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
	if row := u.changedRow(n.node); row != nil && !hasOnlyOtherMembers(*row, &n.node.Hardware) {
		findings.Add(at.Error("is a new image for "+n.node.Hardware.Name+", whose row has changed too", "put the row back; `ingot restore cluster` moves a cluster"))
	}
	nodes, err := u.seen.Workload.Nodes(ctx)
	for _, node := range nodes {
		if problem := systemdisk.Problem(&node); problem != "" {
			findings.Add(at.Error("is a new image for "+node.Name+", whose install needs both disks, and "+problem, "then correct its row"))
		}
	}
	if err == nil {
		n.unsaved, err = u.seen.Workload.UnsavedVolumes(ctx)
	}
	if err != nil {
		findings.Add(finding.Place{}.Error("the cluster does not answer, so it cannot be saved: "+err.Error(), ""))
	}
	return findings
}

// hasOnlyOtherMembers tells whether a row differs only as it must once a mirror has taken in a new disk.
func hasOnlyOtherMembers(row hardware.Machine, stored *tinkv1.Hardware) bool {
	former, _ := inventory.MachineOf(stored)
	areMirrors := disk.IsMirror(row.Disk) && disk.IsMirror(former.Disk)
	row.Disk = former.Disk
	return areMirrors && !inventory.HasChanged(row, stored)
}

// disk is as the file has it now.
func (n *newOS) disk() string {
	if row := n.changedRow(n.node); row != nil {
		return row.Disk
	}
	former, _ := inventory.MachineOf(&n.node.Hardware)
	return former.Disk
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
	if n.changedRow(n.node) != nil {
		loss += ", as is all on its " + phase.DescribeDisks(disk.Names(n.disk()))
	}
	if len(n.unsaved) > 0 {
		loss += ", and so are the volumes " + strings.Join(n.unsaved, ", ")
	}
	return []string{loss}
}

func (n *newOS) run(ctx context.Context, timeout time.Duration, progress *ui.Progress) error {
	if err := n.order.PrepareImages(ctx, n.Host.Sources(), progress); err != nil {
		return err
	}
	if disk.IsMirror(n.disk()) {
		if err := n.order.CheckImageForMirror(ctx, n.Host.Sources()); err != nil {
			return fmt.Errorf("%s keeps its OS: %w", n.node.Hardware.Name, err)
		}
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
		restoring.Roster = n.Roster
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
	// The pods have stopped, so a volume disk has all that the backup has.
	restoring, findings, err := PlanRestoration(ctx, request, Restore{File: n.backupFile, KeepsVolumeDisk: true})
	if err == nil && findings.HasErrors() {
		err = errors.New(findings.ErrorText())
	}
	return restoring, err
}
