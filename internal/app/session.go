package app

import (
	"context"
	"errors"
	"net/url"
	"os"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/app/stack"
	"github.com/ingot/ingot/internal/app/ui"
	"github.com/ingot/ingot/internal/machine/journal"
	"github.com/ingot/ingot/internal/machine/timeline"
	"github.com/ingot/ingot/internal/store/state"
)

const (
	pollInterval = 250 * time.Millisecond
	// absencePatience waits out a store's short absence, as when a management cluster's API server restarts.
	absencePatience = time.Minute
	// tidyingPatience bounds the calls that tidy up after Ctrl-C.
	tidyingPatience = 15 * time.Second
	// lastWords is the time that another process's timeline takes to arrive.
	lastWords = 600 * time.Millisecond

	leastGCPercent, usualGCPercent = 15, 100
)

// session is one command's connection to a store whose controllers run.
type session struct {
	store    client.Client
	progress *ui.Progress
	courses  *courses
	// suspects are the rows that may have a mistyped MAC.
	suspects timeline.Suspects
	// own is nil if another process is the server.
	own *stack.Stack
}

// job is what a command is about.
type job struct {
	// subject is what no other command may work on meanwhile.
	subject string
	// machines are those whose timelines it shows.
	machines []string
	// server is for the one that the command runs itself, if the store has none.
	server stack.Options
}

// connect runs work with the store's controllers: those of an `ingot serve`, or else its own.
func (s Site) connect(ctx context.Context, j job, progress *ui.Progress, work func(context.Context, *session) error) error {
	current := &session{progress: progress, courses: newCourses(j.machines)}
	locked := func(ctx context.Context) error {
		return state.WithLock(ctx, current.store, j.subject, func(ctx context.Context) error { return work(ctx, current) })
	}
	if s.Served() {
		return s.attach(ctx, current, j.server.Machines, locked)
	}
	// The heap of a job with few machines is small, so it costs little to collect its garbage more often than Go would.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(min(leastGCPercent+len(j.machines), usualGCPercent))
	}
	j.server.StateDir, j.server.Host, j.server.Progress, j.server.Events = s.StateDir, s.Host, progress, current.courses
	return stack.Run(ctx, j.server, func(ctx context.Context, own *stack.Stack) error {
		current.store, current.own = own.Client, own
		return locked(ctx)
	})
}

func (s Site) attach(ctx context.Context, current *session, rows []hardware.Machine, work func(context.Context) error) (err error) {
	store, release, err := s.Open(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, release()) }()
	current.store = store
	served, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go func() { stop(s.AwaitServerEnd(served, store)) }()
	current.suspects.Add(stack.TimelineRows(rows)...)
	history, err := s.Timeline(served)
	if err != nil {
		return err
	}
	current.catchUp(history)
	if err := s.Follow(served, func(entry journal.Entry) { current.relay(entry.Event()) }); err != nil {
		return err
	}
	if err = work(served); err != nil && served.Err() != nil {
		return context.Cause(served)
	}
	time.Sleep(lastWords)
	return err
}

// catchUp shows the last news of each of the command's machines that is under way already.
// The server says nothing more of one that waits for the user.
func (s *session) catchUp(history []journal.Entry) {
	history = slices.DeleteFunc(history, func(entry journal.Entry) bool { return entry.Namespace != "" })
	for _, entry := range history {
		s.courses.Record(entry.Event())
	}
	for _, entry := range journal.Latest(history) {
		if _, isUnderWay := s.courses.diagnosis(entry.Machine); isUnderWay {
			entry.At = time.Now()
			s.progress.Record(entry.Event())
		}
	}
}

// relay shows what the server has seen, but not of other commands' machines.
func (s *session) relay(event timeline.Event) {
	s.suspects.Hear(event)
	switch {
	case event.Machine == "" && event.MAC != nil:
		// Only this process has the rows, of which one may be this MAC mistyped.
		event = s.suspects.Describe(event)
	case event.Machine != "" && !s.courses.follows(event.Machine):
		return
	}
	s.courses.Record(event)
	s.progress.Record(event)
}

// serveMachines leaves that to an `ingot serve`, if there is one.
func (s *session) serveMachines(ctx context.Context, ready func() bool) error {
	if s.own == nil {
		return nil
	}
	return s.own.ServeMachines(ctx, ready)
}

// await repeats look until it is done. It bears with a store that does not answer for a while, and with nothing else.
func await(ctx context.Context, look func(context.Context) (isDone bool, err error)) error {
	lastAnswer := time.Now()
	return wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
		isDone, err := look(ctx)
		_, isUnanswered := errors.AsType[*url.Error](err)
		isAbsent := isUnanswered || apierrors.IsServiceUnavailable(err) || apierrors.IsInternalError(err) || apierrors.IsTooManyRequests(err)
		if isAbsent && time.Since(lastAnswer) < absencePatience {
			return false, nil
		}
		lastAnswer = time.Now()
		return isDone, err
	})
}

// courses knows from the timeline how far each of a command's machines has come.
type courses struct {
	mu       sync.Mutex
	machines map[string]*timeline.Course
}

func newCourses(names []string) *courses {
	c := &courses{machines: map[string]*timeline.Course{}}
	for _, name := range names {
		c.machines[name] = &timeline.Course{}
	}
	return c
}

func (c *courses) follows(name string) bool { return c.machines[name] != nil }

// Record takes an event.
func (c *courses) Record(event timeline.Event) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.follows(event.Machine) {
		c.machines[event.Machine].Note(event)
	}
}

// diagnosis tells where a machine stands and what may hold it up.
func (c *courses) diagnosis(name string) (timeline.Event, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.follows(name) {
		return timeline.Event{}, false
	}
	return c.machines[name].Diagnosis(time.Now())
}
