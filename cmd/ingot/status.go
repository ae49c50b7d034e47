package main

import (
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/ingot/ingot/internal/app"
	"github.com/ingot/ingot/internal/machine/journal"
	"github.com/ingot/ingot/internal/machine/timeline"
	"github.com/ingot/ingot/internal/store/state"
)

func newStatusCommand() *cobra.Command {
	return newReadingCommand(&cobra.Command{
		Use:   "status",
		Short: "Ask the clusters and the BMCs how each machine is, and show its last news",
		Args:  cobra.NoArgs,
	}, showStatus)
}

func showStatus(cmd *cobra.Command, at state.Location, _ []string, asJSON bool) error {
	ctx, out := cmd.Context(), cmd.OutOrStdout()
	history, err := at.Timeline(ctx)
	if err != nil {
		return err
	}
	// The timeline is most needed when the store is broken.
	report, err := app.ReadReport(ctx, at, app.AskBMCs)
	if err != nil {
		fmt.Fprintf(cmd.ErrOrStderr(), "warning: could not ask the store, so only the past is shown: %v\n", err)
	} else if at.Served() {
		if _, err := at.DescribeServer(ctx); err != nil {
			fmt.Fprintln(cmd.ErrOrStderr(), "warning:", err)
		}
	}
	news := report.Status(history, time.Now())
	if asJSON {
		return printJSON(out, news)
	}
	if len(news)+len(report.Clusters) == 0 {
		fmt.Fprintln(cmd.ErrOrStderr(), "No machine has been heard from yet.")
		return nil
	}
	if len(report.Clusters) > 0 {
		printClusters(out, report.Clusters)
		fmt.Fprintln(out)
	}
	if len(report.Machines) > 0 {
		rows := [][]string{{"MACHINE", "PHASE", "CLUSTER", "ROLE", "ADDRESS", "POWER", "NODE", "VERSION", "PROBLEM"}}
		for _, m := range report.Machines {
			rows = append(rows, []string{nameOf(m), string(m.Phase), m.Cluster, string(m.Role), m.Address, m.Power, m.Node, m.KubernetesVersion, m.Problem})
		}
		printTable(out, rows)
		fmt.Fprintln(out, "\nThe last news of each:")
	}
	for _, status := range news {
		printEntry(out, status.Entry)
	}
	return nil
}

func newLogsCommand() *cobra.Command {
	return newReadingCommand(&cobra.Command{
		Use:   "logs MACHINE",
		Short: "Show a machine's timeline, with the output of its agent, kernel and first boot",
		Long:  "Show a machine's timeline, with the output of its agent, kernel and first boot.\nMACHINE is its hostname or its MAC.",
		Args:  cobra.ExactArgs(1),
	}, showLogs)
}

func showLogs(cmd *cobra.Command, at state.Location, args []string, asJSON bool) error {
	entries, err := at.Timeline(cmd.Context())
	if err != nil {
		return err
	}
	if at.Remote() {
		fmt.Fprintln(cmd.ErrOrStderr(), "note: a cluster keeps only recent stages; what the machine printed is in the log of `ingot serve`")
	}
	if entries, err = journal.Of(entries, args[0]); err != nil {
		return err
	}
	if asJSON {
		return printJSON(cmd.OutOrStdout(), entries)
	}
	for _, entry := range entries {
		printEntry(cmd.OutOrStdout(), entry)
	}
	return nil
}

func printEntry(out io.Writer, entry journal.Entry) {
	fmt.Fprintf(out, "%s  %s\n", entry.At.Local().Format(time.DateTime), timeline.Describe(entry.Event()))
}
