package certificates

import (
	"context"
	"crypto/rand"
	"crypto/x509"
	"errors"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/cluster-api/util/certs"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// adminBinding gives the users' kubeconfigs their rights. Kubernetes cannot revoke a certificate, so all
// have the one group that this names, and another group makes them useless.
const adminBinding = "ingot:admins"

func newAdminBinding() *rbacv1.ClusterRoleBinding {
	return &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: adminBinding},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: "cluster-admin"},
		Subjects:   []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.GroupKind, Name: adminBinding + ":" + strings.ToLower(rand.Text())}},
	}
}

// AdminGroup returns the group of the kubeconfigs that work. A cluster that has none gets one that no kubeconfig has had.
func AdminGroup(ctx context.Context, cluster kubernetes.Interface) (string, error) {
	binding, err := cluster.RbacV1().ClusterRoleBindings().Get(ctx, adminBinding, metav1.GetOptions{})
	if client.IgnoreNotFound(err) != nil {
		return "", err
	}
	if err == nil && len(binding.Subjects) > 0 {
		return binding.Subjects[0].Name, nil
	}
	return Revoke(ctx, cluster)
}

// Revoke takes the rights from every kubeconfig so far, and returns the group for the next.
func Revoke(ctx context.Context, cluster kubernetes.Interface) (string, error) {
	bindings, binding := cluster.RbacV1().ClusterRoleBindings(), newAdminBinding()
	_, err := bindings.Create(ctx, binding, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		_, err = bindings.Update(ctx, binding, metav1.UpdateOptions{})
	}
	if err != nil {
		return "", err
	}
	return binding.Subjects[0].Name, nil
}

// AdminKubeconfig returns Cluster API's kubeconfig with a new login, which is of that group and lasts a year.
func AdminKubeconfig(original []byte, ca certs.KeyPair, group string) ([]byte, error) {
	config, configErr := clientcmd.Load(original)
	login, loginErr := Issue(ca, "ingot-admin", group)
	if err := errors.Join(configErr, loginErr); err != nil {
		return nil, err
	}
	for _, user := range config.AuthInfos {
		user.ClientCertificateData, user.ClientKeyData = login.Cert, login.Key
	}
	return clientcmd.Write(*config)
}

// Issue returns a client's certificate for a year, with its key.
func Issue(ca certs.KeyPair, user string, groups ...string) (certs.KeyPair, error) {
	caCert, certErr := certs.DecodeCertPEM(ca.Cert)
	caKey, caKeyErr := certs.DecodePrivateKeyPEM(ca.Key)
	key, keyErr := certs.NewPrivateKey()
	if err := errors.Join(certErr, caKeyErr, keyErr); err != nil {
		return certs.KeyPair{}, err
	}
	identity := certs.Config{CommonName: user, Organization: groups, Usages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	cert, err := identity.NewSignedCert(key, caCert, caKey)
	if err != nil {
		return certs.KeyPair{}, err
	}
	return certs.KeyPair{Cert: certs.EncodeCertPEM(cert), Key: certs.EncodePrivateKeyPEM(key)}, nil
}
