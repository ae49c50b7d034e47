// Package addons installs Cilium, the local StorageClass, and the user's charts and
// manifests. Fetch gets them before any machine is touched, so Install needs only the cluster.
package addons

import (
	"context"
	"fmt"
	"path/filepath"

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
	Network, Storage, Own []AddOn
}

// AddOn is a chart or a manifest, held in memory.
type AddOn interface {
	fmt.Stringer
	// apply makes one attempt, and is safe to repeat.
	apply(context.Context, *target) error
}

// Fetch reports each chart and manifest that cannot be had. The Set is of use only if there is none.
func Fetch(ctx context.Context, cluster *clusterfile.Cluster, cacheDir string, registries registry.Config) (Set, finding.List) {
	from := sources{cache: filepath.Join(cacheDir, "charts"), registries: registries, mirror: cluster.RegistryMirror}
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
				set.Own[i], faults[i] = readManifest(ctx, wanted)
			} else if wanted.Source != "" && (wanted.Version != "" || !wanted.NeedsVersion()) {
				set.Own[i], faults[i] = from.release(ctx, wanted)
			}
			return nil
		})
	}
	_ = fetches.Wait() // Each has kept its own error.
	if cluster.LocalStorage {
		set.Storage = []AddOn{builtIn("the StorageClass local", localstorage.Manifest)}
	}
	findings := networkFaults
	for i, err := range faults {
		if err != nil {
			findings.Add(cluster.Install[i].SourceAt.Error("cannot be used: "+err.Error(), "mend that, or give the path of a copy on this machine"))
		}
	}
	return set, findings
}

func readManifest(ctx context.Context, wanted clusterfile.AddOn) (AddOn, error) {
	m := &manifest{title: "the manifest " + redact.URL(wanted.Manifest), namespace: wanted.Namespace}
	if !filepath.IsAbs(wanted.Manifest) {
		text, err := download(ctx, wanted.Manifest)
		if err == nil {
			err = m.add(text)
		}
		return m, m.complete(err)
	}
	return m, m.complete(m.addPath(wanted.Manifest))
}
