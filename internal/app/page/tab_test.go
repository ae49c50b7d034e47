package page

import (
	"context"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

// browserLimit only ends a test that has failed.
const browserLimit = time.Minute

// tab is one of headless Chromium.
type tab struct {
	t   *testing.T
	ctx context.Context
}

func newBrowser(t *testing.T) tab {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.DisableGPU,
		chromedp.WindowSize(1280, 900),
		chromedp.Flag("disable-component-update", true),
		// Chromium's sandbox does not run as root.
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		// Chromium is to reach nothing but the page.
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("no-proxy-server", true),
	)
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	first, _ := tab{t, allocator}.newTab(t)
	return first
}

// newTab returns a tab in front of the others, with a function that closes it.
func (b tab) newTab(t *testing.T) (tab, func()) {
	ctx, stop := chromedp.NewContext(b.ctx, chromedp.WithNewWindow(false))
	t.Cleanup(stop)
	// A tab lives as long as the context of its first action.
	if err := chromedp.Do(ctx); err != nil {
		t.Fatal(err)
	}
	return tab{t, ctx}, stop
}

// show opens the page in a new tab, and waits until it has heard from Ingot.
func (b tab) show(t *testing.T, link string) (tab, func()) {
	t.Helper()
	opened, stop := b.newTab(t)
	opened.do(chromedp.Navigate(link))
	opened.want(text("#connection"), "Live")
	return opened, stop
}

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, browserLimit)
	defer cancel()
	if err := chromedp.Do(ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

func (b tab) press(keys string) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(keys))
}

func (b tab) click(selector string) {
	b.t.Helper()
	b.do(chromedp.Click(chromedp.CSS(selector)))
}

// find types into the search field, in place of what is there.
func (b tab) find(keys string) {
	b.t.Helper()
	b.value("search.focus(), search.select()")
	b.press(keys)
}

// value returns that of a JavaScript expression, as text.
func (b tab) value(expression string) string {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, browserLimit)
	defer cancel()
	got, err := chromedp.Run(ctx, chromedp.Evaluate[string]("String(("+expression+"))"))
	if err != nil {
		b.t.Fatal(err)
	}
	return got
}

// want waits until the expression has that value.
func (b tab) want(expression, want string) {
	b.t.Helper()
	deadline := time.Now().Add(browserLimit)
	for got := b.value(expression); got != want; got = b.value(expression) {
		if time.Now().After(deadline) {
			b.t.Fatalf("%s: got %q, want %q", expression, got, want)
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// text is the expression for the texts of the visible elements that match, between commas.
func text(selector string) string {
	return fmt.Sprintf("[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => e.textContent)", selector)
}
