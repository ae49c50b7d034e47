package apiserver

import (
	"reflect"
	"strings"

	generated "k8s.io/apiextensions-apiserver/pkg/generated/openapi"
	"k8s.io/kube-openapi/pkg/common"
	"k8s.io/kube-openapi/pkg/util"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

// openAPIDefinitions describes every built-in kind, as server-side apply and
// kubectl need. The generated definitions of Secret and its like are only in
// Kubernetes' main module, so ours are read off the Go types.
func openAPIDefinitions(reference common.ReferenceCallback) map[string]common.OpenAPIDefinition {
	d := describer{definitions: generated.GetOpenAPIDefinitions(reference), reference: reference}
	for _, kind := range builtinKinds() {
		d.define(reflect.TypeOf(kind.object).Elem())
		d.define(reflect.TypeOf(kind.list).Elem())
	}
	return d.definitions
}

type describer struct {
	definitions map[string]common.OpenAPIDefinition
	reference   common.ReferenceCallback
}

// define adds the definition of a struct type, and returns its name.
func (d describer) define(structure reflect.Type) string {
	sample := reflect.New(structure).Interface()
	name := util.GetCanonicalTypeName(sample)
	if _, known := d.definitions[name]; known {
		return name
	}
	var docs map[string]string
	if documented, ok := sample.(interface{ SwaggerDoc() map[string]string }); ok {
		docs = documented.SwaggerDoc()
	}
	var definition common.OpenAPIDefinition
	definition.Schema.Typed("object", "").WithDescription(docs[""])
	for _, field := range reflect.VisibleFields(structure) {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		// Go promotes the fields of every embedded struct, and JSON only those of an unnamed one.
		nested := len(field.Index) > 1 && !strings.HasPrefix(structure.Field(field.Index[0]).Tag.Get("json")+",", ",")
		if key != "" && !nested {
			definition.Schema.SetProperty(key, *d.schemaOf(field.Type, &definition).WithDescription(docs[key]))
		}
	}
	d.definitions[name] = definition
	return name
}

func (d describer) schemaOf(t reflect.Type, parent *common.OpenAPIDefinition) *spec.Schema {
	switch {
	case t == reflect.TypeFor[[]byte]():
		return spec.StrFmtProperty("byte")
	case t.Kind() == reflect.Pointer:
		return d.schemaOf(t.Elem(), parent)
	case t.Kind() == reflect.Slice:
		return spec.ArrayProperty(d.schemaOf(t.Elem(), parent))
	case t.Kind() == reflect.Map:
		return spec.MapProperty(d.schemaOf(t.Elem(), parent))
	case t.Kind() == reflect.Struct:
		name := d.define(t)
		parent.Dependencies = append(parent.Dependencies, name)
		return &spec.Schema{SchemaProps: spec.SchemaProps{Ref: d.reference(name)}}
	default:
		return new(spec.Schema).Typed(common.OpenAPITypeFormat(t.Kind().String()))
	}
}
