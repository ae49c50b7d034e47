package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ingot/ingot/internal/certificates"
	"github.com/ingot/ingot/internal/journal"
	"github.com/ingot/ingot/internal/stack"
	"github.com/ingot/ingot/internal/ui"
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

func newStatusCommand() *cobra.Command {
	return newJournalCommand(&cobra.Command{
		Use:   "status",
		Short: "Show how far each machine has come, and when certificates expire",
		Args:  cobra.NoArgs,
	}, func(stateDir string, _ []string) ([]journal.Entry, error) {
		entries, err := journal.Latest(stateDir)
		expiries, expiryErr := certificates.Report(stateDir, time.Now())
		for _, e := range expiries {
			entries = append(entries, journal.Entry{At: e.At, Machine: e.Machine, Stage: e.Stage, Kind: e.Kind, Detail: e.Detail})
		}
		return entries, cmp.Or(err, expiryErr)
	})
}

func newLogsCommand() *cobra.Command {
	return newJournalCommand(&cobra.Command{
		Use:   "logs MACHINE",
		Short: "Show a machine's timeline, with the output of its agent, kernel and first boot",
		Long:  "Show a machine's timeline, with the output of its agent, kernel and first boot.\nMACHINE is its hostname or its MAC.",
		Args:  cobra.ExactArgs(1),
	}, func(stateDir string, args []string) ([]journal.Entry, error) { return journal.Of(stateDir, args[0]) })
}

func newJournalCommand(cmd *cobra.Command, read func(stateDir string, args []string) ([]journal.Entry, error)) *cobra.Command {
	var (
		state  stateFlag
		output outputFlag
	)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		dir, err := state.find()
		if err != nil {
			return err
		}
		entries, err := read(dir, args)
		if err != nil {
			return err
		}
		if output.json {
			encoder := json.NewEncoder(cmd.OutOrStdout())
			encoder.SetIndent("", "  ")
			return encoder.Encode(entries)
		}
		if len(entries) == 0 {
			fmt.Fprintln(cmd.ErrOrStderr(), "No machine has been heard from yet.")
		}
		return printEntries(cmd.OutOrStdout(), entries)
	}
	state.addTo(cmd)
	output.addTo(cmd)
	return cmd
}

func printEntries(out io.Writer, entries []journal.Entry) error {
	for _, entry := range entries {
		if _, err := fmt.Fprintf(out, "%s  %s\n", entry.At.Local().Format(time.DateTime), ui.Describe(entry.Event())); err != nil {
			return err
		}
	}
	return nil
}
