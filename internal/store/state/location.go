package state

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	anywherev1 "github.com/ingot/ingot/api/anywhere/v1alpha1"
	bmcv1 "github.com/ingot/ingot/api/bmc/v1alpha1"
	infrav1 "github.com/ingot/ingot/api/infrastructure/v1beta1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/store/management"
)

// answerPatience is for the first call to a management cluster.
const answerPatience = 10 * time.Second

// OtherManagers ends an error about a cluster in which Ingot does not run.
const OtherManagers = "Ingot cannot use the management cluster of EKS Anywhere or Tinkerbell, and must not run beside their controllers; without --kubeconfig it needs none"

// Location is where the objects are.
type Location struct {
	// StateDir is the state folder. With a Kubeconfig it only takes a command's own notes.
	StateDir string
	// Kubeconfig, if set, is the file that leads to a management cluster.
	Kubeconfig string
}

// Remote tells whether the objects are in a management cluster.
func (l Location) Remote() bool { return l.Kubeconfig != "" }

// Describe names the place in a sentence.
func (l Location) Describe() string {
	if l.Remote() {
		return "the cluster of " + l.Kubeconfig
	}
	return l.StateDir
}

// Open is Connect for a management cluster, and the function Open for a folder.
func (l Location) Open(ctx context.Context) (store client.Client, release func() error, err error) {
	if !l.Remote() {
		return Open(ctx, l.StateDir)
	}
	store, err = Connect(l.Kubeconfig)
	return store, func() error { return nil }, err
}

// Connect returns a client of a management cluster that answers, and that has Ingot's kinds.
func Connect(kubeconfig string) (client.WithWatch, error) {
	config, err := management.LoadConfig(kubeconfig)
	if err != nil {
		return nil, err
	}
	if err := checkKinds(*config, kubeconfig); err != nil {
		return nil, err
	}
	return NewClient(config)
}

func checkKinds(config rest.Config, kubeconfig string) error {
	config.Timeout = answerPatience
	server, err := discovery.NewDiscoveryClientForConfig(&config)
	if err != nil {
		return fmt.Errorf("--kubeconfig %s: %w", kubeconfig, err)
	}
	groups, err := server.ServerGroups()
	if err != nil {
		return fmt.Errorf("the cluster of %s cannot be used: %w; check it with `kubectl --kubeconfig %[1]s get namespaces`", kubeconfig, err)
	}
	served := metav1.ExtractGroupVersions(groups)
	missing := slices.DeleteFunc([]string{
		tinkv1.GroupVersion.String(), bmcv1.GroupVersion.String(), infrav1.GroupVersion.String(), clusterv1.GroupVersion.String(),
		anywherev1.GroupVersion.String(),
	}, func(version string) bool { return slices.Contains(served, version) })
	if len(missing) > 0 {
		return fmt.Errorf("the cluster of %s lacks the CRDs of %s, so this Ingot does not run there: install or upgrade it with `make deploy`. %s", kubeconfig, strings.Join(missing, ", "), OtherManagers)
	}
	return nil
}
