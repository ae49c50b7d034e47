package agent

import (
	"context"
	"fmt"

	"github.com/ingot/ingot/workflows/internal/protocol"
)

func (s *step) perform(ctx context.Context) error {
	switch s.action.Builtin() {
	case protocol.ActionImage:
		return s.writeImage(ctx)
	case protocol.ActionSeed:
		return s.writeSeed(ctx)
	case protocol.ActionBottlerocketSeed:
		return s.writeBottlerocketSeed(ctx)
	case protocol.ActionLayer:
		return s.layKubernetes(ctx)
	case protocol.ActionCommit:
		return s.commit()
	case protocol.ActionReboot:
		if s.written != nil && !s.written.committed {
			return fmt.Errorf("the disk has no partition table yet: add a %s action before this one", protocol.ActionCommit)
		}
		s.leave = s.host.Reboot
		return nil
	}
	return fmt.Errorf("the agent cannot run the image %s: it has the actions %s, %s, %s and %s",
		s.action.Image, protocol.ActionImage, protocol.ActionSeed, protocol.ActionCommit, protocol.ActionReboot)
}
