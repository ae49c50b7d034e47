package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/ingot/ingot/workflows/internal/protocol"
)

func (s *step) perform(ctx context.Context) error {
	_, pullErr := s.flag("PULL_IMAGE")
	wait, waitErr := s.wait()
	if err := errors.Join(pullErr, waitErr); err != nil {
		return err
	}
	if s.action.Builtin() == "" {
		return s.runContainer(ctx, wait)
	}
	// The wait before leaving is for the success to be stored, which Ingot waits for in any case.
	if s.action.Waits() && !s.action.Leaves() {
		if err := pause(ctx, wait); err != nil {
			return err
		}
	}
	return map[string]func(context.Context) error{
		protocol.ActionImage:            s.writeImage,
		protocol.ActionOCIImage:         s.writeImage,
		protocol.ActionArchive:          s.archiveToDisk,
		protocol.ActionWriteFile:        s.writeFile,
		protocol.ActionExec:             s.execInChroot,
		protocol.ActionKexec:            s.kexec,
		protocol.ActionSeed:             s.writeSeed,
		protocol.ActionBottlerocketSeed: s.writeBottlerocketSeed,
		protocol.ActionLayer:            s.layKubernetes,
		protocol.ActionData:             s.layData,
		protocol.ActionWipe:             s.wipeDisk,
		protocol.ActionPowerOff:         s.powerOff,
		protocol.ActionCommit:           func(context.Context) error { return s.commit() },
		protocol.ActionReboot:           func(context.Context) error { return s.leaveBy(s.host.Reboot) },
	}[s.action.Builtin()](ctx)
}

// wait returns how long a waitdaemon holds back its IMAGE.
func (s *step) wait() (time.Duration, error) {
	if !s.action.Waits() {
		return 0, nil
	}
	seconds, err := strconv.ParseUint(cmp.Or(s.env["WAIT_SECONDS"], "10"), 10, 31)
	if err != nil {
		err = fmt.Errorf("WAIT_SECONDS is %q: write a whole number", s.env["WAIT_SECONDS"])
	}
	return time.Duration(seconds) * time.Second, errors.Join(err, s.require("IMAGE"))
}

func (s *step) leaveBy(way func() error) error {
	if err := s.written.requireTable(); err != nil {
		return err
	}
	s.leave = way
	return nil
}

// require reports each of the variables that is not set.
func (s *step) require(names ...string) error {
	var faults []error
	for _, name := range names {
		if s.env[name] == "" {
			faults = append(faults, fmt.Errorf("%s is not set: add it to the action's environment", name))
		}
	}
	return errors.Join(faults...)
}
