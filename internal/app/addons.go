package app

import (
	"context"
	"fmt"
	"slices"

	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/cluster/addons"
)

const localStorageSetting = "addOns.localStorage"

func (p *Plan) fetchAddOns(ctx context.Context) (findings finding.List) {
	p.addOns, findings = addons.Fetch(ctx, p.Cluster, p.Host.CacheDir, p.Host.Registries)
	return findings
}

// installation is the add-ons on their way into the cluster. It runs beside the watch,
// since a chart may wait for workers that the user has yet to be asked to switch on.
type installation struct {
	// done is closed once the errors are set.
	done chan struct{}
	// Without the network no node gets Ready. After another failure the machines are seen through.
	networkErr, err error
}

// followAddOns starts the installation once the cluster has an API server, and returns it when it is over.
func (w *watch) followAddOns(ctx context.Context, f *fleet) (over *installation) {
	if !w.served {
		return nil
	}
	if w.installation == nil {
		w.installation = &installation{done: make(chan struct{})}
		go w.installation.run(ctx, w.kubeconfig, w.plan.addOnsFor(f), w.progress.Say)
	}
	select {
	case <-w.installation.done:
		return w.installation
	default:
		return nil
	}
}

// addOnsFor leaves out what the nodes were not installed for, as when a run that resumes lacks the first one's --cni.
func (p *Plan) addOnsFor(f *fleet) addons.Set {
	set, changed := p.addOns, p.groups[0].settings.changedSince(&f.controlPlane)
	if slices.Contains(changed, "cniConfig") {
		set.Network = nil
	}
	if slices.Contains(changed, localStorageSetting) {
		set.Storage = nil
	}
	return set
}

func (i *installation) run(ctx context.Context, kubeconfig []byte, set addons.Set, say func(string, ...any)) {
	defer close(i.done)
	const advice = "%w. Mend the cause and run the same command again; no node is installed anew"
	if err := addons.Install(ctx, kubeconfig, set.Network, say); err != nil {
		i.networkErr = fmt.Errorf(advice, err)
	} else if err := addons.Install(ctx, kubeconfig, slices.Concat(set.Storage, set.Own), say); err != nil {
		i.err = fmt.Errorf(advice, err)
	}
}
