package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ingot/ingot/internal/app"
	"github.com/ingot/ingot/internal/app/stack"
	"github.com/ingot/ingot/internal/cluster/certificates"
	"github.com/ingot/ingot/internal/machine/journal"
	"github.com/ingot/ingot/internal/machine/timeline"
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

func newStatusCommand() *cobra.Command {
	return newJournalCommand(&cobra.Command{
		Use:   "status",
		Short: "Show how far each machine has come, and when certificates expire",
		Args:  cobra.NoArgs,
	}, readStatus)
}

func readStatus(cmd *cobra.Command, at state.Location, _ []string) ([]journal.Entry, error) {
	if at.Remote() {
		history, err := app.ReadHistory(cmd.Context(), at.Kubeconfig)
		if err != nil {
			return nil, err
		}
		_, findings := app.CheckLeader(cmd.Context(), at)
		return withEvents(journal.Latest(history.Entries), history.Expiries), showFindings(cmd, findings.AsWarnings())
	}
	entries, err := journal.Read(at.StateDir)
	expiries, expiryErr := certificates.Report(at.StateDir, time.Now())
	return withEvents(journal.Latest(entries), expiries), cmp.Or(err, expiryErr)
}

func withEvents(entries []journal.Entry, events []timeline.Event) []journal.Entry {
	for _, event := range events {
		entries = append(entries, journal.EntryOf(event))
	}
	return entries
}

func newLogsCommand() *cobra.Command {
	return newJournalCommand(&cobra.Command{
		Use:   "logs MACHINE",
		Short: "Show a machine's timeline, with the output of its agent, kernel and first boot",
		Long:  "Show a machine's timeline, with the output of its agent, kernel and first boot.\nMACHINE is its hostname or its MAC.",
		Args:  cobra.ExactArgs(1),
	}, readLogs)
}

func readLogs(cmd *cobra.Command, at state.Location, args []string) ([]journal.Entry, error) {
	entries, err := readTimeline(cmd.Context(), at)
	if err != nil {
		return nil, err
	}
	if at.Remote() {
		fmt.Fprintln(cmd.ErrOrStderr(), "note: a cluster keeps only recent stages; what the machine printed is in the log of `ingot serve`")
	}
	return journal.Of(entries, args[0])
}

func readTimeline(ctx context.Context, at state.Location) ([]journal.Entry, error) {
	if !at.Remote() {
		return journal.Read(at.StateDir)
	}
	history, err := app.ReadHistory(ctx, at.Kubeconfig)
	return history.Entries, err
}

func newJournalCommand(cmd *cobra.Command, read func(*cobra.Command, state.Location, []string) ([]journal.Entry, error)) *cobra.Command {
	var (
		store  storeFlags
		output outputFlag
	)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		at, err := store.locate()
		if err != nil {
			return err
		}
		entries, err := read(cmd, at, args)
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
	store.addTo(cmd)
	output.addTo(cmd)
	return cmd
}

func printEntries(out io.Writer, entries []journal.Entry) error {
	for _, entry := range entries {
		if _, err := fmt.Fprintf(out, "%s  %s\n", entry.At.Local().Format(time.DateTime), timeline.Describe(entry.Event())); err != nil {
			return err
		}
	}
	return nil
}
