package agent

import (
	"context"
	"errors"
)

func (s *step) writeBottlerocketSeed(context.Context) error { return errors.ErrUnsupported }
