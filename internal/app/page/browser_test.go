package page

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/machine/timeline"
)

const focused = "document.activeElement.hash ?? document.activeElement.id"

var names = text("#machines b")

func TestInABrowser(t *testing.T) {
	browser := newBrowser(t)
	for name, test := range map[string]func(*testing.T, tab){
		"search":          testSearch,
		"escape":          testEscape,
		"lost connection": testLostConnection,
		"hidden tabs":     testHiddenTabs,
		"mistyped MAC":    testMistypedMAC,
		"copied rows":     testCopiedRows,
		"many strangers":  testManyStrangers,
		"colours":         testColours,
		"phone":           testPhone,
		"phases":          testPhases,
	} {
		t.Run(name, func(t *testing.T) { test(t, browser) })
	}
}

// troubledRack has m-10 in trouble, which puts it first.
func troubledRack(t *testing.T) *Page {
	p := open(t, Options{Machines: rack(11)})
	p.Record(event("m-1", 1, timeline.Agent, timeline.Reached, "up"))
	p.Record(event("m-10", 1, timeline.Action, timeline.Failed, "no such disk"))
	return p
}

func testSearch(t *testing.T, browser tab) {
	b, _ := browser.show(t, troubledRack(t).URL)
	for _, c := range [][2]string{
		{"M-1", "m-1,m-10"}, {"0200.0000.0007", "m-7"}, {"10.0.1.1", "m-1,m-10"},
		{"02.00.00.00.00.08", "m-8"}, {"020000-000009", "m-9"}, {"0000.000A", "m-10"},
	} {
		b.find(c[0])
		b.want(names, c[1])
	}
	b.find("m-1")
	b.click("#stages .trouble")
	b.do(chromedp.Reload())
	b.want("[search.value, "+names+"]", "m-1,m-10")
}

func testEscape(t *testing.T, browser tab) {
	b, _ := browser.show(t, troubledRack(t).URL)
	// Without the search, m-10 moves in front of m-1.
	b.find("m-1" + kb.Enter + kb.ArrowDown)
	b.want(text("#name"), "m-10")
	b.press(kb.Escape)
	b.want("[machines.children.length, "+focused+"]", "11,#/m-10")
	b.want(text("#log .text"), "no such disk")
	b.click("#log")
	b.press(kb.Escape)
	b.want("["+text("#name")+", "+focused+"]", "This run,#/m-10")
}

func testLostConnection(t *testing.T, browser tab) {
	p := troubledRack(t)
	b, _ := browser.show(t, p.URL+"#/m-10")
	b.want(text("#diagnosis p"), "no such disk")
	b.click("[href='#/m-1']")
	b.want(text("#log .text"), "up")
	p.Record(event("m-10", 2, timeline.Power, timeline.Offered, "again"))
	b.want(text("[href='#/m-10'] .news"), "again")
	if err := p.server.Close(); err != nil {
		t.Fatal(err)
	}
	b.want(text("#connection"), "Connection lost")
	b.click("[href='#/m-10']")
	b.want(text("#log .text"), "no such disk")
	b.want("hint.textContent.includes('as they stood at')", "true")
	b.click("[href='#/m-1']")
	b.want(text("#log .text"), "up")
	b.want("hint.textContent.includes('as they stood at')", "false")
}

func testHiddenTabs(t *testing.T, browser tab) {
	p := troubledRack(t)
	_, closeFirst := browser.show(t, p.URL)
	// These are more than the connections that a browser opens.
	var hidden []tab
	for range 7 {
		b, _ := browser.show(t, p.URL+"#/m-10")
		hidden = append(hidden, b)
	}
	browser.newTab(t)
	for _, b := range hidden {
		b.want("document.hidden", "true")
	}
	// The turn of the first tab passes to the second.
	closeFirst()
	p.Record(event("m-10", 2, timeline.Agent, timeline.Output, "last words"))
	hidden[0].want(text("#log .text"), "no such disk,last words")
	p.Close(errors.New("m-10 could not be installed"))
	for _, b := range hidden {
		b.want(text("#connection, #banner span, #log .text"), "Failed,m-10 could not be installed,no such disk,last words")
	}
}

func testMistypedMAC(t *testing.T, browser tab) {
	p := open(t, Options{Machines: rack(2)})
	b, _ := browser.show(t, p.URL)
	const blamed = `drafts.textContent.match(/\((m-\d)\)/)?.[1] ?? drafts.children.length + ' without blame'`
	hear := func(i int, stage timeline.Stage) {
		p.Record(timeline.Event{Machine: rack(2)[i].Hostname, MAC: macOf(i), Stage: stage, Kind: timeline.Offered})
	}
	hear(0, timeline.Power)
	p.Record(timeline.Event{MAC: macOf(7)})
	b.want(blamed, "m-0")
	hear(0, timeline.DHCP)
	b.want(blamed, "m-1")
	hear(1, timeline.DHCP)
	b.want(blamed, "1 without blame")
}

