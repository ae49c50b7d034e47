package app

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"

	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/app/stack"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/input"
	"github.com/ingot/ingot/internal/input/clusterfile"
	"github.com/ingot/ingot/internal/store/apiserver"
	"github.com/ingot/ingot/internal/store/state"
)

// loadNew is load for `create cluster`. It looks into a store that may hold other clusters, and the Plan is empty if that fails.
func loadNew(ctx context.Context, request Request, options input.Options) (*Plan, finding.List) {
	seen, err := lookAhead(ctx, request, options.Managed)
	if err != nil {
		return &Plan{}, finding.List{finding.Place{}.Error(err.Error(), "")}
	}
	takesStored := seen != nil && request.Remote() && request.HardwareFile == ""
	if takesStored {
		options.Known = seen.given()
	}
	plan, findings := load(request, options, seen)
	if takesStored && len(options.Known) == 0 {
		findings.Add(finding.Place{Field: "--hardware-csv"}.Error("is missing, and "+request.Describe()+" has no free Hardware in "+stack.Namespace, "list the machines in a file, and pass it"))
	}
	return plan, findings
}

// lookAhead returns nil if there is no store yet, or no cluster file that names one.
func lookAhead(ctx context.Context, request Request, dryRun bool) (*sight, error) {
	// A dry run that names no store stands for any.
	if request.ClusterFile == "" || dryRun && request.Location == (state.Location{}) {
		return nil, nil
	}
	file, _ := clusterfile.ReadFile(request.ClusterFile) // Its faults are reported with the others.
	if file == nil || !clusterfile.ValidName(file.Name) {
		return nil, nil
	}
	if err := CheckFolder(request.Location, file.Name); err != nil {
		return nil, err
	}
	at := Locate(request.Location, file.Name)
	if !at.Remote() && errors.Is(apiserver.Exists(at.StateDir), fs.ErrNotExist) {
		return nil, nil
	}
	return look(ctx, at, file.Name)
}

// load reads the files, and compares them with the store unless seen is nil.
func load(request Request, options input.Options, seen *sight) (*Plan, finding.List) {
	options.CNI, options.Creating = request.CNI, request.ClusterFile != ""
	options.Managed = options.Managed || request.Remote()
	if seen == nil {
		seen = &sight{fleet: &fleet{}}
	}
	plan := &Plan{Request: request, seen: seen, keepOtherRows: request.Location != state.Location{}}
	// In a cluster's own folder the file lists all machines, and may rename them.
	if plan.keepOtherRows {
		options.Stored = seen.stored
	}
	if here, _ := os.Hostname(); seen.server != here { // With no name, any server counts as elsewhere.
		plan.elsewhere = seen.server
	}
	files, findings := input.Load(request.ClusterFile, request.HardwareFile, options)
	plan.Cluster, plan.Machines, plan.files = files.Cluster, files.Rows(), files
	if plan.Cluster == nil {
		return plan, findings
	}
	plan.Location, plan.groups = Locate(request.Location, plan.Cluster.Name), groupsOf(plan.Cluster)
	bypassProxy(plan.Cluster.ControlPlane.Endpoint)
	findings.Add(seen.checkEndpoint(plan.Cluster)...)
	for _, row := range plan.Machines {
		if err := stack.CheckRow(row, seen.hardwareNamed(row.Hostname)); err != nil {
			findings.Add(finding.Place{File: request.HardwareFile}.Error(err.Error(), ""))
		}
	}
	if plan.Cluster.HookImagesURL != "" && (options.Managed || stack.Served(plan.StateDir)) {
		findings.Add(plan.Cluster.At.HookImagesURL.Warning("is ignored, since `ingot serve` answers the machines", "give it to `ingot serve` as --hook-images-url"))
	}
	return plan, findings
}

// lists tells whether the cluster may use a machine.
func (p *Plan) lists(hostname string) bool {
	return slices.ContainsFunc(p.files.Machines, func(m hardware.Machine) bool { return m.Hostname == hostname })
}
