package image

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// unsized sends data with no length, no validator and no regard for ranges.
func unsized(data []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		_ = http.NewResponseController(w).Flush()
		_, _ = w.Write(data)
	}
}

// dropping ends a connection after limit bytes of the body, once wait returns.
type dropping struct {
	http.ResponseWriter
	limit int
	wait  func()
}

func (d *dropping) Unwrap() http.ResponseWriter { return d.ResponseWriter }

func (d *dropping) Write(p []byte) (int, error) {
	n, err := d.ResponseWriter.Write(p[:min(len(p), d.limit)])
	if d.limit -= n; n < len(p) {
		_ = http.NewResponseController(d).Flush()
		d.wait()
		panic(http.ErrAbortHandler)
	}
	return n, err
}

func dropAfter(limit int, handler http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) { handler(&dropping{w, limit, func() {}}, r) }
}

func status(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
}

// inTurn gives each handler one request, and the last all the rest.
func inTurn(handlers ...http.HandlerFunc) http.HandlerFunc {
	var requests atomic.Int64
	return func(w http.ResponseWriter, r *http.Request) {
		handlers[min(int(requests.Add(1)), len(handlers))-1](w, r)
	}
}

func TestADroppedConnectionResumes(t *testing.T) {
	t.Parallel()
	zipped := encode(t, gptImage(t), "gzip -1")
	whole, half := content(zipped), len(zipped)/2
	for name, handler := range map[string]http.HandlerFunc{
		// These get to the end only by asking for ranges, more often than they would retry.
		"raw":       dropAfter(mib+1, content(gptImage(t))),
		"gzip":      dropAfter(len(zipped)/20, whole),
		"packed":    dropAfter(30_001, content(encode(t, gptImage(t), "packed"))),
		"no ranges": inTurn(dropAfter(half, unsized(zipped)), dropAfter(half/2, unsized(zipped)), unsized(zipped)),
		"a restart": inTurn(status(502), dropAfter(half, whole), status(503), status(429), whole),
		"a stall": inTurn(func(w http.ResponseWriter, r *http.Request) {
			whole(&dropping{w, half, func() { <-r.Context().Done() }}, r)
		}, whole),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dest := save(t, usedDisk(t))
			var options WriteOptions
			if name == "a stall" {
				options = WriteOptions{SHA256: digestOf(zipped), patience: patience{stall: 2 * time.Second, pause: time.Millisecond}}
			}
			must(t, install(t, serve(t, handler), dest, options))
			wantInstalled(t, dest)
		})
	}
}

func TestADownloadThatCannotResumeFails(t *testing.T) {
	t.Parallel()
	image := gptImage(t)
	other := bytes.Clone(image)
	other[7*mib] = 1
	for want, then := range map[string]http.HandlerFunc{
		"has changed":  content(other),
		"answered 404": status(404),
		"answered 503": status(503),
		"sent the range": func(w http.ResponseWriter, r *http.Request) {
			r.Header.Set("Range", fmt.Sprintf("bytes=%d-", 7*mib))
			content(image)(w, r)
		},
		"unexpected EOF": dropAfter(0, content(image)),
	} {
		dest := save(t, usedDisk(t))
		err := install(t, serve(t, inTurn(dropAfter(6*mib, content(image)), then)), dest, WriteOptions{})
		wantError(t, err, "truncated after 6291456 bytes", want)
		wantUnbootable(t, dest)
	}
}

func TestKeepTryingOutlastsALongOutage(t *testing.T) {
	t.Parallel()
	whole := content(gptImage(t))
	handlers := slices.Concat(
		[]http.HandlerFunc{dropAfter(6*mib, whole)},
		slices.Repeat([]http.HandlerFunc{status(503)}, 3*retriesUnderWay),
		[]http.HandlerFunc{whole},
	)
	dest := save(t, usedDisk(t))
	must(t, install(t, serve(t, inTurn(handlers...)), dest, WriteOptions{KeepTrying: true}))
	wantInstalled(t, dest)
}

func TestCredentialsAreSentAndNeverPrinted(t *testing.T) {
	t.Parallel()
	withSecrets := func(url string) string { return strings.Replace(url, "://", "://me:SECRET@", 1) + "?sig=SECRET" }
	image := mbrImage(noise(1, 4096))
	redirect := func(to string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", to)
			w.WriteHeader(http.StatusFound)
		}
	}
	mirror := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Referer() != "" {
			t.Errorf("a redirect gave away %s", r.Referer())
		}
		content(image)(w, r)
	})
	must(t, install(t, withSecrets(serve(t, func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password == "SECRET" && r.URL.RawQuery == "sig=SECRET" {
			redirect(mirror)(w, r)
		}
	})), save(t, nil), WriteOptions{}))

	untrusted := httptest.NewUnstartedServer(content(image))
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()
	for want, source := range map[string]string{
		"check the URL's credentials": serve(t, status(403)),
		"404 Not Found":               serve(t, status(404)),
		"HTML page":                   serve(t, content([]byte("<html>"))),
		"EOF":                         serve(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }),
		"cannot be resumed":           serve(t, inTurn(dropAfter(600, content(image)), status(403))),
		"10 redirects":                serve(t, redirect("/again?sig=SECRET")),
		"redirects to an invalid URL": serve(t, redirect("/%zz?sig=SECRET")),
		"SSL_CERT_FILE":               untrusted.URL,
		"not a valid URL":             untrusted.URL + "/%zz",
	} {
		source = withSecrets(source)
		cache := NewCache(t.TempDir())
		cache.patience = impatient
		_, headErr := Head(t.Context(), nil, source, 1)
		_, packErr := Pack(t.Context(), nil, source, filepath.Join(t.TempDir(), "packed"), nil)
		_, cacheErr := cache.Prepare(t.Context(), nil, source, nil)
		wantError(t, headErr, want)
		for _, err := range []error{headErr, packErr, cacheErr, install(t, source, save(t, nil), WriteOptions{})} {
			if err == nil || strings.Contains(err.Error(), "SECRET") {
				t.Errorf("%s: got the error %v, want one without the secret", want, err)
			}
		}
	}
}
