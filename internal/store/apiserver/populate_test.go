package apiserver_test

import (
	"testing"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	crdclient "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/ingot/ingot/internal/store/apiserver"
)

func TestAKindThatAKilledRunLeftHalfDefinedIsServed(t *testing.T) {
	t.Parallel()
	options := apiserver.Options{Dir: t.TempDir(), CRDs: widgetCRDs(t)}
	server := start(t, options)
	crds := crdclient.NewForConfigOrDie(server.RESTConfig()).CustomResourceDefinitions()
	crd, err := crds.Get(t.Context(), options.CRDs[0].Name, metav1.GetOptions{})
	must(t, err)
	apihelpers.FindCRDCondition(crd, apiextensionsv1.Established).Status = apiextensionsv1.ConditionFalse
	_, err = crds.UpdateStatus(t.Context(), crd, metav1.UpdateOptions{})
	must(t, err)
	must(t, server.Close())

	create(t, connect(t, start(t, options).RESTConfig()), widget("served"))
}

func TestTinkerbellsKindsHaveManagedFieldsOnlyOnceApplied(t *testing.T) {
	t.Parallel()
	crds := widgetCRDs(t)
	crds[0].Name, crds[0].Spec.Group = "widgets.tinkerbell.org", "tinkerbell.org"
	c := connect(t, start(t, apiserver.Options{Dir: t.TempDir(), CRDs: crds}).RESTConfig())
	for _, name := range []string{"created", "applied"} {
		object := widget(name)
		object.SetAPIVersion("tinkerbell.org/v1")
		if object.Object["spec"] = map[string]any{"colour": "red"}; name == "created" {
			if fields := create(t, c, object.DeepCopy()).GetManagedFields(); len(fields) > 0 {
				t.Errorf("a created object has %v", fields)
			}
		}
		must(t, c.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("user")))
		if must(t, reread(t, c, object)); len(object.GetManagedFields()) == 0 {
			t.Errorf("the %s object has no managedFields after an apply", name)
		}
	}
}
