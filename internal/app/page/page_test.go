package page

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ingot/ingot/internal/machine/journal"
	"github.com/ingot/ingot/internal/machine/timeline"
)

func open(t *testing.T, options Options) *Page {
	t.Helper()
	options.Address = netip.MustParseAddrPort("127.0.0.1:0")
	p, err := Open(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if p.ending == nil {
			p.Close(nil)
		}
	})
	return p
}

// subscribe returns a function that waits for the next update.
func subscribe(t *testing.T, p *Page) func() update {
	response, err := (&http.Client{Timeout: time.Minute}).Get(p.URL + "updates")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { response.Body.Close() })
	stream := bufio.NewReader(response.Body)
	return func() (u update) {
		t.Helper()
		line, err := stream.ReadString('\n')
		_, blankErr := stream.ReadString('\n')
		if err := errors.Join(err, blankErr, json.Unmarshal([]byte(strings.TrimPrefix(line, "data: ")), &u)); err != nil {
			t.Fatal(err)
		}
		return u
	}
}

func TestOnlyTheLinksHolderMayRead(t *testing.T) {
	p := open(t, Options{})
	link, _ := url.Parse(p.URL)
	another, _ := url.Parse(open(t, Options{}).URL)
	origin := "http://" + link.Host
	for _, test := range []struct {
		method, url, host string
		status            int
	}{
		{"GET", p.URL, "", 200},
		{"GET", strings.TrimSuffix(p.URL, "/"), "", 200},
		{"GET", p.URL + "main.js", "localhost:9000", 200},
		{"GET", p.URL, "[::1]:9000", 200},
		{"GET", origin + "/", "", 404},
		{"GET", origin + "/updates", "", 404},
		{"GET", origin + link.Path[:10] + "/updates", "", 404},
		{"GET", origin + another.Path, "", 404},
		{"GET", p.URL + "updates", "site.example:" + link.Port(), 421},
		{"GET", p.URL, "127.0.0.1.site.example", 421},
		{"POST", p.URL + "updates", "", 405},
		{"DELETE", p.URL, "", 405},
	} {
		request, _ := http.NewRequest(test.method, test.url, nil)
		request.Host = test.host
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		if response.StatusCode != test.status {
			t.Errorf("%v: got %s", test, response.Status)
		} else if body, _ := io.ReadAll(response.Body); strings.Contains(string(body), link.Path) {
			t.Errorf("%v: the answer has the secret: %s", test, body)
		}
		if got := response.Header.Get("Content-Security-Policy"); !strings.HasPrefix(got, "default-src 'none'") {
			t.Errorf("%v: the policy is %q", test, got)
		}
		response.Body.Close()
	}
}

func TestABusyPortsHolderIsNamed(t *testing.T) {
	link, _ := url.Parse(open(t, Options{}).URL)
	_, err := Open(Options{Address: netip.MustParseAddrPort(link.Host)})
	for _, want := range []string{link.Host, fmt.Sprint(os.Getpid()), "--page-address"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q in it", err, want)
		}
	}
}

func TestTheLastUpdateHasTheOutcomeAndTheTroubled(t *testing.T) {
	p := open(t, Options{Machines: rack(100)})
	next := subscribe(t, p)
	next()
	p.Record(event("m-7", 1, timeline.Action, timeline.Failed, "no such disk"))
	for _, m := range rack(100)[8:] {
		p.Record(event(m.Hostname, 2, timeline.DHCP, timeline.Reached, "took an address"))
	}
	p.Close(errors.New("m-7 could not be installed"))
	u := next()
	for u.End == nil {
		u = next()
	}
	failed := slices.IndexFunc(u.Details, func(d details) bool { return d.Trouble != nil && d.Trouble.Text == "no such disk" })
	if *u.End != (ending{"failed", "m-7 could not be installed"}) || len(u.Details) != keepsakes || failed < 0 {
		t.Errorf("got %+v, with %d details, of which the failed machine's is number %d", u.End, len(u.Details), failed)
	}
}

func TestTheJournalSuppliesEarlierRuns(t *testing.T) {
	p := open(t, Options{Machines: rack(1), History: []journal.Entry{
		journal.EntryOf(event("m-0", 1, timeline.Script, timeline.Reached, "fetched its script")),
		journal.EntryOf(event("m-0", 3, timeline.Kernel, timeline.Reached, "fetched the kernel")),
		journal.EntryOf(event("gone", 4, timeline.Ready, timeline.Reached, "ready")),
	}})
	next := subscribe(t, p)
	for _, m := range next().Machines {
		if m.Hidden != (m.Name == "gone") || m.Name == "m-0" && (m.State != "idle" || m.News != "fetched the kernel") {
			t.Errorf("at the start: %+v", m)
		}
	}
	p.Record(event("m-0", 60, timeline.Power, timeline.Offered, "power it on"))
	for len(next().Machines) == 0 {
		t.Log("a quiet update")
	}
	if got, want := waterfalls(p.Board, "m-0"), "kernel 1-3, agent 3-3 | power 60-0"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
