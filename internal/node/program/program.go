// Package program runs the tools of the node's OS.
package program

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
)

// Run puts what a program has printed into the error of its failure.
func Run(ctx context.Context, name string, args ...string) error {
	if output, err := exec.CommandContext(ctx, name, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", name, err, bytes.Join(bytes.Fields(output), []byte(" ")))
	}
	return nil
}
