package apiserver_test

import (
	"context"
	"net/http"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/ingot/ingot/internal/store/apiserver"
	"github.com/ingot/ingot/internal/store/apiserver/apiservertest"
)

func TestOnlyTheTokenGivesAccess(t *testing.T) {
	t.Parallel()
	config := apiservertest.Start(t)
	if !strings.HasPrefix(config.Host, "https://127.0.0.1:") {
		t.Fatalf("the server is at %s, want loopback", config.Host)
	}
	for token, want := range map[string]int{"": http.StatusUnauthorized, "wrong": http.StatusUnauthorized, config.BearerToken: http.StatusOK} {
		config.BearerToken = token
		web, err := rest.HTTPClientFor(config)
		must(t, err)
		for _, path := range []string{"/api/v1/secrets", "/apis", "/version", "/readyz", "/metrics", "/openapi/v3"} {
			response, err := web.Get(config.Host + path)
			must(t, err)
			must(t, response.Body.Close())
			if response.StatusCode != want {
				t.Errorf("GET %s with token %q: got %s, want %d", path, token, response.Status, want)
			}
		}
	}
}

func TestWebhooks(t *testing.T) {
	t.Parallel()
	crds := widgetCRDs(t)
	hooks := apiserver.NewWebhooks(crds...)
	c := connect(t, start(t, apiserver.Options{Dir: t.TempDir(), CRDs: crds, Admission: hooks}).RESTConfig())
	register := func(path string, handle func(admission.Request) admission.Response) {
		hooks.Register(path, &admission.Webhook{Handler: admission.HandlerFunc(
			func(_ context.Context, request admission.Request) admission.Response { return handle(request) })})
	}
	register("/mutate-example-test-v1-widget", func(admission.Request) admission.Response {
		return admission.PatchResponseFromRaw([]byte(`{}`), []byte(`{"spec": {"colour": "grey"}}`))
	})
	register("/validate-example-test-v1-widget", func(request admission.Request) admission.Response {
		return admission.ValidationResponse(request.Name != "bad", "a bad name")
	})

	if err := c.Create(t.Context(), widget("good")); !apierrors.IsServiceUnavailable(err) {
		t.Errorf("before Open: got %v, want ServiceUnavailable", err)
	}
	create(t, c, secret("needs-no-webhook"))

	hooks.Open()
	if colour, _, _ := unstructured.NestedString(create(t, c, widget("good")).Object, "spec", "colour"); colour != "grey" {
		t.Errorf("the colour is %q, want the default", colour)
	}
	if err := c.Create(t.Context(), widget("bad")); !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), "a bad name") {
		t.Errorf("got %v, want the webhook's refusal", err)
	}
}
