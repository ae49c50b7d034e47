package conflict

import (
	"context"
	"errors"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/retry"
)

func TestTheAttemptAfterAConflictDecides(t *testing.T) {
	for _, want := range []error{nil, context.Canceled, context.DeadlineExceeded} {
		answers := make(chan error, 2)
		answers <- apierrors.NewConflict(schema.GroupResource{}, "node", errors.New("changed"))
		answers <- want
		if got := Retry(retry.DefaultRetry, func() error { return <-answers }); !errors.Is(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}
