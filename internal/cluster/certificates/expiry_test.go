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
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	expiry, err := Expiry(t.Context(), netip.MustParseAddrPort(server.Listener.Addr().String()))
	if err != nil || !expiry.Equal(server.Certificate().NotAfter) {
		t.Fatalf("got %s, %v, want %s", expiry, err, server.Certificate().NotAfter)
	}
	for left, want := range map[time.Duration]timeline.Event{
		364 * day:    {Kind: timeline.Reached, Detail: "in 364 days"},
		10 * day:     {Kind: timeline.Warning, Detail: "in 10 days; `ingot renew certificates edge`"},
		day:          {Kind: timeline.Warning, Detail: "in 1 day;"},
		-time.Minute: {Kind: timeline.Failed, Detail: "expired on " + expiry.Local().Format(time.DateOnly)},
	} {
		if got := Describe("edge", expiry, expiry.Add(-left)); got.Kind != want.Kind || !strings.Contains(got.Detail, want.Detail) {
			t.Errorf("with %s left got %v, want %s with %q", left, got, want.Kind, want.Detail)
		}
	}
}
