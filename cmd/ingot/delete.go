package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ingot/ingot/internal/cluster"
	"github.com/ingot/ingot/internal/ui"
)

func newDeleteCommand() *cobra.Command {
	var (
		flags     siteFlags
		named     nameFlag
		wipe, yes bool
	)
	cmd := &cobra.Command{
		Use:   "cluster NAME",
		Short: "Delete a cluster's keys, and switch off and release its machines",
		Long: `Delete a cluster's keys, and switch off and release its machines.

It asks first, and works when the cluster is dead. The disks stay as they are unless
--wipe is given, and the same folder can install the machines again.`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			name, err := named.read(cmd, args)
			if err != nil {
				return err
			}
			site, _, err := flags.site(cmd)
			if err != nil {
				return err
			}
			if site.Location, err = locate(name, site.Location); err != nil {
				return err
			}
			return deleteCluster(cmd, site, name, wipe, yes)
		},
	}
	flags.addTo(cmd)
	cobra.CheckErr(cmd.Flags().MarkHidden("hardware-csv"))
	named.addTo(cmd)
	cmd.Flags().BoolVar(&wipe, "wipe", false, "netboot each machine, and fill the disk that Ingot installed with zeros")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	acceptUpstreamFlags(cmd, "Ingot does not need it", []string{"bundles-override", "w-config"}, "force-cleanup")
	return newGroup("delete", "Delete a cluster", cmd)
}

func deleteCluster(cmd *cobra.Command, site cluster.Site, name string, wipe, yes bool) error {
	deletion, findings, err := cluster.PlanDeletion(cmd.Context(), site, name, wipe)
	if err != nil {
		return err
	}
	if err := showFindings(cmd, findings); err != nil {
		return err
	}
	printList(cmd.ErrOrStderr(), "This will:", deletion.Steps())
	if !yes && !confirms(cmd, name) {
		return errors.New("nothing was deleted: answer with the cluster's name, or pass --yes")
	}
	var remains []string
	err = withProgress(cmd, time.Now(), "", 0, func(ctx context.Context, _ time.Duration, progress *ui.Progress) (err error) {
		remains, err = deletion.Run(ctx, progress)
		return err
	})
	if err != nil {
		return err
	}
	fmt.Fprintf(cmd.OutOrStdout(), "The cluster %s is deleted.\n", name)
	if len(remains) > 0 {
		printList(cmd.OutOrStdout(), "What remains:", remains)
	}
	return nil
}

func confirms(cmd *cobra.Command, name string) bool {
	fmt.Fprintf(cmd.ErrOrStderr(), "Type %s to go on: ", name)
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n') // No answer is a no.
		answer <- line
	}()
	select {
	case line := <-answer:
		return strings.TrimSpace(line) == name
	case <-cmd.Context().Done():
		return false
	}
}
