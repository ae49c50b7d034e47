package bmc

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// patience is how long a BMC gets for each thing.
type patience struct {
	// connect bounds silence on the wire, and answer one whole request.
	connect, answer time.Duration
	// These bound the wait until a change can be read back, which is tried every poll.
	override, medium, power, shutdown, poll time.Duration
	// outage is how long a Task tries a BMC that is out of reach.
	outage time.Duration
	// busy is how long a BMC may answer "not yet", and grace how long the power action shutdown
	// waits for the OS. Meanwhile Ingot logs in every relogin.
	busy, grace, relogin time.Duration
}

var usualPatience = patience{
	connect: 3 * time.Second, answer: 30 * time.Second,
	override: 5 * time.Second, medium: time.Minute, power: 3 * time.Minute, shutdown: 4 * time.Minute, poll: time.Second,
	outage: 30 * time.Second,
	busy:   90 * time.Second, grace: ShutdownGrace, relogin: 3 * time.Second,
}

// actionLimit bounds one action, over all protocols.
const actionLimit = 10 * time.Minute

// once returns a BMC that is not waited for while it is busy. That suits a caller who will ask again anyway.
func (b BMC) once() BMC {
	b.patience.busy = 0
	return b
}

// whileBusy repeats attempt for as long as the BMC may put it off, counted from the first time that it does.
func (b BMC) whileBusy(ctx context.Context, attempt func() error) error {
	err := attempt()
	deadline := time.Now().Add(b.patience.busy)
	for reasonOf(err) == Busy && time.Now().Before(deadline) {
		select {
		case <-ctx.Done():
			return err
		case <-time.After(b.patience.relogin):
		}
		err = attempt()
	}
	return err
}

// readBack repeats read until it is content or limit has passed. BMCs stumble
// while the power changes, so only the last error counts.
func (b BMC) readBack(ctx context.Context, limit time.Duration, read func() (bool, error)) (done bool, err error) {
	_ = wait.PollUntilContextTimeout(ctx, b.patience.poll, limit, true, func(context.Context) (bool, error) {
		done, err = read()
		return done || reasonOf(err).isFinal(), nil
	})
	return done, err
}
