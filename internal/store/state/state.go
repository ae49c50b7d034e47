// Package state opens Ingot's objects, and finds the server that acts on them. They are in a state
// folder, whether or not an Ingot is running on it, or in a management cluster.
package state

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"
	"go.uber.org/zap"
	"golang.org/x/sys/unix"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	anywherev1 "github.com/ingot/ingot/api/anywhere/v1alpha1"
	bmcv1 "github.com/ingot/ingot/api/bmc/v1alpha1"
	infrav1 "github.com/ingot/ingot/api/infrastructure/v1beta1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/deploy"
	"github.com/ingot/ingot/internal/store/apiserver"
	"github.com/ingot/ingot/internal/store/migration"
)

// Scheme returns every kind that Ingot stores.
func Scheme() (*runtime.Scheme, error) {
	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(
		corev1.AddToScheme, coordinationv1.AddToScheme, tinkv1.AddToScheme, bmcv1.AddToScheme, infrav1.AddToScheme,
		anywherev1.AddToScheme, clusterv1.AddToScheme, bootstrapv1.AddToScheme, controlplanev1.AddToScheme,
	)
	return scheme, kinds.AddToScheme(scheme)
}

// Start runs the store in options.Dir with all of Ingot's kinds, in its present format.
// It waits for a short command that holds the folder.
func Start(ctx context.Context, options apiserver.Options) (server *apiserver.Server, release func() error, err error) {
	if err := os.MkdirAll(options.Dir, 0o700); err != nil {
		return nil, nil, fmt.Errorf("making the state folder: %w", err)
	}
	turn, err := awaitTurn(ctx, options.Dir)
	if err != nil {
		return nil, nil, err
	}
	defer turn.Close()
	return start(ctx, options)
}

// Open returns a client of the store in dir. It attaches to the Ingot that runs
// there, or else holds the store itself until release. In that case no controller
// and no webhook runs.
func Open(ctx context.Context, dir string) (store client.Client, release func() error, err error) {
	// Starting a store would make a state of any folder.
	if err := apiserver.Exists(dir); err != nil {
		return nil, nil, fmt.Errorf("%s is not a state folder that you can read: %w", dir, err)
	}
	turn, err := awaitTurn(ctx, dir)
	if err != nil {
		return nil, nil, err
	}
	server, stop, err := start(ctx, apiserver.Options{Dir: dir, Log: zap.NewNop()})
	if errors.Is(err, apiserver.ErrInUse) && !apiserver.NeedsMigration(dir) {
		store, err = attach(ctx, dir)
		return store, func() error { return nil }, errors.Join(err, turn.Close())
	}
	if err != nil {
		return nil, nil, errors.Join(err, turn.Close())
	}
	release = func() error { return errors.Join(stop(), turn.Close()) }
	if store, err = NewClient(server.RESTConfig()); err != nil {
		return nil, nil, errors.Join(err, release())
	}
	return store, release, nil
}

// awaitTurn is held by a short command for as long as it runs the store, and by a server while it
// starts. So nobody attaches to a store that is about to stop, or takes it for a server that stays.
func awaitTurn(ctx context.Context, dir string) (*flock.Flock, error) {
	const patience = 2 * time.Minute
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	turn := flock.New(filepath.Join(dir, "opening.lock"))
	_, err := turn.TryLockContext(waiting, 50*time.Millisecond)
	if errors.Is(err, context.DeadlineExceeded) {
		err = apiserver.ErrInUse
	}
	if err != nil {
		return nil, fmt.Errorf("opening the state folder %s: %w", dir, err)
	}
	return turn, nil
}

func start(ctx context.Context, options apiserver.Options) (server *apiserver.Server, release func() error, err error) {
	ours, oursErr := deploy.CRDs()
	upstream, upstreamErr := deploy.ClusterAPICRDsWithV1Beta1()
	if err := errors.Join(oursErr, upstreamErr); err != nil {
		return nil, nil, err
	}
	options.CRDs = slices.Concat(ours, upstream)
	if apiserver.NeedsMigration(options.Dir) {
		err = migrate(ctx, options)
	}
	if err == nil {
		server, err = apiserver.Start(ctx, options)
	}
	if keepOwner(options.Dir); err != nil {
		return nil, nil, err
	}
	return server, func() error {
		defer keepOwner(options.Dir)
		return server.Close()
	}, nil
}

// migrate runs a store of its own, since Cluster API's webhooks would let nothing through before its controllers run.
func migrate(ctx context.Context, options apiserver.Options) (err error) {
	options.Admission = nil
	server, err := apiserver.Start(ctx, options)
	if errors.Is(err, apiserver.ErrInUse) {
		return fmt.Errorf("%w. That one is an older Ingot, which this one cannot work with", err)
	}
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Close()) }()
	store, err := NewClient(server.RESTConfig())
	if err != nil {
		return err
	}
	if err := migration.RunInFolder(ctx, store, options.Dir); err != nil {
		return err
	}
	return server.FinishMigration()
}

// keepOwner gives what root has written in a folder to the folder's owner, who could not open it otherwise.
// That is the user behind sudo, or the account of the package's service.
func keepOwner(dir string) {
	var owner unix.Stat_t
	if os.Geteuid() != 0 || unix.Stat(dir, &owner) != nil || owner.Uid == 0 {
		return
	}
	folder, err := os.OpenRoot(dir)
	if err != nil {
		return
	}
	defer folder.Close()
	// Some filesystems have no owners, and the store is none the worse for it.
	_ = fs.WalkDir(folder.FS(), ".", func(name string, _ fs.DirEntry, _ error) error {
		_ = folder.Lchown(name, int(owner.Uid), int(owner.Gid))
		return nil
	})
}

// NewClient returns a client of the store at config, which it changes.
func NewClient(config *rest.Config) (client.WithWatch, error) {
	scheme, err := Scheme()
	if err != nil {
		return nil, err
	}
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	return client.NewWithWatch(config, client.Options{Scheme: scheme})
}

func attach(ctx context.Context, dir string) (store client.Client, err error) {
	config, err := clientcmd.BuildConfigFromFlags("", filepath.Join(dir, "kubeconfig"))
	if err == nil {
		store, err = NewClient(config)
	}
	if err == nil {
		err = store.Get(ctx, client.ObjectKey{Name: apiserver.Namespace}, &corev1.Namespace{})
	}
	if err != nil {
		return nil, fmt.Errorf("the Ingot that holds %s does not answer: %w; try again if it has just started, and use `ingot lab exec` if it runs in a lab", dir, err)
	}
	return store, nil
}
