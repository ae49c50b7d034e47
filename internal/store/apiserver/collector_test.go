package apiserver_test

import (
	"errors"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/ingot/ingot/internal/store/apiserver"
	"github.com/ingot/ingot/internal/store/apiserver/apiservertest"
)

func held(object client.Object) client.Object {
	object.SetFinalizers([]string{"example.test/hold"})
	return object
}

func letGo(t *testing.T, c client.Client, object client.Object) {
	t.Helper()
	must(t, c.Patch(t.Context(), object, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`))))
}

func awaitDeletionMark(t *testing.T, c client.Client, object client.Object) {
	t.Helper()
	apiservertest.Eventually(t, func() error {
		if must(t, reread(t, c, object)); object.GetDeletionTimestamp() == nil {
			return fmt.Errorf("%s is not being deleted", object.GetName())
		}
		return nil
	})
}

func TestCollector(t *testing.T) {
	t.Parallel()
	c := connect(t, apiservertest.Start(t, widgetCRDs(t)...))

	t.Run("a dependent goes with its last owner", func(t *testing.T) {
		first, second := create(t, c, widget("first")), create(t, c, widget("second"))
		shared := create(t, c, secret("shared", first, second))
		must(t, c.Delete(t.Context(), first))
		apiservertest.Eventually(t, func() error {
			if must(t, reread(t, c, shared)); len(shared.OwnerReferences) != 1 {
				return fmt.Errorf("the owners are %v", shared.OwnerReferences)
			}
			return nil
		})
		must(t, c.Delete(t.Context(), second))
		awaitGone(t, c, shared)
	})

	t.Run("a namesake is no owner, and an unknown kind is never gone", func(t *testing.T) {
		old, foreign := create(t, c, widget("namesake")), widget("foreign")
		foreign.SetKind("Unknown")
		foreign.SetUID("1")
		kept := create(t, c, secret("of-unknown", foreign))
		must(t, c.Delete(t.Context(), old))
		create(t, c, widget("namesake"))
		awaitGone(t, c, create(t, c, secret("of-namesake", old)))
		must(t, reread(t, c, kept))
	})

	t.Run("copies find their owners in any order", func(t *testing.T) {
		exported := widget("restored")
		exported.SetUID("of-another-store")
		early := create(t, c, secret("before-its-owner", exported))
		// The collector works in order, so it has seen the copy once it has collected this.
		other := create(t, c, widget("other"))
		later := create(t, c, secret("of-other", other))
		must(t, c.Delete(t.Context(), other))
		awaitGone(t, c, later)
		must(t, reread(t, c, early))

		owner := create(t, c, widget("restored"))
		late := create(t, c, secret("after-its-owner", exported))
		for _, dependent := range []client.Object{early, late} {
			apiservertest.Eventually(t, func() error {
				if must(t, reread(t, c, dependent)); dependent.GetOwnerReferences()[0].UID != owner.GetUID() {
					return fmt.Errorf("the owners of %s are %v", dependent.GetName(), dependent.GetOwnerReferences())
				}
				return nil
			})
		}
		must(t, c.Delete(t.Context(), owner))
		awaitGone(t, c, early)
		awaitGone(t, c, late)
	})

	t.Run("foreground", func(t *testing.T) {
		owner := create(t, c, widget("foreground"))
		dependent := create(t, c, held(secret("foreground", owner)))
		must(t, c.Delete(t.Context(), owner, client.PropagationPolicy(metav1.DeletePropagationForeground)))
		awaitDeletionMark(t, c, dependent)
		must(t, reread(t, c, owner))
		letGo(t, c, dependent)
		awaitGone(t, c, owner)
	})

	t.Run("orphan", func(t *testing.T) {
		owner := create(t, c, widget("orphan"))
		dependent := create(t, c, secret("orphan", owner))
		must(t, c.Delete(t.Context(), owner, client.PropagationPolicy(metav1.DeletePropagationOrphan)))
		awaitGone(t, c, owner)
		if must(t, reread(t, c, dependent)); len(dependent.OwnerReferences) != 0 {
			t.Errorf("the owners are %v, want none", dependent.OwnerReferences)
		}
	})

	t.Run("namespaces", func(t *testing.T) {
		namespace := func(name string) *corev1.Namespace {
			return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
		}
		inTeam := func(object client.Object) client.Object {
			object.SetNamespace("team")
			return object
		}
		must(t, c.Create(t.Context(), inTeam(widget("trial")), client.DryRunAll))
		event := &corev1.Event{ObjectMeta: metav1.ObjectMeta{Name: "late"}}
		if err := c.Create(t.Context(), inTeam(event)); !apierrors.IsNotFound(err) {
			t.Errorf("an Event in a namespace that only a dry run has used: got %v, want NotFound", err)
		}
		team, outside := namespace("team"), create(t, c, widget("outside"))
		plain, slow := create(t, c, inTeam(widget("plain"))), create(t, c, inTeam(held(secret("slow"))))
		must(t, c.Delete(t.Context(), team))
		awaitGone(t, c, plain)
		awaitDeletionMark(t, c, slow)
		if err := c.Create(t.Context(), inTeam(widget("late"))); !apierrors.IsForbidden(err) {
			t.Errorf("creating in a deleted namespace: got %v, want Forbidden", err)
		}
		letGo(t, c, slow)
		awaitGone(t, c, team)
		for _, err := range []error{c.Delete(t.Context(), namespace(apiserver.Namespace)), c.DeleteAllOf(t.Context(), namespace(""))} {
			if !apierrors.IsForbidden(err) {
				t.Errorf("deleting a permanent namespace: got %v, want Forbidden", err)
			}
		}
		must(t, reread(t, c, outside))
	})
}

func TestCollectorCatchesUpAfterRestart(t *testing.T) {
	t.Parallel()
	// Closed webhooks keep the first run's collector from deleting a Widget, as if
	// the server had died straight after the owner went.
	options := apiserver.Options{Dir: t.TempDir(), CRDs: widgetCRDs(t)}
	server := start(t, options)
	c := connect(t, server.RESTConfig())
	owner, dependent := create(t, c, secret("owner")), widget("dependent")
	dependent.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: "v1", Kind: "Secret", Name: owner.Name, UID: owner.UID}})
	create(t, c, dependent)
	kept := create(t, c, secret("kept", create(t, c, widget("alive"))))
	must(t, server.Close())

	server = start(t, apiserver.Options{Dir: options.Dir, CRDs: options.CRDs, Admission: apiserver.NewWebhooks(options.CRDs...)})
	c = connect(t, server.RESTConfig())
	must(t, errors.Join(c.Delete(t.Context(), owner), reread(t, c, dependent), server.Close()))

	c = connect(t, start(t, options).RESTConfig())
	awaitGone(t, c, dependent)
	must(t, reread(t, c, kept))
}
