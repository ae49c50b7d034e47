//go:build e2e

package nodesettings

import (
	"encoding/pem"
	"errors"
	"fmt"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/ingot/ingot/deploy"
	"github.com/ingot/ingot/internal/store/apiserver"
	"github.com/ingot/ingot/internal/store/apiserver/apiservertest"
)

func TestSettingsAtEveryLimitFitIntoTheStore(t *testing.T) {
	t.Setenv("REGISTRY_USERNAME", "puller")
	t.Setenv("REGISTRY_PASSWORD", "SECRET")
	server := httptest.NewTLSServer(nil)
	server.Close()
	padded := func(text string) string { return text + strings.Repeat("#", 32<<10-len(text)) }
	ca := padded(string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	longName := strings.Repeat(strings.Repeat("a", 60)+".", 4)

	var files, namespaces, users []fields
	var names []string
	args := fields{}
	for i := range 100 {
		path := fmt.Sprintf("/%s%02d", strings.Repeat("PROVIDER_ID", 22), i)
		files = append(files, fields{"path": path, "content": strings.Repeat("x", (256<<10-40)/100), "owner": "root"})
		namespaces = append(namespaces, fields{"registry": fmt.Sprintf("%sr%d", longName, i), "namespace": strings.Repeat("a", 255)})
		users = append(users, fields{"name": fmt.Sprintf("user%d", i), "sshAuthorizedKeys": []string{testKey, testKey}})
		names = append(names, fmt.Sprintf("%sn%d", longName, i))
		args[fmt.Sprintf("flag-%d", i%80)] = strings.Repeat("x", 1<<10)
	}
	commands := slices.Repeat([]string{":"}, 20)
	cluster := readCluster(t, fields{
		"proxyConfiguration":          fields{"httpProxy": "p:1", "httpsProxy": "p:1", "noProxy": slices.Repeat(names, 2)},
		"registryMirrorConfiguration": fields{"endpoint": "m", "authenticate": true, "caCertContent": ca, "ociNamespaces": namespaces[:20]},
	}, fields{
		"certSans": names[:90], "apiServerExtraArgs": args, "kubeletConfiguration": fields{"clusterDomain": strings.Repeat("x", 32<<10-20)},
		"auditPolicyContent": padded("apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{level: None}]\n"),
	}, fields{"files": files, "users": users[:50], "preKubeadmCommands": commands, "postKubeadmCommands": commands})
	spec, secrets := configure(t, cluster, firstNode)

	// The rest is for the cluster's keys and the base configuration.
	if size := len(render(t, spec, secrets, firstNode)); size > corev1.MaxSecretSize-32<<10 {
		t.Errorf("the user data has %d bytes", size)
	}
	crds, err := deploy.ClusterAPICRDs()
	must(t, err)
	crds = slices.DeleteFunc(crds, func(crd *apiextensionsv1.CustomResourceDefinition) bool {
		return crd.Spec.Names.Kind != "KubeadmConfig"
	})
	scheme := runtime.NewScheme()
	must(t, errors.Join(corev1.AddToScheme(scheme), bootstrapv1.AddToScheme(scheme)))
	store, err := client.New(apiservertest.Start(t, crds...), client.Options{Scheme: scheme})
	must(t, err)
	secrets[0].Namespace = apiserver.Namespace
	must(t, store.Create(t.Context(), secrets[0]))
	must(t, store.Create(t.Context(), &bootstrapv1.KubeadmConfig{ObjectMeta: metav1.ObjectMeta{Namespace: apiserver.Namespace, Name: "edge"}, Spec: *spec}))
}
