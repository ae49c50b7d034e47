package workflows

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/go-chi/chi/v5"
	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/base/conflict"
	"github.com/ingot/ingot/internal/base/connlimit"
	"github.com/ingot/ingot/workflows/internal/protocol"
)

// answerPatience is how long calls may still take when the server is to end. A command ends
// as soon as the last result is stored, and its agent switches off only once it has the answer.
const answerPatience = 3 * time.Second

// refusal is an answer that repeating the call would not change. After any
// other error the agent tries again.
type refusal struct {
	status int
	reason string
}

func (r refusal) Error() string { return r.reason }

func refusef(format string, args ...any) error {
	return refusal{http.StatusUnprocessableEntity, fmt.Sprintf(format, args...)}
}

var errUnknownAgent = refusal{http.StatusForbidden, "this nonce or token is not valid"}

// agentServer answers the agents that can show a nonce or a token.
type agentServer struct {
	*store
	ledger   ledger
	supplier supplier
	identity identity
	nonces   nonces
	log      *zap.Logger
}

// session is an agent that has shown its token, with the Workflow as it stands now.
type session struct {
	mac      net.HardwareAddr
	workflow *tinkv1.Workflow
	hidden   hiddenValues
}

// Serve answers agents on listener until ctx ends or the listener fails.
func (srv *agentServer) Serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{
		Handler:     srv.routes(),
		TLSConfig:   &tls.Config{Certificates: []tls.Certificate{srv.identity.certificate}, MinVersion: tls.VersionTLS13},
		IdleTimeout: 2 * time.Minute,
		Protocols:   new(http.Protocols),
	}
	// Agents speak no HTTP/2, in which one connection could hold hundreds of requests.
	server.Protocols.SetHTTP1(true)
	served := make(chan error, 1)
	go func() { served <- connlimit.Connections().Serve(context.WithoutCancel(ctx), server, listener, srv.log) }()
	select {
	case err := <-served:
		return fmt.Errorf("serving agents on %s: %w", listener.Addr(), err)
	case <-ctx.Done():
	}
	ending, cancel := context.WithTimeout(context.WithoutCancel(ctx), answerPatience)
	defer cancel()
	if server.Shutdown(ending) != nil {
		server.Close()
	}
	return <-served
}

func (srv *agentServer) routes() http.Handler {
	router := chi.NewRouter()
	router.Post(protocol.EnrollPath, handle(srv, func(r *http.Request, in protocol.Enrollment) (protocol.Assignment, error) {
		return srv.enroll(r.Context(), in)
	}))
	router.Post(protocol.NextPath, authenticated(srv, holdsAgentToken, srv.next))
	router.Post(protocol.ProgressPath, authenticated(srv, holdsAgentToken, srv.progress))
	router.Post(protocol.ResultPath, authenticated(srv, holdsAgentToken, srv.result))
	router.Post(protocol.ImagePath, authenticated(srv, holdsAgentToken, srv.image))
	router.Post(protocol.WritingPath, authenticated(srv, holdsAgentToken, srv.writing))
	router.Post(protocol.ArchivePath, authenticated(srv, holdsAgentToken, srv.supplier.archive))
	router.Post(protocol.ContainerPath, authenticated(srv, holdsAgentToken, srv.supplier.container))
	router.Post(protocol.NodeProgramPath, authenticated(srv, holdsAgentToken, srv.supplier.nodeProgram))
	router.Post(protocol.ContentsPath, authenticated(srv, holdsAgentToken, srv.contents))
	router.Post(protocol.SeedPath, authenticated(srv, holdsAgentToken, srv.seed))
	router.Post(protocol.OutputPath, authenticated(srv, holdsAgentToken, srv.output))
	router.Post(protocol.FirstBootPath, authenticated(srv, srv.holdsFirstBootToken, srv.firstBoot))
	return router
}

func handle[In, Out any](srv *agentServer, call func(*http.Request, In) (Out, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var in In
		if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, protocol.MaxRequest)).Decode(&in); err != nil {
			status := http.StatusBadRequest
			if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
				status = http.StatusRequestEntityTooLarge
			} else if _, broken := errors.AsType[net.Error](err); broken {
				// A slow network is no reason for the agent to give up.
				status = http.StatusServiceUnavailable
			}
			http.Error(w, err.Error(), status)
			return
		}
		var out Out
		err := conflict.Retry(retry.DefaultRetry, func() (err error) {
			out, err = call(r, in)
			return err
		})
		var refused refusal
		switch {
		case err == nil:
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(out) // An agent that misses the answer asks again.
		case errors.As(err, &refused):
			http.Error(w, refused.reason, refused.status)
		default:
			srv.log.Warn("could not answer an agent", zap.String("path", r.URL.Path), zap.Error(err))
			http.Error(w, "the admin machine could not reach its store", http.StatusServiceUnavailable)
		}
	}
}

// tokenCheck tells whether token is that of the machine that runs task.
type tokenCheck func(token string, s session, task tinkv1.Task) bool

func holdsAgentToken(token string, _ session, task tinkv1.Task) bool {
	return task.TokenDigest == digest(token)
}

func (srv *agentServer) holdsFirstBootToken(token string, s session, _ tinkv1.Task) bool {
	return digest(srv.identity.firstBootToken(s.workflow.UID, s.mac)) == digest(token)
}

func authenticated[In, Out any](srv *agentServer, holds tokenCheck, call func(context.Context, session, In) (Out, error)) http.HandlerFunc {
	return handle(srv, func(r *http.Request, in In) (out Out, err error) {
		s, err := srv.authenticate(r, holds)
		if err != nil {
			return out, err
		}
		return call(r.Context(), s, in)
	})
}

func (srv *agentServer) authenticate(r *http.Request, holds tokenCheck) (session, error) {
	token, hasToken := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	namespace, name, _ := strings.Cut(r.Header.Get(protocol.WorkflowHeader), "/")
	key, workflow := client.ObjectKey{Namespace: namespace, Name: name}, &tinkv1.Workflow{}
	// The cache turns away made-up names at no cost to the store.
	err := srv.client.Get(r.Context(), key, &tinkv1.Workflow{})
	if err == nil && hasToken {
		err = srv.live.Get(r.Context(), key, workflow)
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return session{}, err
	}
	for _, task := range workflow.Status.Tasks {
		mac, err := net.ParseMAC(task.AgentID)
		if s := (session{mac: mac, workflow: workflow}); err == nil && holds(token, s, task) {
			srv.netbooted.note(mac, workflow.UID)
			s.hidden, err = srv.loadHidden(r.Context(), workflow)
			return s, err
		}
	}
	return session{}, errUnknownAgent
}
