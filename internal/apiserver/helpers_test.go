package apiserver_test

import (
	"testing"
	"time"

	"go.uber.org/zap"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"

	"github.com/ingot/ingot/internal/apiserver"
)

const widgetCRD = `
metadata: {name: widgets.example.test}
spec:
  group: example.test
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
  - name: v1
    served: true
    storage: true
    additionalPrinterColumns: [{name: Colour, type: string, jsonPath: .spec.colour}]
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec: {type: object, properties: {colour: {type: string}}}
`

func widgetCRDs(t *testing.T) []*apiextensionsv1.CustomResourceDefinition {
	t.Helper()
	var crd apiextensionsv1.CustomResourceDefinition
	must(t, yaml.UnmarshalStrict([]byte(widgetCRD), &crd))
	return []*apiextensionsv1.CustomResourceDefinition{&crd}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, options apiserver.Options) *apiserver.Server {
	t.Helper()
	options.Log = zap.NewNop()
	began := time.Now()
	server, err := apiserver.Start(t.Context(), options)
	must(t, err)
	t.Log("started in", time.Since(began))
	t.Cleanup(func() { must(t, server.Close()) })
	return server
}
