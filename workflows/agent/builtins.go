package agent

import (
	"context"
	"errors"

	"github.com/ingot/ingot/workflows/internal/protocol"
)

func (s *step) perform(ctx context.Context) error {
	var faults []error
	for _, fault := range s.action.Check() {
		faults = append(faults, fault)
	}
	if len(faults) > 0 {
		return errors.Join(faults...)
	}
	wait := s.action.Wait()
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
		protocol.ActionCommit:           s.commit,
		protocol.ActionReboot:           func(context.Context) error { return s.leaveBy(s.restart) },
	}[s.action.Builtin()](ctx)
}

func (s *step) leaveBy(way func() error) error {
	if err := s.written.requireTable(); err != nil {
		return err
	}
	s.leave = way
	return nil
}
