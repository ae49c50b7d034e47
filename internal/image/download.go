package image

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/ingot/ingot/internal/base/redact"
)

// patience is how long a download bears with a bad connection.
type patience struct {
	stall time.Duration // of silence, before the connection is given up
	pause time.Duration // before the first retry; it doubles
	// endless leaves it to the context to end the retries.
	endless bool
}

func (p patience) orDefault() patience {
	return patience{cmp.Or(p.stall, 20*time.Second), cmp.Or(p.pause, 250*time.Millisecond), p.endless}
}

// Retries in a row that bring no new byte. A wrong URL should fail at once,
// while a download that is under way is worth waiting for.
const (
	retriesAtStart  = 1
	retriesUnderWay = 6
)

const maxRedirects = 10

// ErrNotFound is in the error of a download whose server does not have the file.
var ErrNotFound = errors.New("the server answered 404 Not Found")

// finalError is a failure that another attempt would only repeat.
type finalError struct{ error }

func (e finalError) Unwrap() error { return e.error }

// download is the body of a URL, across as many connections as it takes.
type download struct {
	ctx      context.Context
	url      *url.URL
	via      http.RoundTripper // nil for the default
	patience patience
	revision revision
	// pinned content has a digest, and may come from servers that tag it differently.
	pinned   bool
	offset   int64
	failures int
	conn     *connection // nil between connections
}

func startDownload(ctx context.Context, u *url.URL, via http.RoundTripper, patience patience) (*download, error) {
	d := &download{ctx: ctx, url: u, via: via, patience: patience.orDefault()}
	for {
		conn, err := connect(ctx, via, http.MethodGet, u, 0, d.patience.stall)
		if err == nil {
			d.conn, d.revision, d.failures = conn, conn.revision, 0
			return d, nil
		}
		if err := d.pause(err, retriesAtStart); err != nil {
			return nil, err
		}
	}
}

func peekURL(ctx context.Context, u *url.URL, patience patience) (revision, error) {
	conn, err := connect(ctx, nil, http.MethodHead, u, 0, patience.orDefault().stall)
	if err != nil {
		return revision{}, err
	}
	conn.close()
	return conn.revision, nil
}

func (d *download) Read(p []byte) (int, error) {
	for {
		if d.offset == d.revision.size {
			return 0, io.EOF
		}
		n, err := d.readOnce(p)
		if n > 0 {
			d.offset += int64(n)
			d.failures = 0
		}
		if err == nil || errors.Is(err, io.EOF) && d.revision.size < 0 {
			return n, err
		}
		d.Close()
		if n > 0 {
			return n, nil
		}
		if err := d.pause(err, retriesUnderWay); err != nil {
			if d.ctx.Err() != nil {
				return 0, err
			}
			return 0, fmt.Errorf("the download is truncated after %d bytes and cannot be resumed: %w", d.offset, err)
		}
	}
}

func (d *download) readOnce(p []byte) (int, error) {
	if d.conn == nil {
		conn, err := connect(d.ctx, d.via, http.MethodGet, d.url, d.offset, d.patience.stall)
		if err != nil {
			return 0, err
		}
		d.conn = conn
		sizesDiffer := conn.revision.size >= 0 && d.revision.size >= 0 && conn.revision.size != d.revision.size
		if sizesDiffer || !d.pinned && conn.revision.tag != d.revision.tag {
			return 0, finalError{errors.New("the file on the server has changed; try again")}
		}
		// A server that knows no ranges starts over.
		if _, err := io.CopyN(io.Discard, conn, d.offset-conn.start); errors.Is(err, io.EOF) {
			return 0, io.ErrUnexpectedEOF
		} else if err != nil {
			return 0, err
		}
	}
	return d.conn.Read(p)
}

