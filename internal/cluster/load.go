package cluster

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/clusterfile"
	"github.com/ingot/ingot/internal/finding"
	"github.com/ingot/ingot/internal/inputs"
	"github.com/ingot/ingot/internal/stack"
	"github.com/ingot/ingot/internal/state"
)

// loadNew is load for `create cluster`. It looks into a store that may hold other clusters, and the Plan is empty if that fails.
func loadNew(ctx context.Context, request Request, options inputs.Options) (*Plan, finding.List) {
	var seen *sight
	_, noState := os.Stat(filepath.Join(request.StateDir, "etcd"))
	if request.ClusterFile != "" && (request.Remote() || request.StateDir != "" && noState == nil) {
		if file, _ := clusterfile.ReadFile(request.ClusterFile); file != nil && clusterfile.ValidName(file.Name) {
			err := CheckFolder(request.Location, file.Name)
			if err == nil {
				seen, err = look(ctx, Locate(request.Location, file.Name), file.Name)
			}
			if err != nil {
				return &Plan{}, finding.List{finding.Place{}.Error(err.Error(), "")}
			}
		}
	}
	takesStored := seen != nil && request.Remote() && request.HardwareFile == ""
	if takesStored {
		options.Known = seen.given()
	}
	plan, findings := load(request, options, seen)
	if takesStored && len(options.Known) == 0 {
		findings.Add(finding.Place{Field: "--hardware-csv"}.Error("is missing, and "+request.Describe()+" has no free Hardware in "+stack.Namespace, "list the machines in a file, and pass it"))
	}
	// A dry run that names no store stands for any.
	if plan.Cluster != nil && seen == nil && !options.Managed {
		if err := CheckFolder(request.Location, plan.Cluster.Name); err != nil {
			return &Plan{}, finding.List{finding.Place{}.Error(err.Error(), "")}
		}
	}
	return plan, findings
}

// load reads the files, and compares them with the store unless seen is nil.
func load(request Request, options inputs.Options, seen *sight) (*Plan, finding.List) {
	options.CNI, options.Creating = request.CNI, request.ClusterFile != ""
	options.Managed = options.Managed || request.Remote()
	plan := &Plan{Request: request, seen: seen, keepOtherRows: request.Location != state.Location{}}
	if seen != nil {
		options.Stored = seen.stored
		if here, _ := os.Hostname(); seen.server != here { // With no name, any server counts as elsewhere.
			plan.elsewhere = seen.server
		}
	}
	files, findings := inputs.Load(request.ClusterFile, request.HardwareFile, options)
	plan.Cluster, plan.Machines, plan.files = files.Cluster, files.Rows(), files
	if plan.Cluster == nil {
		return plan, findings
	}
	plan.Location, plan.groups = Locate(request.Location, plan.Cluster.Name), groupsOf(plan.Cluster)
	bypassProxy(plan.Cluster.ControlPlane.Endpoint)
	if seen != nil {
		findings.Add(seen.checkEndpoint(plan.Cluster)...)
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
