// Package agent is the machine's half of the workflow engine. It enrols with
// the admin machine, and runs the actions that it is given.
package agent

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/ingot/ingot/internal/installer/bootargs"
	"github.com/ingot/ingot/workflows/internal/protocol"
)

const (
	// idlePause is the wait between two questions while there is nothing to do.
	idlePause = 2 * time.Second
	// rejectedPause keeps the reason on the console for a moment before the reboot.
	rejectedPause = 5 * time.Second
)

// Host is the OS that the agent runs on.
type Host interface {
	// SetClock sets the system clock and the hardware clock.
	SetClock(time.Time) error
	// SettleDevices returns once drivers are loaded and no new device is appearing.
	SettleDevices(context.Context) error
	// LoadExtraModules loads the kernel modules that users' programs expect to find, and that no built-in action needs.
	LoadExtraModules(context.Context) error
	Reboot() error
	// FollowKernelLog passes on the kernel's warnings, past and to come, until ctx ends.
	FollowKernelLog(ctx context.Context, line func(string))
}

// Config is what Run needs. Every field is required.
type Config struct {
	Params bootargs.Params
	Nonce  string
	Host   Host
	Log    *zap.Logger
}

// Run works until it reboots the machine, or ctx ends. After a workflow that
// fails or does not reboot, it stays up and waits for another.
func Run(ctx context.Context, config Config) error {
	err := spendNonce(ctx, config)
	if !errors.Is(err, protocol.ErrRejected) {
		return err
	}
	// A nonce buys one workflow, and a netboot brings a new one.
	config.Log.Warn("rebooting to netboot again", zap.Error(err))
	if err := pause(ctx, rejectedPause); err != nil {
		return err
	}
	return config.Host.Reboot()
}

// spendNonce is Run until the nonce is rejected.
func spendNonce(ctx context.Context, config Config) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	client := protocol.NewClient(config.Params.Server, config.Params.Fingerprint)
	client.Port = config.Params.Port
	output := &outbox{}
	go config.Host.FollowKernelLog(ctx, func(line string) { output.add("kernel: " + line) })
	retryLog := zap.New(zapcore.NewSamplerWithOptions(config.Log.Core(), time.Minute, 1, 0))
	client.OnRetry = func(err error) {
		retryLog.Warn("cannot reach Ingot on the admin machine; still trying", zap.Error(err))
	}
	console := config.Log
	config.Log = zap.New(zapcore.NewTee(config.Log.Core(), output.core()))
	for {
		assignment, err := enroll(ctx, client, config)
		if errors.Is(err, protocol.ErrRejected) {
			return err
		}
		actions := &actions{client: client, host: config.Host, log: config.Log, console: console, knownInstalls: assignment.Installs}
		if err == nil {
			err = actions.runAll(ctx, output)
		}
		switch {
		case err == nil && actions.leave != nil:
			config.Log.Info("leaving HookOS")
			return actions.leave()
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil:
			config.Log.Error("the workflow has stopped", zap.Error(err))
		}
		config.Log.Info("waiting for another workflow")
		if err := pause(ctx, idlePause); err != nil {
			return err
		}
	}
}

// enroll waits for a workflow, and takes the admin machine's time with it.
func enroll(ctx context.Context, client *protocol.Client, config Config) (protocol.Assignment, error) {
	for {
		assignment, err := client.Enroll(ctx, config.Params.MAC, config.Nonce)
		if err != nil {
			return assignment, err
		}
		if assignment.Workflow != "" {
			config.Log.Info("enrolled", zap.String("workflow", assignment.Workflow))
			if err := config.Host.SetClock(assignment.Clock); err != nil {
				config.Log.Warn("could not set the clock", zap.Error(err))
			}
			return assignment, nil
		}
		if err := pause(ctx, idlePause); err != nil {
			return assignment, err
		}
	}
}

// runAll returns when the workflow has ended, or the machine is to leave HookOS.
func (a *actions) runAll(ctx context.Context, output *outbox) error {
	client := a.client
	defer a.close()
	defer output.keepSending(ctx, client)()
	for {
		step, err := client.Next(ctx)
		if err != nil || step.Ended {
			return err
		}
		if step.Action == nil {
			if err := pause(ctx, idlePause); err != nil {
				return err
			}
			continue
		}
		a.console.Info(step.Action.Name)
		result := a.run(ctx, *step.Action)
		// A result may end the workflow, and the token with it.
		output.send(ctx, client)
		if err := client.Result(ctx, result); err != nil {
			return err
		}
		if result.Failed {
			return fmt.Errorf("%s: %s", step.Action.Name, result.Message)
		}
		a.runPostponed(ctx)
		if a.leave != nil {
			return nil
		}
	}
}

func pause(ctx context.Context, length time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(length):
		return nil
	}
}
