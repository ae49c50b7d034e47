package apiserver

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/admission"
)

// bulkGroup has the kinds of which there is an object for each machine.
const bulkGroup = "tinkerbell.org"

// untracked has a new object of bulkGroup start without managedFields, which
// double its size and the cost of each write. The library then keeps none until
// the first server-side apply.
type untracked struct{ *admission.Handler }

func newUntracked() untracked { return untracked{admission.NewHandler(admission.Create)} }

func (untracked) Admit(_ context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
	applied := func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Operation == metav1.ManagedFieldsOperationApply
	}
	if object, ok := a.GetObject().(metav1.Object); ok && a.GetResource().Group == bulkGroup && !slices.ContainsFunc(object.GetManagedFields(), applied) {
		object.SetManagedFields(nil)
	}
	return nil
}
