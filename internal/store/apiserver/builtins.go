package apiserver

import (
	"context"
	"errors"
	"fmt"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/meta/table"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/registry/rest"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/storage/names"
)

// builtins serves builtinKinds from the library's generic store.
type builtins struct {
	// scheme has each type as its own internal version too, which saves
	// converting. published lacks those, and names kinds in OpenAPI.
	scheme, published *runtime.Scheme
	codecs            serializer.CodecFactory
	// stores is keyed by group, then resource.
	stores map[string]map[string]rest.Storage
}

func newBuiltins(store *etcd) (*builtins, error) {
	b := &builtins{scheme: runtime.NewScheme(), published: runtime.NewScheme(), stores: map[string]map[string]rest.Storage{}}
	for _, version := range []schema.GroupVersion{corev1.SchemeGroupVersion, coordinationv1.SchemeGroupVersion} {
		metav1.AddToGroupVersion(b.scheme, version)
		b.stores[version.Group] = map[string]rest.Storage{}
		if err := b.scheme.SetVersionPriority(version); err != nil {
			return nil, err
		}
	}
	b.codecs = serializer.NewCodecFactory(b.scheme)
	for _, kind := range builtinKinds() {
		if err := b.add(kind, store); err != nil {
			return nil, fmt.Errorf("%s: %w", kind.resource.Resource, err)
		}
	}
	return b, nil
}

func (b *builtins) add(kind builtinKind, store *etcd) error {
	version := kind.resource.GroupVersion()
	b.published.AddKnownTypes(version, kind.object, kind.list)
	b.scheme.AddKnownTypes(version, kind.object, kind.list)
	b.scheme.AddKnownTypes(schema.GroupVersion{Group: version.Group, Version: runtime.APIVersionInternal}, kind.object, kind.list)

	rules := strategy{ObjectTyper: b.scheme, NameGenerator: names.SimpleNameGenerator, kind: kind}
	objects := &registry.Store{
		NewFunc:                   kind.object.DeepCopyObject,
		NewListFunc:               kind.list.DeepCopyObject,
		DefaultQualifiedResource:  kind.resource.GroupResource(),
		SingularQualifiedResource: schema.GroupResource{Group: version.Group, Resource: strings.ToLower(kind.groupVersionKind().Kind)},
		CreateStrategy:            rules,
		UpdateStrategy:            rules,
		DeleteStrategy:            rules,
		TableConvertor:            rules,
		Decorator:                 kind.decorate,
		TTLFunc:                   func(runtime.Object, uint64, bool) (uint64, error) { return uint64(kind.lifetime.Seconds()), nil },
	}
	b.stores[version.Group][kind.resource.Resource] = builtinStore{objects, kind.shortNames}
	return errors.Join(
		b.scheme.AddFieldLabelConversionFunc(kind.groupVersionKind(), rules.checkSelector),
		objects.CompleteWithOptions(&generic.StoreOptions{
			RESTOptions: etcdStorage{store, b.codecs.LegacyCodec(version)},
			AttrFunc:    rules.attributes,
		}))
}

func (b *builtins) namespaces() builtinStore {
	return b.stores[corev1.GroupName]["namespaces"].(builtinStore)
}

func (b *builtins) install(server *genericapiserver.GenericAPIServer) error {
	group := func(name string) *genericapiserver.APIGroupInfo {
		info := genericapiserver.NewDefaultAPIGroupInfo(name, b.scheme, metav1.ParameterCodec, b.codecs)
		info.VersionedResourcesStorageMap["v1"] = b.stores[name]
		return &info
	}
	return errors.Join(
		server.InstallLegacyAPIGroup(genericapiserver.DefaultLegacyAPIPrefix, group(corev1.GroupName)),
		server.InstallAPIGroup(group(coordinationv1.GroupName)))
}

type builtinStore struct {
	*registry.Store
	shortNames []string
}

func (s builtinStore) ShortNames() []string { return s.shortNames }

// strategy answers the generic store's questions about a builtinKind.
type strategy struct {
	runtime.ObjectTyper
	names.NameGenerator
	kind builtinKind
}

func (s strategy) NamespaceScoped() bool                                   { return !s.kind.clusterScoped }
func (strategy) AllowCreateOnUpdate() bool                                 { return false }
func (strategy) AllowUnconditionalUpdate() bool                            { return true }
func (strategy) Canonicalize(runtime.Object)                               {}
func (strategy) WarningsOnCreate(context.Context, runtime.Object) []string { return nil }

func (strategy) WarningsOnUpdate(_ context.Context, _, _ runtime.Object) []string { return nil }

func (s strategy) PrepareForCreate(_ context.Context, object runtime.Object) {
	if s.kind.normalize != nil {
		s.kind.normalize(object)
	}
}

func (s strategy) PrepareForUpdate(ctx context.Context, object, _ runtime.Object) {
	s.PrepareForCreate(ctx, object)
}

func (s strategy) Validate(ctx context.Context, object runtime.Object) field.ErrorList {
	return s.ValidateUpdate(ctx, object, nil)
}

func (s strategy) ValidateUpdate(_ context.Context, object, old runtime.Object) field.ErrorList {
	faults := validation.ValidateObjectMetaAccessor(object.(metav1.Object), s.NamespaceScoped(), s.kind.validName, field.NewPath("metadata"))
	if s.kind.validate != nil {
		faults = append(faults, s.kind.validate(object, old)...)
	}
	return faults
}

func (s strategy) attributes(object runtime.Object) (labels.Set, fields.Set, error) {
	metadata := object.(metav1.Object)
	selectable := fields.Set{"metadata.name": metadata.GetName(), "metadata.namespace": metadata.GetNamespace()}
	if s.kind.selectable != nil {
		selectable = generic.MergeFieldsSets(selectable, s.kind.selectable(object))
	}
	return metadata.GetLabels(), selectable, nil
}

func (s strategy) checkSelector(name, value string) (string, string, error) {
	_, selectable, err := s.attributes(s.kind.object)
	if !selectable.Has(name) {
		err = fmt.Errorf("%s cannot be selected by the field %q", s.kind.resource.Resource, name)
	}
	return name, value, err
}

func (s strategy) ConvertToTable(_ context.Context, object, options runtime.Object) (*metav1.Table, error) {
	result := &metav1.Table{}
	if wanted, ok := options.(*metav1.TableOptions); !ok || wanted == nil || !wanted.NoHeaders {
		result.ColumnDefinitions = []metav1.TableColumnDefinition{{Name: "Name", Type: "string", Format: "name"}}
		for _, name := range append(s.kind.columns, "Age") {
			result.ColumnDefinitions = append(result.ColumnDefinitions, metav1.TableColumnDefinition{Name: name, Type: "string"})
		}
	}
	if list, err := meta.ListAccessor(object); err == nil {
		result.ResourceVersion, result.Continue, result.RemainingItemCount = list.GetResourceVersion(), list.GetContinue(), list.GetRemainingItemCount()
	} else {
		result.ResourceVersion = object.(metav1.Object).GetResourceVersion()
	}
	var err error
	result.Rows, err = table.MetaToTableRow(object, func(item runtime.Object, _ metav1.Object, name, age string) ([]any, error) {
		return append(append([]any{name}, s.kind.cells(item)...), age), nil
	})
	return result, err
}
