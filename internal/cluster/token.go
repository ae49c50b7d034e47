package cluster

import (
	"context"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	"sigs.k8s.io/cluster-api/bootstrap/kubeadm/reconcilers/kubeadmconfig"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// restoreToken puts back the token with which a machine is to join. Cluster API
// keeps one alive only while it runs, and the machine may have it on its disk by now.
func (r *round) restoreToken(ctx context.Context, n *Node) error {
	var config bootstrapv1.KubeadmConfig
	if err := r.live.Get(ctx, Key(n.Owner.Spec.Bootstrap.ConfigRef.Name), &config); err != nil {
		return client.IgnoreNotFound(err)
	}
	id, secret, made := strings.Cut(config.Spec.JoinConfiguration.Discovery.BootstrapToken.Token, ".")
	if !made {
		return nil
	}
	_, err := r.Workload.core.Secrets(metav1.NamespaceSystem).Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: "bootstrap-token-" + id},
		Type:       corev1.SecretTypeBootstrapToken,
		StringData: map[string]string{
			"token-id": id, "token-secret": secret, "expiration": time.Now().Add(kubeadmconfig.DefaultTokenTTL).UTC().Format(time.RFC3339),
			"usage-bootstrap-signing": "true", "usage-bootstrap-authentication": "true",
			"auth-extra-groups": "system:bootstrappers:kubeadm:default-node-token",
		},
	}, metav1.CreateOptions{})
	return client.IgnoreAlreadyExists(err)
}
