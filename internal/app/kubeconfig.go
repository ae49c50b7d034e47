package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/ingot/ingot/internal/cluster"
	"github.com/ingot/ingot/internal/cluster/certificates"
	"github.com/ingot/ingot/internal/store/state"
)

// ReadKubeconfig returns a new way into a cluster. It needs no Ingot to be running.
func ReadKubeconfig(ctx context.Context, at state.Location, name string) (text []byte, err error) {
	store, release, err := at.Open(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, release()) }()
	s, err := cluster.ReadState(ctx, store, nil, name)
	switch {
	case err != nil:
		return nil, err
	case s.Workload == nil:
		return nil, fmt.Errorf("%s has no kubeconfig for %s: `ingot get clusters` shows those that it has, and how far each is", at.Describe(), name)
	case s.IsForeign():
		// Ingot adds no binding to a cluster that it does not keep.
		return s.Workload.Kubeconfig, nil
	}
	bypassProxy(s.Endpoint())
	asking, cancel := context.WithTimeout(ctx, askingPatience)
	defer cancel()
	group, err := certificates.AdminGroup(asking, s.Workload.Shell)
	if group = cmp.Or(group, s.Object.Status.AdminGroup); group == "" {
		return nil, fmt.Errorf("%s has yet to be given the rights of such a kubeconfig, and does not answer: %w", name, err)
	}
	return cluster.AdminKubeconfig(ctx, store, name, group)
}
