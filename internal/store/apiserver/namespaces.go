package apiserver

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"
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

// namespaceGuard keeps new objects to namespaces that exist and will stay.
type namespaceGuard struct {
	*admission.Handler
	namespaces rest.Getter
}

func newNamespaceGuard(namespaces rest.Getter) namespaceGuard {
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
	namespace, err := g.namespaces.Get(request.WithNamespace(ctx, metav1.NamespaceNone), a.GetNamespace(), &metav1.GetOptions{})
	if err != nil {
		return err
	}
	if namespace.(*corev1.Namespace).DeletionTimestamp != nil {
		return admission.NewForbidden(a, fmt.Errorf("the namespace %s is being deleted", a.GetNamespace()))
	}
	return nil
}
