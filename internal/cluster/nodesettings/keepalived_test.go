//go:build e2e

package nodesettings

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ingot/ingot/internal/lab/netnstest"
)

// member is a control plane node with the real keepalived, and an API server that only tells its health.
type member struct {
	*netnstest.Namespace
	isBroken atomic.Bool
}

func startMember(t *testing.T, lan *netnstest.Switch, address string) *member {
	m := &member{Namespace: netnstest.New(t)}
	lan.Plug(netnstest.Port{In: m.Namespace, Name: "eno1", Address: address + "/24"})
	api := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if m.isBroken.Load() {
			w.WriteHeader(http.StatusInternalServerError)
		}
	}))
	api.Listener.Close()
	var err error
	if m.Do(func() { api.Listener, err = net.Listen("tcp", ":6443") }); err != nil {
		t.Fatal(err)
	}
	api.StartTLS()
	t.Cleanup(api.Close)
	m.Start("unshare", "--mount", "sh", "-ec", "mount -t tmpfs none /run; exec sh keepalived.sh "+address+" 192.0.2.100")
	return m
}

func TestKeepalivedMovesTheEndpointOnlyWhenItMust(t *testing.T) {
	lan := netnstest.NewSwitch(t)
	members := []*member{startMember(t, lan, "192.0.2.11")}
	holders := func() []*member {
		return slices.DeleteFunc(slices.Clone(members), func(m *member) bool { return !strings.Contains(m.Run("ip", "address"), " 192.0.2.100/") })
	}
	nextHolder := func(former *member) *member {
		t.Helper()
		for begun := time.Now(); time.Since(begun) < time.Minute; time.Sleep(200 * time.Millisecond) {
			if now := holders(); len(now) == 1 && now[0] != former {
				t.Logf("a new holder after %.0f s", time.Since(begun).Seconds())
				return now[0]
			}
		}
		t.Fatalf("%d nodes hold the endpoint, want one other than before", len(holders()))
		return nil
	}
	first := nextHolder(nil)

	for _, host := range []int{12, 13} {
		members = append(members, startMember(t, lan, fmt.Sprint("192.0.2.", host)))
	}
	// This is longer than a new member waits before it would take over.
	time.Sleep(12 * time.Second)
	if !slices.Equal(holders(), []*member{first}) {
		t.Fatal("a node that joined has taken the endpoint")
	}

	first.isBroken.Store(true)
	second := nextHolder(first)

	second.Run("ip", "link", "set", "eno1", "down")
	if nextHolder(second) == first {
		t.Error("the node whose API server is broken has the endpoint back")
	}
}
