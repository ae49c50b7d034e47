package apiserver

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apiserver/pkg/admission"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
)

// imports keeps objects that were exported from another store from doing harm in this one.
type imports struct{ *admission.Handler }

func newImports() imports { return imports{admission.NewHandler(admission.Create, admission.Update)} }

func (imports) Admit(_ context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
	object, ok := a.GetObject().(*unstructured.Unstructured)
	if !ok || a.GetSubresource() != "" {
		return nil
	}
	if a.GetKind() == tinkv1.GroupVersion.WithKind("Hardware") {
		stored, _ := a.GetOldObject().(metav1.Object)
		dropCopiedInstalls(object, stored)
	}
	return nil
}

// dropCopiedInstalls lets the annotations in which earlier releases noted installs be kept or removed, but not set.
func dropCopiedInstalls(hardware, stored metav1.Object) {
	annotations := hardware.GetAnnotations()
	for _, key := range []string{tinkv1.OldInstallsAnnotation, tinkv1.OldErasedDiskAnnotation} {
		if value, isSet := annotations[key]; isSet && (stored == nil || stored.GetAnnotations()[key] != value) {
			delete(annotations, key)
			hardware.SetAnnotations(annotations)
		}
	}
}
