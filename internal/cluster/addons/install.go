package addons

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

const (
	// outagePatience is for an API server or a webhook that does not answer.
	outagePatience = 15 * time.Minute
	// settlingPatience is for what a controller is about to make, such as a new kind or a namespace's account.
	settlingPatience = time.Minute
	callPatience     = 2 * time.Minute
	longestPause     = 15 * time.Second
)

// Install applies add-ons in order, and ends at the first that fails. It is safe to
// repeat. say is told of each, and of what holds it up.
func Install(ctx context.Context, kubeconfig []byte, addOns []AddOn, say func(format string, args ...any)) error {
	t, err := newTarget(kubeconfig, say)
	if err != nil {
		return err
	}
	for _, addOn := range addOns {
		say("applying %s", addOn)
		if err := t.insist(ctx, addOn); err != nil {
			return fmt.Errorf("%s could not be applied: %w", addOn, err)
		}
	}
	return nil
}

func (t *target) insist(ctx context.Context, addOn AddOn) error {
	// Each sort of failure has its own clock.
	since, told := map[time.Duration]time.Time{}, ""
	for pause := time.Second; ; pause = min(2*pause, longestPause) {
		err := addOn.apply(ctx, t)
		if err == nil || ctx.Err() != nil {
			return err
		}
		patience := patienceWith(err)
		// An API server that is starting gives all sorts of wrong answers.
		if patience < outagePatience && t.clients.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error() != nil {
			patience = outagePatience
		}
		if since[patience].IsZero() {
			since[patience] = time.Now()
		}
		if time.Since(since[patience]) >= patience {
			return err
		}
		if text := err.Error(); text != told && pause > time.Second {
			told = text
			t.say("%s has to wait: %s", addOn, text)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
}

// patienceWith returns for how long an error may pass by itself.
func patienceWith(err error) time.Duration {
	_, unreachable := errors.AsType[*url.Error](err)
	switch reason := apierrors.ReasonForError(err); {
	// etcd's failures have the same bare status as an object with a field of the wrong type.
	case unreachable, errors.Is(err, io.ErrUnexpectedEOF), strings.Contains(err.Error(), "etcdserver: "), reason == metav1.StatusReasonInternalError,
		apierrors.IsTimeout(err), apierrors.IsServerTimeout(err), apierrors.IsTooManyRequests(err), apierrors.IsServiceUnavailable(err):
		return outagePatience
	case meta.IsNoMatchError(err), apierrors.IsNotFound(err), apierrors.IsForbidden(err), apierrors.IsConflict(err):
		return settlingPatience
	}
	return 0
}

// target is the cluster.
type target struct {
	kubeconfig *clientcmdapi.Config
	config     *rest.Config
	clients    kubernetes.Interface
	objects    dynamic.Interface
	say        func(format string, args ...any)
}

func newTarget(kubeconfig []byte, say func(format string, args ...any)) (t *target, err error) {
	t = &target{say: say}
	if t.kubeconfig, err = clientcmd.Load(kubeconfig); err != nil {
		return nil, err
	}
	if t.config, err = clientcmd.NewDefaultClientConfig(*t.kubeconfig, nil).ClientConfig(); err != nil {
		return nil, err
	}
	t.config.Timeout, t.config.QPS, t.config.Burst, t.config.WarningHandler = callPatience, 50, 100, rest.NoWarnings{}
	if t.clients, err = kubernetes.NewForConfig(t.config); err != nil {
		return nil, err
	}
	t.objects, err = dynamic.NewForConfig(t.config)
	return t, err
}

func (t *target) ensureNamespace(ctx context.Context, name string) error {
	_, err := t.clients.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

// view is the cluster as Helm takes it. It remembers the cluster's kinds, so it serves for one attempt.
type view struct {
	config    *rest.Config
	loader    clientcmd.ClientConfig
	discovery discovery.CachedDiscoveryInterface
	mapper    meta.RESTMapper
}

func (t *target) in(namespace string) view {
	kinds := memory.NewMemCacheClient(t.clients.Discovery())
	loader := clientcmd.NewDefaultClientConfig(*t.kubeconfig, &clientcmd.ConfigOverrides{Context: clientcmdapi.Context{Namespace: namespace}})
	return view{t.config, loader, kinds, restmapper.NewDeferredDiscoveryRESTMapper(kinds)}
}

func (v view) ToRESTConfig() (*rest.Config, error) { return rest.CopyConfig(v.config), nil }

func (v view) ToDiscoveryClient() (discovery.CachedDiscoveryInterface, error) {
	return v.discovery, nil
}

func (v view) ToRESTMapper() (meta.RESTMapper, error) { return v.mapper, nil }

func (v view) ToRawKubeConfigLoader() clientcmd.ClientConfig { return v.loader }
