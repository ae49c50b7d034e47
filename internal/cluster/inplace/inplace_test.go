package inplace

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestAnOutageIsExplainedOnlyWhenItLasts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var said []string
		r := &run{Change: Change{Say: func(_, doing string) { said = append(said, doing) }}, seenAtWork: time.Now()}
		ctx, cancel := context.WithTimeout(t.Context(), 2*outagePatience)
		defer cancel()
		err := r.persist(ctx, func(context.Context) (bool, error) { return false, errors.New("connection refused") })
		want := []string{"waiting for the node to answer again", "waiting for the cluster: connection refused"}
		if !errors.Is(err, context.DeadlineExceeded) || !slices.Equal(said, want) {
			t.Errorf("got %v after %q, want the time-out after %q", err, said, want)
		}
	})
}
