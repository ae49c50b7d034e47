package bmc

import (
	"bytes"
	"context"
	"io"
	"strings"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	bmcv1 "github.com/ingot/ingot/api/bmc/v1alpha1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/base/redact"
	"github.com/ingot/ingot/internal/machine/phase"
	"github.com/ingot/ingot/internal/machine/timeline"
)

const (
	// maxConsoles bounds the sessions, each of which asks its BMC ten times a second.
	maxConsoles = 64
	// consoleRetry is the wait after a console that was not to be had.
	consoleRetry = 15 * time.Second
	// consolePause is the silence after which a line counts though it has no end, as a prompt has none.
	consolePause = 2 * time.Second
	maxLine      = 2048
)

// consoleLogger puts the serial console of each machine that is being installed into its log.
type consoleLogger struct {
	client client.Client
	events timeline.Recorder
	// lifetime ends with the manager, which then waits for the sessions to be closed.
	lifetime context.Context
	running  sync.WaitGroup

	mu    sync.Mutex
	stops map[client.ObjectKey]context.CancelFunc
}

func setupConsoles(mgr manager.Manager, events timeline.Recorder) error {
	lifetime, end := context.WithCancel(context.Background())
	l := &consoleLogger{client: mgr.GetClient(), events: events, lifetime: lifetime, stops: map[client.ObjectKey]context.CancelFunc{}}
	err := mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		<-ctx.Done()
		l.mu.Lock()
		end()
		l.mu.Unlock()
		l.running.Wait()
		return nil
	}))
	if err != nil {
		end()
		return err
	}
	matters := predicate.NewPredicateFuncs(func(object client.Object) bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		return isWatched(object.(*tinkv1.Hardware)) || l.stops[client.ObjectKeyFromObject(object)] != nil
	})
	return builder.ControllerManagedBy(mgr).Named("bmc-console").For(&tinkv1.Hardware{}, builder.WithPredicates(matters)).Complete(l)
}

// isWatched follows a cluster's machine until it is a node, since its first boot may stall too.
func isWatched(hardware *tinkv1.Hardware) bool {
	current := phase.Of(hardware)
	isBusy := current == tinkv1.PhaseInstalling || current == tinkv1.PhaseWiping || current == tinkv1.PhaseInstalled && phase.IsClaimed(hardware)
	return isBusy && hardware.Spec.BMCRef != nil
}

func (l *consoleLogger) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	hardware := &tinkv1.Hardware{}
	if err := l.client.Get(ctx, request.NamespacedName, hardware); client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	switch stop, wanted := l.stops[request.NamespacedName], isWatched(hardware); {
	case stop != nil && !wanted:
		stop()
		delete(l.stops, request.NamespacedName)
	case stop != nil || !wanted || l.lifetime.Err() != nil:
	case len(l.stops) == maxConsoles:
		return reconcile.Result{RequeueAfter: consoleRetry}, nil
	default:
		following, stop := context.WithCancel(log.IntoContext(l.lifetime, log.FromContext(ctx)))
		l.stops[request.NamespacedName] = stop
		l.running.Go(func() { l.follow(following, hardware) })
	}
	return reconcile.Result{}, nil
}

// follow tries again only after what may pass. An install does without a console, so its faults go to Ingot's own log.
func (l *consoleLogger) follow(ctx context.Context, hardware *tinkv1.Hardware) {
	lines := &consoleLines{record: func(line string) { l.events.Record(phase.EventOf(hardware, timeline.Console, timeline.Output, line)) }}
	defer lines.flush()
	for {
		err := l.copyConsole(ctx, hardware, lines)
		log.FromContext(ctx).V(1).Info("the console has ended", "reason", err)
		if reason := reasonOf(err); reason != Busy && reason != Slow {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(consoleRetry):
		}
	}
}

func (l *consoleLogger) copyConsole(ctx context.Context, hardware *tinkv1.Hardware, out io.Writer) error {
	machine := &bmcv1.Machine{}
	if err := l.client.Get(ctx, client.ObjectKey{Namespace: hardware.Namespace, Name: hardware.Spec.BMCRef.Name}, machine); err != nil {
		return err
	}
	b, err := OfMachine(ctx, l.client, machine)
	if err != nil {
		return err
	}
	// One more wrong login could lock the account.
	if machine.Status.Conditions.Get(bmcv1.Contactable).Reason == string(LoginRefused) {
		return b.loginRefused("Redfish or IPMI")
	}
	// The input types nothing, and does not end.
	silence, keyboard := io.Pipe()
	defer keyboard.Close()
	return b.OpenConsole(ctx, Console{In: silence, Out: out})
}

// consoleLines makes lines for a log of what is drawn on a terminal.
type consoleLines struct {
	record func(line string)

	mu      sync.Mutex
	pending []byte
	silence *time.Timer
	// inKey is set within a private key, whose other lines show nothing of what they are.
	inKey bool
}

func (c *consoleLines) Write(text []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pending = append(c.pending, text...)
	for end := bytes.IndexAny(c.pending, "\r\n"); end >= 0; end = bytes.IndexAny(c.pending, "\r\n") {
		c.pass(end + 1)
	}
	if len(c.pending) > maxLine {
		c.pass(len(c.pending))
	}
	if c.silence == nil {
		c.silence = time.AfterFunc(consolePause, c.flush)
	}
	c.silence.Reset(consolePause)
	return len(text), nil
}

func (c *consoleLines) flush() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pass(len(c.pending))
}

// pass records the first n pending bytes as one line. Its caller holds the lock.
func (c *consoleLines) pass(n int) {
	line := strings.TrimSpace(timeline.Printable(timeline.WithoutEscapes(strings.TrimSpace(string(c.pending[:n])))))
	c.pending = c.pending[n:]
	if strings.Contains(line, "PRIVATE KEY") {
		c.inKey = strings.Contains(line, "BEGIN")
	} else if line != "" && !c.inKey {
		c.record(redact.Text(line))
	}
}
