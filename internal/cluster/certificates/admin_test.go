package certificates

import (
	"errors"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/cluster-api/util/certs"
	"sigs.k8s.io/cluster-api/util/secret"
)

func TestARevokedKubeconfigHasNoRights(t *testing.T) {
	must := func(errs ...error) {
		t.Helper()
		if err := errors.Join(errs...); err != nil {
			t.Fatal(err)
		}
	}
	ca := &secret.Certificate{Purpose: secret.ClusterCA}
	must(ca.Generate())
	cluster := fake.NewClientset()
	groupsOf := func(group string) []string {
		text, err := AdminKubeconfig([]byte(`{apiVersion: v1, kind: Config, users: [{name: admin, user: {}}]}`), *ca.KeyPair, group)
		config, configErr := clientcmd.Load(text)
		must(err, configErr)
		cert, err := certs.DecodeCertPEM(config.AuthInfos["admin"].ClientCertificateData)
		must(err)
		return cert.Subject.Organization
	}
	first, firstErr := AdminGroup(t.Context(), cluster)
	again, againErr := AdminGroup(t.Context(), cluster)
	next, nextErr := Revoke(t.Context(), cluster)
	bindings, listErr := cluster.RbacV1().ClusterRoleBindings().List(t.Context(), metav1.ListOptions{})
	must(firstErr, againErr, nextErr, listErr)
	var bound []string
	for _, binding := range bindings.Items {
		for _, subject := range binding.Subjects {
			bound = append(bound, subject.Name)
		}
	}
	if first != again || slices.Equal(groupsOf(first), bound) || !slices.Equal(groupsOf(next), bound) {
		t.Errorf("got the groups %s, %s and %s, and the cluster has %v", first, again, next, bound)
	}
}
