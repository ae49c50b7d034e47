// Package addons installs Cilium, the local StorageClass, metrics-server, and the user's charts and
// manifests. Fetch gets them before any machine is touched, so Install needs only the cluster.
package addons

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/base/redact"
	"github.com/ingot/ingot/internal/image/registry"
	"github.com/ingot/ingot/internal/input/clusterfile"
	"github.com/ingot/ingot/internal/node/localstorage"
)

const parallelFetches = 8

// Set is all that a cluster file asks for, in the order in which it is to be installed.
type Set struct {
	// Metrics comes last, and so can give way to a metrics-server among the user's Own.
	Network, Storage, Removals, Own, Metrics []AddOn
}

// AddOn is a chart or a manifest, held in memory.
type AddOn interface {
	fmt.Stringer
	// apply makes one attempt, and is safe to repeat.
	apply(context.Context, *target) error
}

// Fetch reports each chart and manifest that cannot be had. Those are nil in the Set, which must then not be installed.
func Fetch(ctx context.Context, cluster *clusterfile.Cluster, cacheDir string, registries registry.Config) (Set, finding.List) {
	from := sources{cache: filepath.Join(cacheDir, "charts"), registries: registries, mirror: cluster.RegistryMirror, attached: cluster.Attachments}
	var (
		set           = Set{Own: make([]AddOn, len(cluster.Install))}
		faults        = make([]error, len(cluster.Install))
		networkFaults finding.List
		fetches       errgroup.Group
	)
	fetches.SetLimit(parallelFetches)
	if cluster.CNI == clusterfile.CNICilium {
		fetches.Go(func() error {
			set.Network, networkFaults = from.cilium(ctx, cluster)
			return nil
		})
	}
	for i, wanted := range cluster.Install {
		fetches.Go(func() error {
			// With neither, the file's reader has reported the fault.
			if wanted.Manifest != "" {
				set.Own[i], faults[i] = from.manifest(ctx, wanted)
			} else if wanted.Source != "" && (wanted.Version != "" || !wanted.NeedsVersion()) {
				set.Own[i], faults[i] = from.release(ctx, wanted)
			}
			return nil
		})
	}
	_ = fetches.Wait() // Each has kept its own error.
	if cluster.LocalStorage {
		set.Storage = []AddOn{builtIn("the StorageClass local", []byte(localstorage.Manifest))}
	}
	if cluster.NoMetricsServer {
		set.Removals = []AddOn{noMetricsServer{}}
	} else {
		set.Metrics = []AddOn{metricsServer{cluster.ControlPlane.Taints}}
	}
	findings := networkFaults
	for i, err := range faults {
		if err != nil {
			set.Own[i] = nil
			findings.Add(cluster.Install[i].SourceAt.Error("cannot be used: "+err.Error(), "mend that, or give the path of a copy on this machine"))
		}
	}
	return set, findings
}

func (s sources) manifest(ctx context.Context, wanted clusterfile.AddOn) (AddOn, error) {
	text, err := s.attached.Get("manifest "+wanted.Manifest, localPath(wanted.Manifest), func() ([]byte, error) {
		if !filepath.IsAbs(wanted.Manifest) {
			return download(ctx, wanted.Manifest)
		}
		var local manifest
		if err := local.addPath(wanted.Manifest); err != nil {
			return nil, err
		}
		return local.text()
	})
	m := &manifest{title: "the manifest " + redact.URL(wanted.Manifest), namespace: wanted.Namespace}
	if err == nil {
		err = m.add(text)
	}
	return m, m.complete(err)
}

// localPath returns "" for a URL.
func localPath(source string) string {
	if filepath.IsAbs(source) {
		return source
	}
	return ""
}

// AttachLocal attaches the charts and manifests that are on this host to the cluster, and fetches no other.
func AttachLocal(ctx context.Context, cluster *clusterfile.Cluster) finding.List {
	local := *cluster.AtCreation()
	local.Install = slices.DeleteFunc(slices.Clone(cluster.Install), func(wanted clusterfile.AddOn) bool {
		return localPath(cmp.Or(wanted.Manifest, wanted.Source)) == ""
	})
	if localPath(cluster.Cilium.Source) == "" {
		local.CNI = clusterfile.CNINone
	}
	_, findings := Fetch(ctx, &local, "", registry.Config{})
	return findings
}
