package cluster

import (
	"context"
	"errors"
	"testing"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	anywherev1 "github.com/ingot/ingot/api/anywhere/v1alpha1"
	"github.com/ingot/ingot/internal/store/apiserver"
	"github.com/ingot/ingot/internal/store/state"
)

func named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: anywherev1.SystemNamespace, Name: name}
}

// newRound works on a real store, in which no controller runs.
func newRound(t *testing.T) *round {
	server, release, err := state.Start(t.Context(), apiserver.Options{Dir: t.TempDir(), Log: zap.NewNop()})
	scheme, schemeErr := state.Scheme()
	must(t, err, schemeErr)
	t.Cleanup(func() { must(t, release()) })
	store, err := client.New(server.RESTConfig(), client.Options{Scheme: scheme})
	core, coreErr := typedcorev1.NewForConfig(server.RESTConfig())
	must(t, err, coreErr)
	return &round{controller: &controller{store: store, live: store}, State: &State{Name: "edge", Workload: &Workload{core: core}}}
}

func TestAReadThatIsCutShortGivesNoCluster(t *testing.T) {
	r := newRound(t)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if s, err := ReadState(ctx, r.store, r.store, "edge"); s != nil || !errors.Is(err, context.Canceled) {
		t.Errorf("got %v and %v, want only the cancellation", s, err)
	}
}

// The store stands in for the new cluster too.
func TestAnExpiredJoinTokenIsPutBack(t *testing.T) {
	r, ctx := newRound(t), t.Context()
	store := r.store
	config, n := &bootstrapv1.KubeadmConfig{ObjectMeta: named("config")}, &Node{}
	config.Spec.JoinConfiguration.Discovery.BootstrapToken.Token = "abcdef.0123456789abcdef"
	n.Owner.Spec.Bootstrap.ConfigRef = clusterv1.ContractVersionedObjectReference{Name: config.Name}
	must(t, r.restoreToken(ctx, n), // It has no config yet.
		client.IgnoreAlreadyExists(store.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: metav1.NamespaceSystem}})),
		store.Create(ctx, config), r.restoreToken(ctx, n), r.restoreToken(ctx, n))

	var token corev1.Secret
	must(t, store.Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: "bootstrap-token-abcdef"}, &token))
	for name, want := range map[string]string{
		"token-id": "abcdef", "token-secret": "0123456789abcdef", "usage-bootstrap-signing": "true", "usage-bootstrap-authentication": "true",
		"auth-extra-groups": "system:bootstrappers:kubeadm:default-node-token",
	} {
		if got := string(token.Data[name]); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
	expiry, err := time.Parse(time.RFC3339, string(token.Data["expiration"]))
	if left := time.Until(expiry); err != nil || left <= 0 || left > time.Hour || token.Type != corev1.SecretTypeBootstrapToken {
		t.Errorf("got a Secret of type %s with %s left, %v; want a short-lived token", token.Type, left, err)
	}
}

func TestAnotherClustersObjectIsNotTakenUp(t *testing.T) {
	r, ctx := newRound(t), t.Context()
	secretOf := func(cluster, password string) client.Object {
		secret := &corev1.Secret{ObjectMeta: named("a-b-c"), Data: map[string][]byte{"password": []byte(password)}}
		secret.Labels = map[string]string{clusterv1.ClusterNameLabel: cluster}
		return secret
	}
	r.Name = "a"
	must(t, r.add(ctx, secretOf("a", "old")), r.add(ctx, secretOf("a", "new")))
	var stored corev1.Secret
	r.Name = "a-b"
	err := r.add(ctx, secretOf("a-b", "other"))
	if must(t, r.store.Get(ctx, Key("a-b-c"), &stored)); err == nil || string(stored.Data["password"]) != "new" {
		t.Errorf("got %v and the password %q, want an error and the first cluster's new one", err, stored.Data["password"])
	}
}