func testCopiedRows(t *testing.T, browser tab) {
	file := filepath.Join(t.TempDir(), "hardware.csv")
	copied := func(options Options, button string) string {
		p := open(t, options)
		p.Record(timeline.Event{MAC: macOf(1)})
		p.Record(timeline.Event{MAC: macOf(2)})
		b, _ := browser.show(t, p.URL)
		b.value("navigator.clipboard.writeText = async (text) => { window.copied = text }")
		b.click(button)
		b.want(text(button), "Copied")
		return b.value("window.copied")
	}
	for button, rows := range map[string]int{"#copy-all": 2, "#drafts li:first-child button": 1} {
		filled := strings.NewReplacer(
			":01,,,,,,", ":01,192.0.2.11,24,192.0.2.1,192.0.2.1,type=cp,auto",
			":02,,,,,,", ":02,192.0.2.12,24,192.0.2.1,192.0.2.1,type=cp,auto",
		).Replace(copied(Options{}, button))
		if err := os.WriteFile(file, []byte(filled), 0o600); err != nil {
			t.Fatal(err)
		}
		if machines, findings := hardware.ReadFile(file); len(machines) != rows || len(findings) > 0 {
			t.Errorf("%s: got %d machines and %v from %q, want %d", button, len(machines), findings, filled, rows)
		}
	}
	if got := copied(Options{HardwareCSV: file}, "#copy-all"); !strings.HasPrefix(got, "node-000001,") {
		t.Errorf("got %q, want no second header for a file that has one", got)
	}
}

func testManyStrangers(t *testing.T, browser tab) {
	p := open(t, Options{})
	for i := range maxStrangers {
		p.Record(timeline.Event{MAC: macOf(i)})
	}
	b, _ := browser.show(t, p.URL)
	b.want(text("#strangers-heading"), "Asking to netboot, but not listed: 250")
	p.Record(timeline.Event{MAC: macOf(maxStrangers)})
	b.want(text("#strangers-heading"), "Asking to netboot, but not listed: more than 250, of which these are the latest")
}

func testColours(t *testing.T, browser tab) {
	const coloured = "\x1b[1;31mno\x1b(B\x1b[m \x1b]8;;http://x\x1b\\disk\x1b]8;;\a\x1b[K [5m]"
	p := open(t, Options{Machines: rack(1)})
	p.Record(event("m-0", 1, timeline.Action, timeline.Failed, coloured))
	b, _ := browser.show(t, p.URL+"#/m-0")
	p.Close(errors.New(coloured))
	for _, place := range []string{"#banner span", "#machines .news", "#diagnosis p", "#log .text"} {
		b.want(text(place), "no disk [5m]")
	}
}

func testPhone(t *testing.T, browser tab) {
	const tooSmall = `[...document.querySelectorAll('a, button, input')]
		.filter(e => e.checkVisibility() && Math.min(e.offsetWidth, e.offsetHeight) < 44).map(e => e.id || e.textContent)`
	p := troubledRack(t)
	p.Record(timeline.Event{MAC: macOf(500)})
	p.Record(timeline.Event{MAC: macOf(600)})
	b, _ := browser.show(t, p.URL)
	b.do(chromedp.EmulateViewport(320, 640))
	b.want(tooSmall, "")
	b.want("document.documentElement.scrollWidth <= innerWidth", "true")
	b.find("m-1" + kb.Enter + kb.Enter)
	b.want(text("#name"), "m-1")
	b.want(tooSmall, "")
	b.press(kb.Escape)
	b.want("[search.value, "+focused+"]", "m-1,#/m-1")
}

func testPhases(t *testing.T, browser tab) {
	p := open(t, Options{Machines: rack(2)})
	b, _ := browser.show(t, p.URL+"#/m-1")
	stored := rack(2)[1].Hardware()
	for _, phase := range []tinkv1.Phase{tinkv1.PhaseAvailable, tinkv1.PhaseInstalling, tinkv1.PhaseWiping, tinkv1.PhaseFailed} {
		stored.Status.Phase = phase
		p.List(stored)
		b.want(text("#machines .place"), "idle,"+string(phase))
		b.want("facts.textContent.split(' ')[0]", string(phase))
	}
}
