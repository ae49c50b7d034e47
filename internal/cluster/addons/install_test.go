//go:build e2e

package addons

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"helm.sh/helm/v4/pkg/release/common"
	releasev1 "helm.sh/helm/v4/pkg/release/v1"
	"helm.sh/helm/v4/pkg/storage"
	"helm.sh/helm/v4/pkg/storage/driver"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ingot/ingot/internal/lab/kubetest"
)

const widgetKind = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
`

func TestInstall(t *testing.T) {
	server, s := kubetest.Start(t), newSite(t)
	apply := func(ctx context.Context, set Set) error {
		return Install(ctx, kubetest.Kubeconfig(kubetest.AdminToken), slices.Concat(set.Network, set.Storage, set.Own), t.Logf)
	}
	mustApply := func(spec ...string) {
		t.Helper()
		must(t, apply(t.Context(), s.mustFetch(spec...)))
	}
	want := func(namespace, name, key, text string) {
		t.Helper()
		found, err := server.CoreV1().ConfigMaps(namespace).Get(t.Context(), name, metav1.GetOptions{})
		if must(t, err); !strings.Contains(found.Data[key], text) {
			t.Errorf("%s/%s has %v, want %s", namespace, name, found.Data, text)
		}
	}
	releases := storage.Init(driver.NewSecrets(server.CoreV1().Secrets("default")))
	last := func(name string, revision int, status common.Status) *releasev1.Release {
		t.Helper()
		stored, err := releases.Last(name)
		must(t, err)
		r := stored.(*releasev1.Release)
		if r.Version != revision || r.Info.Status != status {
			t.Errorf("%s is %s at revision %d, want %s at %d", name, r.Info.Status, r.Version, status, revision)
		}
		return r
	}

	t.Log("every source, twice")
	for range 2 {
		mustApply(install(fromEverywhere...))
	}
	for _, name := range []string{"repository", "registry", "folder", "archive", "url"} {
		want("default", name, "greeting", "hello")
		last(name, 1, common.StatusDeployed)
	}

	t.Log("changed values, with a pod that never runs")
	s.write("values.yaml", "greeting: lost\nother: kept\n")
	mustApply(install("{name: folder, chart: greeter, valuesFile: values.yaml, values: {greeting: hi, podImage: absent}}"))
	want("default", "folder", "values", `"greeting":"hi","other":"kept"`)

	t.Log("a killed upgrade and a killed install")
	mendsAfterKill := func(name string, revision int, left common.Status) {
		r := last(name, revision, common.StatusDeployed)
		r.SetStatus(left, "")
		must(t, releases.Update(r))
		mustApply(install(fromEverywhere...))
		last(name, revision+1, common.StatusDeployed)
	}
	mendsAfterKill("folder", 2, common.StatusPendingUpgrade)
	mendsAfterKill("archive", 1, common.StatusPendingInstall)
	want("default", "folder", "values", `{"greeting":"hello"}`)

	t.Log("waiting for pods")
	done, waiting := make(chan error, 1), s.mustFetch(install("{name: slow, chart: greeter, wait: true, values: {podImage: absent}}"))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go func() { done <- apply(ctx, waiting) }()
	server.Await("the Deployment", func(ctx context.Context) bool {
		_, err := server.AppsV1().Deployments("default").Get(ctx, "slow", metav1.GetOptions{})
		return err == nil
	})

	t.Log("manifests, and Cilium's stand-in")
	s.write("objects/a.yaml", "apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: one}\n---\n# nothing\n---\n"+widgetKind)
	s.write("objects/b.json", `{"apiVersion": "v1", "kind": "List", "items": [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "listed"}, "data": {"a": "b"}}]}`)
	mustApply(install("{manifest: objects, namespace: made}", "{manifest: 'http://HOST/files/objects/b.json'}", "{name: own, namespace: own, chart: greeter}"),
		"clusterNetwork: {cniConfig: {cilium: {chart: greeter, policyEnforcementMode: always}}}")
	must(t, server.Discovery().RESTClient().Get().AbsPath("/apis/example.com/v1/namespaces/made/widgets/one").Do(t.Context()).Error())
	want("made", "listed", "a", "b")
	want("default", "listed", "a", "b")
	want("own", "own", "greeting", "hello")
	want("kube-system", "cilium", "values", `"policyEnforcementMode":"always"`)
	_, err := server.NetworkingV1().NetworkPolicies("kube-system").Get(t.Context(), "allow-all-kube-system", metav1.GetOptions{})
	must(t, err)

	cancel()
	if err := <-done; !errors.Is(err, context.Canceled) {
		t.Errorf("the wait for a pod that never runs ended with %v", err)
	}

	t.Log("refusals")
	s.write("secret.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: bad}, stringData: {a: [SECRET]}}")
	for item, text := range map[string]string{
		"{name: bad, chart: greeter, values: {labels: {a: SECRET!}}}": "metadata.labels",
		"{manifest: secret.yaml}":                                     "Secret bad",
	} {
		if err := fmt.Sprint(apply(t.Context(), s.mustFetch(install(item)))); !strings.Contains(err, text) || strings.Contains(err, "SECRET") {
			t.Errorf("%s: got %s", item, err)
		}
	}

	t.Log("a restart of the API server, and a mended install")
	server.Kill()
	mended := s.mustFetch(install("{name: bad, chart: greeter}"))
	go func() { done <- apply(t.Context(), mended) }()
	server.Resume()
	must(t, <-done)
	want("default", "bad", "greeting", "hello")
}
