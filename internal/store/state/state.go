// Package state opens Ingot's objects for a short command: those in a state folder,
// whether or not an Ingot is running on it, or those in a management cluster.
package state

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"go.uber.org/zap"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/clientcmd"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	bmcv1 "github.com/ingot/ingot/api/bmc/v1alpha1"
	infrav1 "github.com/ingot/ingot/api/infrastructure/v1beta1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/deploy"
	"github.com/ingot/ingot/internal/store/apiserver"
)

// Scheme returns every kind that Ingot stores.
func Scheme() (*runtime.Scheme, error) {
	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(
		corev1.AddToScheme, coordinationv1.AddToScheme, tinkv1.AddToScheme, bmcv1.AddToScheme, infrav1.AddToScheme,
		clusterv1.AddToScheme, bootstrapv1.AddToScheme, controlplanev1.AddToScheme,
	)
	return scheme, kinds.AddToScheme(scheme)
}

// Open returns a client of the store in dir. It attaches to the Ingot that runs
// there, or else holds the store itself until release. In that case no controller
// and no webhook runs.
func Open(ctx context.Context, dir string) (store client.Client, release func() error, err error) {
	// Starting a store would make a state of any folder.
	if err := apiserver.Exists(dir); err != nil {
		return nil, nil, fmt.Errorf("%s is not a state folder that you can read: %w", dir, err)
	}
	scheme, schemeErr := Scheme()
	ours, oursErr := deploy.CRDs()
	upstream, upstreamErr := deploy.ClusterAPICRDs()
	if err := errors.Join(schemeErr, oursErr, upstreamErr); err != nil {
		return nil, nil, err
	}
	server, err := apiserver.Start(ctx, apiserver.Options{Dir: dir, CRDs: slices.Concat(ours, upstream), Log: zap.NewNop()})
	if errors.Is(err, apiserver.ErrInUse) {
		store, err = attach(ctx, dir, scheme)
		return store, func() error { return nil }, err
	}
	if err != nil {
		return nil, nil, err
	}
	if store, err = client.New(server.RESTConfig(), client.Options{Scheme: scheme}); err != nil {
		return nil, nil, errors.Join(err, server.Close())
	}
	return store, server.Close, nil
}

func attach(ctx context.Context, dir string, scheme *runtime.Scheme) (store client.Client, err error) {
	config, err := clientcmd.BuildConfigFromFlags("", filepath.Join(dir, "kubeconfig"))
	if err == nil {
		config.QPS = -1
		store, err = client.New(config, client.Options{Scheme: scheme})
	}
	if err == nil {
		err = store.Get(ctx, client.ObjectKey{Name: apiserver.Namespace}, &corev1.Namespace{})
	}
	if err != nil {
		return nil, fmt.Errorf("the Ingot that holds %s does not answer: %w; try again if it has just started, and use `ingot lab exec` if it runs in a lab", dir, err)
	}
	return store, nil
}
