// Package apiservertest gives a test an API server of its own.
package apiservertest

import (
	"testing"
	"time"

	"go.uber.org/zap"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/client-go/rest"

	"github.com/ingot/ingot/internal/store/apiserver"
)

// Start serves crds, with no webhooks, until the test ends.
func Start(t testing.TB, crds ...*apiextensionsv1.CustomResourceDefinition) *rest.Config {
	t.Helper()
	return StartIn(t, t.TempDir(), crds...)
}

// StartIn is Start for a test that needs the kubeconfig in dir.
func StartIn(t testing.TB, dir string, crds ...*apiextensionsv1.CustomResourceDefinition) *rest.Config {
	t.Helper()
	server, err := apiserver.Start(t.Context(), apiserver.Options{Dir: dir, CRDs: crds, Log: zap.NewNop()})
	if err != nil {
		t.Fatalf("starting the API server: %v", err)
	}
	t.Cleanup(func() {
		if err := server.Close(); err != nil {
			t.Errorf("stopping the API server: %v", err)
		}
	})
	return server.RESTConfig()
}

// Eventually repeats check until it passes. After a minute, it ends the test
// with the last failure.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	deadline := time.Now().Add(time.Minute)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			t.Fatalf("still, after a minute: %v", err)
		}
		time.Sleep(50 * time.Millisecond)
	}
}
