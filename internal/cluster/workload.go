package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/cluster-api/util/kubeconfig"
)

// callPatience bounds one call to the new cluster.
const callPatience = 10 * time.Second

// workload is the way into the new cluster.
type workload struct {
	kubeconfig []byte
	nodes      typedcorev1.NodeInterface
}

func (c *creation) connect(ctx context.Context) (*workload, error) {
	text, err := kubeconfig.FromSecret(ctx, c.stack.Client, key(c.Cluster.Name))
	if err != nil {
		return nil, fmt.Errorf("reading the cluster's kubeconfig from the store: %w", err)
	}
	config, err := clientcmd.RESTConfigFromKubeConfig(text)
	if err != nil {
		return nil, err
	}
	config.Timeout = callPatience
	core, err := typedcorev1.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return &workload{text, core.Nodes()}, nil
}

// writeKubeconfig gives the file and its folder to the user behind sudo, who
// could otherwise not run the next command that Ingot prints.
func (w *workload) writeKubeconfig(path string) error {
	if err := os.WriteFile(path, w.kubeconfig, 0o600); err != nil {
		return err
	}
	uid, uidErr := strconv.Atoi(os.Getenv("SUDO_UID"))
	gid, gidErr := strconv.Atoi(os.Getenv("SUDO_GID"))
	if errors.Join(uidErr, gidErr) == nil {
		// Some filesystems have no owners, and the cluster is none the worse for it.
		_, _ = os.Lchown(filepath.Dir(path), uid, gid), os.Lchown(path, uid, gid)
	}
	return nil
}
