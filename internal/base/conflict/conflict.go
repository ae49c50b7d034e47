// Package conflict repeats a write to the store that another writer got ahead of.
package conflict

import (
	"context"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Retry returns the error of write's last attempt. client-go's own result is of
// no use: it is nil for a write that was cancelled or ran out of time.
func Retry(backoff wait.Backoff, write func() error) (err error) {
	_ = retry.RetryOnConflict(backoff, func() error {
		err = write()
		return err
	})
	return err
}

// Change stores what edit does to object, if anything. It fails when someone
// else has changed the object since it was read.
func Change(ctx context.Context, store client.Client, object client.Object, edit func()) error {
	before := object.DeepCopyObject().(client.Object)
	edit()
	if equality.Semantic.DeepEqual(before, object) {
		return nil
	}
	return store.Patch(ctx, object, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

// Ignore is for a write that a loop repeats anyway.
func Ignore(err error) error {
	if apierrors.IsConflict(err) {
		return nil
	}
	return err
}
