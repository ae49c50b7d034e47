package consenttest

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/workflows/internal/protocol"
	"github.com/ingot/ingot/workflows/internal/sitetest"
)

// exit is the way by which a machine leaves HookOS.
type exit int

const (
	stay exit = iota
	reboot
	powerOff
)

// task is a machine's part of one Workflow.
type task struct {
	*machine
	client        *protocol.Client
	workflow      string
	knownInstalls []string
	// action is the one that runs.
	action protocol.Action
	// written is the drive that this task has given an image.
	written *drive
	// missingDisk is the installed disk that the action has not found.
	missingDisk string
	exit        exit
}

// runAgent is agent.Run. After a Workflow that fails or does not leave HookOS, it waits for another.
func (m *machine) runAgent(ctx context.Context, boot sitetest.Boot) exit {
	client := protocol.NewClient(boot.Params.Server, boot.Params.Fingerprint)
	pause(ctx, m.site.pace.hookOS)
	for m.pass(ctx, atEnrolment) == nil {
		assignment, err := client.Enroll(ctx, boot.Params.MAC, boot.Nonce)
		if errors.Is(err, protocol.ErrRejected) {
			return reboot
		}
		if err == nil && assignment.Workflow != "" {
			t := &task{machine: m, client: client, workflow: assignment.Workflow, knownInstalls: assignment.Installs}
			if t.runAll(ctx) == nil && t.exit != stay {
				return t.exit
			}
		}
		pause(ctx, 200*time.Millisecond)
	}
	return powerOff
}

func pause(ctx context.Context, length time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(length):
	}
}

func (t *task) runAll(ctx context.Context) error {
	for t.exit == stay {
		step, err := t.client.Next(ctx)
		if err != nil || step.Ended {
			return err
		}
		if step.Action == nil {
			pause(ctx, max(t.site.pace.question, 200*time.Millisecond))
			continue
		}
		t.action, t.missingDisk = *step.Action, ""
		result := protocol.Result{ActionID: t.action.ID}
		failure := t.perform(ctx)
		result.MissingDisk = t.missingDisk
		if errors.Is(failure, errAlreadyInstalled) {
			result.AlreadyInstalled, t.exit, failure = true, reboot, nil
		}
		if failure != nil {
			result.Failed, result.Refused, result.Message = true, errors.Is(failure, errRefused), failure.Error()
		}
		if err := errors.Join(t.client.Result(ctx, result), failure); err != nil {
			return err
		}
	}
	return nil
}

func (t *task) perform(ctx context.Context) error {
	err := t.pass(ctx, t.action.Builtin())
	if err != nil {
		return err
	}
	switch t.action.Builtin() {
	case protocol.ActionImage:
		err = t.writeImage(ctx)
	case protocol.ActionSeed:
		err = t.writeSeed(ctx)
	case protocol.ActionWipe:
		err = t.wipe()
	case protocol.ActionCommit, protocol.ActionLayer:
	case protocol.ActionReboot:
		t.exit = reboot
	case protocol.ActionPowerOff:
		t.exit = powerOff
	default:
		err = fmt.Errorf("a scripted machine cannot run %s", t.action.Image)
	}
	if err == nil && t.action.Finishes && t.written != nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.written.install, t.written.hasTable = t.action.Install, true
	}
	return err
}

func (t *task) writeImage(ctx context.Context) error {
	drives, err := t.targets()
	if err != nil {
		return err
	}
	chosen := drives[0]
	image, err := t.client.Image(ctx, protocol.ImageRequest{Disk: chosen.identity(), Architecture: arch.AMD64, Announces: true})
	if err != nil {
		return err
	}
	if err := t.client.Writing(ctx, protocol.Writing{Disk: chosen.identity()}); err != nil && !t.site.lacksWriting.Load() {
		return err
	}
	t.erase(chosen, installed, contents{system: &system{image: image.IndexDigest, written: time.Now()}})
	t.written = chosen
	pause(ctx, t.site.pace.write)
	return nil
}

func (t *task) writeSeed(ctx context.Context) error {
	if t.written == nil {
		return errors.New("no image has been written in this boot")
	}
	seed, err := t.client.Seed(ctx)
	if err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.written.system.userData = string(seed.UserData)
	t.written.system.reporter = t.client.Delegate(seed.FirstBootToken).Client()
	return nil
}

func (t *task) wipe() error {
	drives, err := t.targets()
	if err != nil {
		return err
	}
	for _, d := range drives {
		t.erase(d, wiped, contents{})
	}
	return nil
}
