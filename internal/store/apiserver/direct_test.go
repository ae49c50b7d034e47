package apiserver_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/deploy"
	"github.com/ingot/ingot/internal/store/apiserver"
	"github.com/ingot/ingot/internal/store/apiserver/apiservertest"
)

func TestDirectReadsGiveWhatTheAPIGives(t *testing.T) {
	t.Parallel()
	crds, err := deploy.CRDs()
	must(t, err)
	for _, crd := range crds {
		defaults, isDirect := map[string]int{"Hardware": 2, "Workflow": 0}[crd.Spec.Names.Kind]
		text, err := json.Marshal(crd.Spec.Versions)
		must(t, err)
		if isDirect && (len(crd.Spec.Versions) != 1 || strings.Count(string(text), `"default":`) != defaults) {
			t.Errorf("%s has a version or a default of which a direct read does not know", crd.Name)
		}
	}
	server, scheme, ctx := start(t, apiserver.Options{Dir: t.TempDir(), CRDs: crds}), runtime.NewScheme(), t.Context()
	must(t, tinkv1.AddToScheme(scheme))
	api, err := client.New(server.RESTConfig(), client.Options{Scheme: scheme})
	must(t, err)
	direct, err := server.Direct()
	must(t, err)
	named := func(name string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: apiserver.Namespace, Name: name}
	}

	// That is more than the first page of an informer's list.
	const listed = 501
	for i := range listed {
		must(t, api.Create(ctx, &tinkv1.Hardware{ObjectMeta: named(fmt.Sprint("box", i)), Spec: tinkv1.HardwareSpec{UserData: new("text")}}))
	}
	informer := direct.NewInformer(nil, &tinkv1.Hardware{}, 0, nil)
	go informer.RunWithContext(ctx)
	wantSame := func(name string, count int) {
		t.Helper()
		wanted, got := &tinkv1.Hardware{ObjectMeta: named(name)}, &tinkv1.Hardware{Spec: tinkv1.HardwareSpec{VendorData: new("left over")}}
		key := client.ObjectKeyFromObject(wanted)
		must(t, api.Get(ctx, key, wanted))
		must(t, direct.Reader(nil).Get(ctx, key, got))
		if difference := cmp.Diff(wanted, got); difference != "" {
			t.Error(difference)
		}
		apiservertest.Eventually(t, func() error {
			cached, _, _ := informer.GetStore().GetByKey(key.String())
			if all := informer.GetStore().ListKeys(); len(all) != count || !cmp.Equal(cached, wanted) {
				return fmt.Errorf("the informer has %d machines, with %+v", len(all), cached)
			}
			return nil
		})
	}
	wantSame("box0", listed)
	installed := client.RawPatch(client.Merge.Type(), []byte(`{"status": {"phase": "Installed"}}`))
	must(t, api.Status().Patch(ctx, &tinkv1.Hardware{ObjectMeta: named("box1")}, installed))
	must(t, api.Delete(ctx, &tinkv1.Hardware{ObjectMeta: named("box2")}))
	wantSame("box1", listed-1)

	for _, name := range []string{"box2", "box0/../box1"} {
		err := direct.Reader(api).Get(ctx, client.ObjectKey{Namespace: apiserver.Namespace, Name: name}, &tinkv1.Hardware{})
		if err == nil || apierrors.IsNotFound(err) != (name == "box2") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
