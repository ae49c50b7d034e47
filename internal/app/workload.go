package app

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/cluster-api/util/kubeconfig"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/ingot/ingot/internal/base/privatefile"
	"github.com/ingot/ingot/internal/cluster/provider"
)

// callPatience bounds the calls that tidy up after Ctrl-C.
const callPatience = 10 * time.Second

// workload is the way into the new cluster.
type workload struct {
	kubeconfig []byte
	core       typedcorev1.CoreV1Interface
	nodes      typedcorev1.NodeInterface
	// secrets are those of kube-system.
	secrets typedcorev1.SecretInterface
}

func connect(ctx context.Context, store client.Reader, name string) (*workload, error) {
	text, err := kubeconfig.FromSecret(ctx, store, key(name))
	if err != nil {
		return nil, fmt.Errorf("reading the cluster's kubeconfig from the store: %w", err)
	}
	core, err := provider.Connect(text)
	if err != nil {
		return nil, err
	}
	return &workload{text, core, core.Nodes(), core.Secrets(metav1.NamespaceSystem)}, nil
}

// findNode returns nil if the cluster has the machine as a node.
func (o *operation) findNode(ctx context.Context, n *node) error {
	w, err := connect(ctx, o.stack.Client, o.name)
	if err == nil {
		_, err = w.nodes.Get(ctx, n.hardware.Name, metav1.GetOptions{})
	}
	return err
}

func (w *workload) writeKubeconfig(path string) error {
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), privatefile.Write(path, w.kubeconfig)); err != nil {
		return err
	}
	giveToSudoUser(filepath.Dir(path), path)
	return nil
}

// giveToSudoUser is for the files without which the user behind sudo could not
// run the next command that Ingot prints.
func giveToSudoUser(paths ...string) {
	uid, uidErr := strconv.Atoi(os.Getenv("SUDO_UID"))
	gid, gidErr := strconv.Atoi(os.Getenv("SUDO_GID"))
	if errors.Join(uidErr, gidErr) != nil {
		return
	}
	for _, path := range paths {
		_ = os.Lchown(path, uid, gid) // Some filesystems have no owners, and the cluster is none the worse for it.
	}
}
