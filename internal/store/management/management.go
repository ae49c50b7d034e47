// Package management readies an existing cluster for use as Ingot's store. It checks
// what is installed there, keeps the replicas' keys, and serves Cluster API's webhooks to it.
package management

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/keyutil"
)

const (
	// DefaultNamespace holds the Lease and the keys of an Ingot that is not in a pod.
	DefaultNamespace = "ingot-system"
	// podNamespaceFile comes with a pod's service account.
	podNamespaceFile = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"

	keysSecret  = "ingot-keys"
	agentsKey   = "agents.key"
	webhooksKey = "webhooks.key"

	callPatience = 30 * time.Second
)

// Options says which cluster to use, and how.
type Options struct {
	// Kubeconfig is empty for the cluster that this pod runs in.
	Kubeconfig string
	// Namespace may be empty, for the pod's own or DefaultNamespace.
	Namespace string
	// Webhooks is where the API server reaches this replica. Its zero parts get defaults.
	Webhooks Endpoint
	// ImportsRows says that the rows of a hardware.csv will be stored.
	ImportsRows bool
}

// Cluster is a cluster that has all that Ingot needs.
type Cluster struct {
	Config    *rest.Config
	Namespace string
	// HasClusterAPI says that upstream's own controllers run there.
	HasClusterAPI bool
	// AgentsKey is the TLS key that agents pin, in PEM. Every replica has the same.
	AgentsKey []byte

	api         kubernetes.Interface
	webhooks    Endpoint
	webhooksKey []byte
}

// InPod tells whether this process has a pod's service account.
func InPod() bool { return podNamespace() != "" && os.Getenv("KUBERNETES_SERVICE_HOST") != "" }

func podNamespace() string {
	name, _ := os.ReadFile(podNamespaceFile) // Outside a pod there is none.
	return strings.TrimSpace(string(name))
}

// Connect returns one error for all that the cluster lacks. It makes the keys if no replica has yet.
func Connect(ctx context.Context, options Options) (*Cluster, error) {
	config, err := LoadConfig(options.Kubeconfig)
	if err != nil {
		return nil, err
	}
	// The API server shares out its own time. A limit here would hold up a rack's agents.
	config.QPS = -1
	c := &Cluster{Config: config, Namespace: cmp.Or(options.Namespace, podNamespace(), DefaultNamespace), webhooks: options.Webhooks}
	brief := rest.CopyConfig(config)
	brief.Timeout = callPatience
	if c.api, err = kubernetes.NewForConfig(brief); err != nil {
		return nil, fmt.Errorf("the way to the cluster at %s: %w", config.Host, err)
	}
	if err := c.check(ctx, options.ImportsRows); err != nil {
		return nil, fmt.Errorf("the cluster at %s: %w", config.Host, err)
	}
	if err := c.loadKeys(ctx); err != nil {
		return nil, fmt.Errorf("the Secret %s/%s: %w", c.Namespace, keysSecret, err)
	}
	return c, nil
}

// LoadConfig reads that file and no other. An empty name stands for the cluster that this pod runs in.
func LoadConfig(kubeconfig string) (*rest.Config, error) {
	if kubeconfig == "" {
		return rest.InClusterConfig()
	}
	// clientcmd's usual loader would take a pod's own cluster in place of an empty file's.
	file, err := (&clientcmd.ClientConfigLoadingRules{ExplicitPath: kubeconfig}).Load()
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	config, err := clientcmd.NewDefaultClientConfig(*file, nil).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		err = errors.New("it names no cluster; set its current-context")
	}
	if err != nil {
		return nil, fmt.Errorf("the kubeconfig %s: %w", kubeconfig, err)
	}
	return config, nil
}

func (c *Cluster) loadKeys(ctx context.Context) error {
	forAgents, agentsErr := keyutil.MakeEllipticPrivateKeyPEM()
	forWebhooks, webhooksErr := keyutil.MakeEllipticPrivateKeyPEM()
	if err := errors.Join(agentsErr, webhooksErr); err != nil {
		return err
	}
	secrets := c.api.CoreV1().Secrets(c.Namespace)
	// Of two replicas that start together, one makes it and the other reads it.
	secret, err := secrets.Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: keysSecret}, Immutable: new(true),
		Data: map[string][]byte{agentsKey: forAgents, webhooksKey: forWebhooks},
	}, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		secret, err = secrets.Get(ctx, keysSecret, metav1.GetOptions{})
	}
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("%w: create it, or name another with --namespace", err)
	} else if err != nil {
		return err
	}
	for _, name := range []string{agentsKey, webhooksKey} {
		if _, err := keyutil.ParsePrivateKeyPEM(secret.Data[name]); err != nil {
			return fmt.Errorf("its %s is not a private key: delete the Secret and restart every replica, which makes new keys", name)
		}
	}
	c.AgentsKey, c.webhooksKey = secret.Data[agentsKey], secret.Data[webhooksKey]
	return nil
}
