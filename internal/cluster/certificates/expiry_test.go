package certificates

import (
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/ingot/ingot/internal/machine/timeline"
)

func TestTheReportWarnsEarly(t *testing.T) {
	server, dir := httptest.NewTLSServer(nil), t.TempDir()
	defer server.Close()
	expiry, err := Expiry(t.Context(), netip.MustParseAddrPort(server.Listener.Addr().String()))
	if err != nil || !expiry.Equal(server.Certificate().NotAfter) {
		t.Fatalf("got %s, %v, want %s", expiry, err, server.Certificate().NotAfter)
	}
	if err := Note(dir, "edge", expiry); err != nil {
		t.Fatal(err)
	}
	for left, want := range map[time.Duration]timeline.Event{
		364 * day:    {Kind: timeline.Reached, Detail: "in 364 days"},
		10 * day:     {Kind: timeline.Warning, Detail: "in 10 days; `ingot renew certificates edge`"},
		day:          {Kind: timeline.Warning, Detail: "in 1 day;"},
		-time.Minute: {Kind: timeline.Failed, Detail: "expired on " + expiry.Local().Format(time.DateOnly)},
	} {
		if got, err := Report(dir, expiry.Add(-left)); err != nil || len(got) != 1 || got[0].Kind != want.Kind || !strings.Contains(got[0].Detail, want.Detail) {
			t.Errorf("with %s left got %v, %v, want %s with %q", left, got, err, want.Kind, want.Detail)
		}
	}
	if err := Forget(dir, "edge"); err != nil {
		t.Fatal(err)
	}
	if got, _ := Report(dir, expiry); len(got) > 0 {
		t.Errorf("a deleted cluster is reported: %v", got)
	}
}
