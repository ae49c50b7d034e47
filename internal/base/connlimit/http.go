package connlimit

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	stdlog "log"
	"net"
	"net/http"
	"strings"
	"sync"

	"go.uber.org/zap"
	"golang.org/x/time/rate"
)

const (
	maxHeaderBytes = 16 << 10
	// logLinesPerSecond bounds the server's complaints, of which a client can cause one with each connection.
	logLinesPerSecond = 20
)

type slotKey struct{}

// Serve runs server on a TCP listener until ctx ends or the server is shut down, and then
// returns nil. It serves TLS if server has a TLSConfig. It sets the server's ConnContext,
// ErrorLog and limits for reading, and an IdleTimeout if there is none.
func (p *Pool) Serve(ctx context.Context, server *http.Server, tcp net.Listener, log *zap.Logger) error {
	server.ReadTimeout, server.MaxHeaderBytes = p.requestPatience, maxHeaderBytes
	server.IdleTimeout = cmp.Or(server.IdleTimeout, p.requestPatience)
	server.ErrorLog = stdlog.New(&sparseLog{log: log, rate: rate.NewLimiter(logLinesPerSecond, logLinesPerSecond)}, "", 0)
	server.Handler = p.countRequests(server.Handler)
	server.ConnContext = func(ctx context.Context, accepted net.Conn) context.Context {
		if secured, ok := accepted.(*tls.Conn); ok {
			accepted = secured.NetConn()
		}
		return context.WithValue(ctx, slotKey{}, accepted.(*conn).slot)
	}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	var err error
	if limited := (&listener{Listener: tcp, pool: p}); server.TLSConfig != nil {
		err = server.ServeTLS(limited, "", "")
	} else {
		err = server.Serve(limited)
	}
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return errors.Join(err, server.Close())
}

// countRequests keeps a connection from being closed for another while it is answered.
// That begins once its request is whole, so a body that never comes holds no slot.
func (p *Pool) countRequests(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s := r.Context().Value(slotKey{}).(*slot)
		begin := sync.OnceFunc(func() { p.countRequest(s, 1) })
		defer func() {
			begin()
			p.countRequest(s, -1)
		}()
		if r.ContentLength == 0 {
			begin()
		} else {
			// The server needs the original request's Body as it is.
			r = r.WithContext(r.Context())
			r.Body = &watchedBody{ReadCloser: r.Body, left: r.ContentLength, whole: begin}
		}
		next.ServeHTTP(w, r)
	})
}

// watchedBody calls whole once the body is read. left is negative if its length is unknown.
type watchedBody struct {
	io.ReadCloser
	left  int64
	whole func()
}

func (b *watchedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.left -= int64(n)
	if b.left == 0 || errors.Is(err, io.EOF) {
		b.whole()
	}
	return n, err
}

// sparseLog leaves out the lines that exceed its rate.
type sparseLog struct {
	log  *zap.Logger
	rate *rate.Limiter
}

func (l *sparseLog) Write(line []byte) (int, error) {
	if l.rate.Allow() {
		l.log.Info(strings.TrimSpace(string(line)))
	}
	return len(line), nil
}
