package agent

import (
	"fmt"
	"net/http"
	"testing"
)

func TestOutboxKeepsTheNewestLinesUntilTheyArrive(t *testing.T) {
	a := newAdmin(t, http.StatusServiceUnavailable)
	var box outbox
	var want string
	for i := range maxWaitingLines + 10 {
		line := fmt.Sprintf("%0100d", i)
		box.add(line)
		if i >= 10 {
			want += line + "\n"
		}
	}
	box.send(t.Context(), a.credential.Client())
	a.answer(http.StatusOK)
	box.send(t.Context(), a.credential.Client())
	if got, _ := a.heard(); got != want {
		t.Errorf("got %d bytes from %.100q, want %d from %.100q", len(got), got, len(want), want)
	}
}
