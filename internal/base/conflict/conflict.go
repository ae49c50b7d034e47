// Package conflict repeats a write to the store that another writer got ahead of.
package conflict

import (
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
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
