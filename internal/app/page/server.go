package page

import (
	"crypto/subtle"
	"embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"time"
)

const (
	// updatePause gathers a busy rack's changes into one update.
	updatePause = 400 * time.Millisecond
	// quietPause is the most between two updates, so that a page can tell a quiet run from a dead tunnel.
	quietPause  = 5 * time.Second
	slowBrowser = 30 * time.Second

	// policy lets no text become markup, and no request leave.
	policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)

//go:embed static
var embedded embed.FS

func routes(board *Board, token string) http.Handler {
	static, _ := fs.Sub(embedded, "static") // The name is valid.
	mux := http.NewServeMux()
	mux.Handle("GET /"+token+"/", http.StripPrefix("/"+token, http.FileServerFS(static)))
	mux.HandleFunc("GET /"+token+"/updates", board.stream)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "no-referrer")
		w.Header().Set("Cache-Control", "no-store")
		given, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
		switch {
		case !isLoopback(r.Host):
			http.Error(w, "Ingot's page answers only to localhost and loopback addresses.", http.StatusMisdirectedRequest)
		case subtle.ConstantTimeCompare([]byte(given), []byte(token)) != 1:
			http.Error(w, "Open the whole link that Ingot printed. Each run prints a new one.", http.StatusNotFound)
		default:
			mux.ServeHTTP(w, r)
		}
	})
}

// isLoopback keeps out a web site whose name has been made to resolve to this
// computer. Any port will do, since a tunnel may change it.
func isLoopback(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	address, _ := netip.ParseAddr(name) // A name gives no loopback address.
	return name == "localhost" || address.IsLoopback()
}

// stream sends updates as server-sent events. Unlike timers, those reach a tab
// in the background at once, so it too hears of the run's end.
func (b *Board) stream(w http.ResponseWriter, r *http.Request) {
	v := viewer{watched: r.FormValue("machine")}
	v.revision, _ = strconv.ParseUint(r.FormValue("since"), 10, 64) // Without one, it gets all.
	w.Header().Set("Content-Type", "text/event-stream")
	connection := http.NewResponseController(w)
	for sent := (time.Time{}); ; {
		before := v.revision
		update := b.updateFor(&v)
		if v.revision != before || time.Since(sent) > quietPause {
			text, err := json.Marshal(update)
			if err != nil || connection.SetWriteDeadline(time.Now().Add(slowBrowser)) != nil {
				return
			}
			fmt.Fprintf(w, "data: %s\n\n", text)
			if sent = time.Now(); connection.Flush() != nil || update.End != nil {
				return
			}
		}
		select {
		case <-r.Context().Done():
			return
		case <-b.ended:
		case <-time.After(updatePause):
		}
	}
}