// pause waits before the next attempt, or returns why there will be none.
func (d *download) pause(failure error, retries int) error {
	if d.ctx.Err() != nil {
		return context.Cause(d.ctx)
	}
	if errors.As(failure, new(finalError)) || d.failures >= retries && !d.patience.endless {
		return failure
	}
	wait := d.patience.pause << min(d.failures, retriesUnderWay-1)
	d.failures++
	select {
	case <-d.ctx.Done():
		return context.Cause(d.ctx)
	case <-time.After(wait):
		return nil
	}
}

func (d *download) Close() error {
	if d.conn != nil {
		d.conn.close()
		d.conn = nil
	}
	return nil
}

// connection is one response. Its watchdog runs only while we wait for the
// server, so that a slow disk is not taken for a stall.
type connection struct {
	body     io.ReadCloser
	revision revision
	start    int64
	stall    time.Duration
	watchdog *time.Timer
	cancel   context.CancelCauseFunc
}

func connect(ctx context.Context, via http.RoundTripper, method string, u *url.URL, offset int64, stall time.Duration) (*connection, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	c := &connection{body: http.NoBody, stall: stall, cancel: cancel}
	c.watchdog = time.AfterFunc(stall, func() { cancel(fmt.Errorf("the server sent nothing for %s", stall)) })
	defer c.watchdog.Stop()
	if err := c.request(ctx, via, method, u, offset); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (c *connection) request(ctx context.Context, via http.RoundTripper, method string, u *url.URL, offset int64) error {
	request, err := http.NewRequestWithContext(ctx, method, u.String(), nil)
	if err != nil {
		return finalError{redact.URLError(err)}
	}
	// Offsets and digests are those of the file, so nothing may decode it on the way.
	request.Header.Set("Accept-Encoding", "identity")
	if offset > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}
	// HTTP/2 would send the retry down the same stalled connection.
	request.Close = true
	client := http.Client{Transport: via, CheckRedirect: followRedirect}
	response, err := client.Do(request) //nolint:bodyclose // close does it
	if errors.As(err, new(*tls.CertificateVerificationError)) {
		const fix = "add the server's CA to this machine, or name it in SSL_CERT_FILE"
		return finalError{fmt.Errorf("%w: %s", redact.URLError(err), fix)}
	} else if err != nil {
		return redact.URLError(err)
	}
	c.body = response.Body
	c.revision = revision{response.ContentLength, response.Header.Get("ETag") + response.Header.Get("Last-Modified")}

	status := response.StatusCode
	refusal := fmt.Errorf("the server answered %d %s", status, http.StatusText(status))
	switch {
	case status == http.StatusOK:
		return nil
	case status == http.StatusPartialContent:
		var last int64
		served := response.Header.Get("Content-Range")
		c.revision.size = -1 // it stays so for a length of "*"
		if n, _ := fmt.Sscanf(served, "bytes %d-%d/%d", &c.start, &last, &c.revision.size); n < 2 || c.start < 0 || c.start > offset {
			return finalError{fmt.Errorf("the server sent the range %q when asked to start at %d", served, offset)}
		}
		return nil
	case status >= http.StatusInternalServerError || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout:
		return refusal
	case status == http.StatusNotFound:
		return finalError{fmt.Errorf("%w: check the URL", ErrNotFound)}
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return finalError{fmt.Errorf("%w: check the URL's credentials, and that it has not expired", refusal)}
	default:
		return finalError{fmt.Errorf("%w: check the URL", refusal)}
	}
}

func followRedirect(next *http.Request, via []*http.Request) error {
	if len(via) >= maxRedirects {
		return finalError{fmt.Errorf("stopped after %d redirects", maxRedirects)}
	}
	// It would show the first URL's query to the next server.
	next.Header.Del("Referer")
	return nil
}

func (c *connection) Read(p []byte) (int, error) {
	c.watchdog.Reset(c.stall)
	defer c.watchdog.Stop()
	return c.body.Read(p)
}

func (c *connection) close() {
	c.cancel(nil)
	c.body.Close()
}
