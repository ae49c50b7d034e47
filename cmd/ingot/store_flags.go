package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ingot/ingot/internal/app/stack"
	"github.com/ingot/ingot/internal/store/state"
)

const stateDirFlag = "state-dir"

// stateFlag is the --state-dir of a command that reads what another has left.
type stateFlag struct{ dir string }

func (f *stateFlag) addTo(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.dir, stateDirFlag, "", "the `FOLDER` with the state (default: the one under the working folder)")
}

func (f *stateFlag) find() (string, error) {
	if f.dir != "" {
		if _, err := os.Stat(filepath.Join(f.dir, stack.LogFile)); err != nil {
			return "", fmt.Errorf("%s is not a state folder that you can read: %w", f.dir, err)
		}
		return f.dir, nil
	}
	// These are the places of `serve`, `create cluster` and `lab up`.
	var found []string
	for _, pattern := range []string{defaultServeState, "state", "*/state", "*/*/state"} {
		dirs, _ := filepath.Glob(pattern) // The patterns are well formed.
		for _, dir := range dirs {
			if _, err := os.Stat(filepath.Join(dir, stack.LogFile)); err == nil || os.IsPermission(err) {
				found = append(found, dir)
			}
		}
	}
	switch len(found) {
	case 0:
		return "", fmt.Errorf("there is no state under this folder: go to where `ingot create cluster` ran, or pass --%s", stateDirFlag)
	case 1:
		return found[0], nil
	}
	return "", fmt.Errorf("there are several state folders here (%s): choose one with --%s", strings.Join(found, ", "), stateDirFlag)
}

// storeFlags are for a command that can read a management cluster too.
type storeFlags struct {
	folder     stateFlag
	kubeconfig kubeconfigFlag
}

func (f *storeFlags) addTo(cmd *cobra.Command) {
	f.folder.addTo(cmd)
	f.kubeconfig.addTo(cmd)
}

func (f *storeFlags) given() state.Location {
	return state.Location{StateDir: f.folder.dir, Kubeconfig: f.kubeconfig.path}
}

func (f *storeFlags) locate() (at state.Location, err error) {
	if at = f.given(); !at.Remote() {
		if at.StateDir, err = f.folder.find(); err != nil {
			err = fmt.Errorf("%w; for a state in a management cluster, pass --kubeconfig", err)
		}
	}
	return at, err
}

// newReadingCommand completes a command that reads a store and prints text or JSON.
func newReadingCommand(cmd *cobra.Command, run func(cmd *cobra.Command, at state.Location, args []string, asJSON bool) error) *cobra.Command {
	var (
		store  storeFlags
		output outputFlag
	)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		at, err := store.locate()
		if err != nil {
			return err
		}
		return run(cmd, at, args, output.json)
	}
	store.addTo(cmd)
	output.addTo(cmd)
	return cmd
}
