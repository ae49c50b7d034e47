package apiserver

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// contentsFinalizer holds a deleted namespace until the collector has emptied it.
const contentsFinalizer = string(corev1.FinalizerKubernetes)

func permanentNamespaces() []string { return []string{metav1.NamespaceDefault, Namespace} }

func namespaceKind() builtinKind {
	return builtinKind{
		resource: corev1.SchemeGroupVersion.WithResource("namespaces"),
		object:   &corev1.Namespace{}, list: &corev1.NamespaceList{},
		shortNames:    []string{"ns"},
		clusterScoped: true,
		validName:     validation.ValidateNamespaceName,
		columns:       []string{"Status"},
		cells:         func(object runtime.Object) []any { return []any{string(object.(*corev1.Namespace).Status.Phase)} },
		normalize: func(object runtime.Object) {
			namespace := object.(*corev1.Namespace)
			namespace.Status = corev1.NamespaceStatus{}
			if namespace.DeletionTimestamp == nil && !slices.Contains(namespace.Finalizers, contentsFinalizer) {
				namespace.Finalizers = append(namespace.Finalizers, contentsFinalizer)
			}
		},
		decorate: setPhase,
	}
}

func setPhase(object runtime.Object) {
	switch object := object.(type) {
	case *corev1.NamespaceList:
		for i := range object.Items {
			setPhase(&object.Items[i])
		}
	case *corev1.Namespace:
		object.Status.Phase = corev1.NamespaceActive
		if object.DeletionTimestamp != nil {
			object.Status.Phase = corev1.NamespaceTerminating
		}
	}
}

// namespaceGuard keeps new objects to namespaces that will stay. It makes a namespace on first use,
// since people's manifests name the one that Tinkerbell's chart would have made.
type namespaceGuard struct {
	*admission.Handler
	namespaces builtinStore
}

func newNamespaceGuard(namespaces builtinStore) namespaceGuard {
	return namespaceGuard{admission.NewHandler(admission.Create, admission.Delete), namespaces}
}

func (g namespaceGuard) Validate(ctx context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
	if a.GetResource().GroupResource() == corev1.Resource("namespaces") {
		// A request to delete a collection has no name, so the object's is used.
		if old, ok := a.GetOldObject().(*corev1.Namespace); ok && slices.Contains(permanentNamespaces(), old.Name) {
			return admission.NewForbidden(a, errors.New("this namespace is permanent; delete the objects in it instead"))
		}
		return nil
	}
	if a.GetOperation() != admission.Create || a.GetNamespace() == "" {
		return nil
	}
	ctx = request.WithNamespace(ctx, metav1.NamespaceNone)
	namespace, err := g.namespaces.Get(ctx, a.GetNamespace(), &metav1.GetOptions{})
	// A late Event must not bring a deleted namespace back.
	if apierrors.IsNotFound(err) && a.GetResource().GroupResource() != corev1.Resource("events") {
		return g.create(ctx, a.GetNamespace(), a.IsDryRun())
	}
	if err != nil {
		return err
	}
	if namespace.(*corev1.Namespace).DeletionTimestamp != nil {
		return admission.NewForbidden(a, fmt.Errorf("the namespace %s is being deleted", a.GetNamespace()))
	}
	return nil
}

func (g namespaceGuard) create(ctx context.Context, name string, isDryRun bool) error {
	options := &metav1.CreateOptions{}
	if isDryRun {
		options.DryRun = []string{metav1.DryRunAll}
	}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
	_, err := g.namespaces.Create(ctx, namespace, rest.ValidateAllObjectFunc, options)
	return client.IgnoreAlreadyExists(err)
}
