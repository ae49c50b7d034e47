// Package warning tells the owner of an object why it waits, where `kubectl describe` shows it.
package warning

import (
	"context"
	"crypto/sha256"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
)

// Give may be repeated, by any node: the same message makes one Event, and another once that has expired.
func Give(ctx context.Context, cluster typedcorev1.EventsGetter, kind string, object metav1.Object, reason, message string) error {
	now := metav1.Now()
	_, err := cluster.Events(object.GetNamespace()).Create(ctx, &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Name: fmt.Sprintf("%s.%.4x", object.GetUID(), sha256.Sum256([]byte(message)))},
		InvolvedObject: corev1.ObjectReference{APIVersion: "v1", Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName(), UID: object.GetUID()},
		Source:         corev1.EventSource{Component: "ingot-node"},
		Type:           corev1.EventTypeWarning, Reason: reason, Message: message,
		Count: 1, FirstTimestamp: now, LastTimestamp: now,
	}, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}
