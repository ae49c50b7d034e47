package workflows

import (
	"cmp"
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/ingot/ingot/api/infrastructure/v1beta1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
)

func isProvisioned(hardware *tinkv1.Hardware) bool {
	return hardware.Annotations[tinkv1.ProvisionedAnnotation] == "true"
}

// claimant returns the TinkerbellMachine that has claimed hardware, or nil if the store has none.
func (e *Engine) claimant(ctx context.Context, hardware *tinkv1.Hardware) (*metav1.PartialObjectMetadata, error) {
	key := client.ObjectKey{
		Namespace: cmp.Or(hardware.Labels[tinkv1.OwnerNamespaceLabel], hardware.Namespace),
		Name:      hardware.Labels[tinkv1.OwnerNameLabel],
	}
	if key.Name == "" {
		return nil, nil
	}
	machine := &metav1.PartialObjectMetadata{}
	machine.SetGroupVersionKind(infrav1.GroupVersion.WithKind("TinkerbellMachine"))
	err := e.live.Get(ctx, key, machine)
	if apierrors.IsNotFound(err) || apimeta.IsNoMatchError(err) {
		return nil, nil
	}
	return machine, err
}
