package agent

import (
	"context"
	"errors"
)

func (s *step) layKubernetes(context.Context) error { return errors.ErrUnsupported }
