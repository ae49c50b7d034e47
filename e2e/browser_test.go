package e2e

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
)

var pageLink = regexp.MustCompile(`watch it at (http://\S+)`)

// link waits for the address of the program's page.
func (p *process) link() string {
	p.t.Helper()
	p.await("watch it at http", commandLimit)
	return pageLink.FindStringSubmatch(p.text())[1]
}

// browser is a tab of headless Chromium on the lab's admin host, which has no route out.
type browser struct {
	t   testing.TB
	ctx context.Context

	mu                 sync.Mutex
	requests, problems []string
}

func (s site) newBrowser() *browser {
	b := &browser{t: s.t}
	inLab := s.command("chromium")
	allocator, stopAllocator := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		// Programs in the lab run as root, and Chromium's sandbox does not.
		chromedp.NoSandbox, chromedp.DisableGPU, chromedp.Flag("disable-component-update", true), chromedp.WindowSize(1280, 900),
		chromedp.ModifyCmdFunc(func(cmd *exec.Cmd) {
			cmd.Path, cmd.Args, cmd.Err = inLab.Path, append(inLab.Args, cmd.Args[1:]...), inLab.Err
			cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
		}))...)
	s.t.Cleanup(stopAllocator)
	var stop context.CancelFunc
	b.ctx, stop = chromedp.NewContext(allocator, chromedp.WithListener(b.listen))
	s.t.Cleanup(stop)
	// The browser lives as long as the context of its first action.
	if err := chromedp.Do(b.ctx); err != nil {
		s.t.Fatal(err)
	}
	return b
}

func (b *browser) listen(event any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch e := event.(type) {
	case *network.EventRequestWillBeSent:
		b.requests = append(b.requests, e.Request.URL)
	case *runtime.EventExceptionThrown:
		b.problems = append(b.problems, e.ExceptionDetails.Text+" "+e.ExceptionDetails.Exception.Description)
	case *log.EventEntryAdded:
		b.problems = append(b.problems, e.Entry.Text+" "+e.Entry.URL)
	}
}

// wantQuiet wants the console empty, and one load of the page at link with no request beyond it, since the last call.
func (b *browser) wantQuiet(link string) {
	b.t.Helper()
	b.mu.Lock()
	defer b.mu.Unlock()
	loads := 0
	for _, url := range b.requests {
		if !strings.HasPrefix(url, link) {
			b.t.Errorf("the page asked for %s", url)
		} else if url == link {
			loads++
		}
	}
	if loads != 1 || len(b.problems) > 0 {
		b.t.Errorf("the page was loaded %d times, and the console has %q", loads, b.problems)
	}
	b.requests = nil
}

func inBrowser[T any](b *browser, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, commandLimit)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	if err != nil {
		b.t.Fatal(err)
	}
	return result
}

func (b *browser) open(link string) { b.t.Helper(); inBrowser(b, chromedp.Navigate(link)) }

func (b *browser) click(selector string) {
	b.t.Helper()
	inBrowser(b, chromedp.Click(chromedp.CSS(selector)))
}

func (b *browser) press(keys string, options ...chromedp.KeyOption) {
	b.t.Helper()
	inBrowser(b, chromedp.KeyEvent(keys, options...))
}

// value returns that of a JavaScript expression, as text.
func (b *browser) value(expression string) string {
	b.t.Helper()
	return inBrowser(b, chromedp.Evaluate[string]("String("+expression+")"))
}

// await waits until what look returns holds each of wanted.
func (b *browser) await(look func() string, wanted ...string) {
	b.t.Helper()
	deadline := time.Now().Add(commandLimit)
	for _, want := range wanted {
		for got := look(); !strings.Contains(got, want); got = look() {
			if time.Now().After(deadline) {
				b.mu.Lock()
				problems := slices.Clone(b.problems)
				b.mu.Unlock()
				b.t.Fatalf("got %q, want %q in it; the console has %q", got, want, problems)
			}
			time.Sleep(250 * time.Millisecond)
		}
	}
}

// text returns that of each visible element that matches, with a line break before and after.
func (b *browser) text(selector string) string {
	b.t.Helper()
	return "\n" + b.value(fmt.Sprintf(`[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => e.textContent + '\n').join('')`, selector))
}

func (b *browser) see(selector string, wanted ...string) {
	b.t.Helper()
	b.await(func() string { return b.text(selector) }, wanted...)
}
