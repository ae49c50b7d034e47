package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/ingot/ingot/internal/app"
	"github.com/ingot/ingot/internal/app/ui"
)

func newDeleteCommand() *cobra.Command {
	var (
		flags   siteFlags
		named   nameFlag
		yes     yesFlag
		reimage reimageFlag
		request app.DeleteRequest
	)
	cmd := &cobra.Command{
		Use:   "cluster NAME",
		Short: "Delete a cluster's keys, and switch off and release its machines",
		Long: `Delete a cluster's keys, and switch off and release its machines.

It asks first, and works when the cluster is dead. The disks stay as they are unless
--wipe is given, which also works once the cluster is deleted.`,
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
			request.Site, request.Name, request.Reimage = site, name, reimage.Reimage
			return deleteCluster(cmd, request, yes)
		},
	}
	flags.addTo(cmd)
	cobra.CheckErr(cmd.Flags().MarkHidden("hardware-csv"))
	named.addTo(cmd)
	cmd.Flags().BoolVar(&request.Wipe, "wipe", false, "netboot each machine, and fill every disk that holds the cluster's data with zeros")
	cmd.Flags().BoolVar(&request.Force, "force", false, "cut the machines' power at once, without asking them to shut down")
	yes.addTo(cmd)
	reimage.addTo(cmd)
	acceptUpstreamFlags(cmd, "Ingot does not need it", []string{"bundles-override", "w-config"}, "force-cleanup")
	return newGroup("delete", "Delete a cluster", cmd)
}

func deleteCluster(cmd *cobra.Command, request app.DeleteRequest, yes yesFlag) error {
	deletion, findings, err := app.PlanDeletion(cmd.Context(), request)
	if err != nil {
		return err
	}
	if err := showFindings(cmd, findings); err != nil {
		return err
	}
	if !yes.agrees(cmd, request.Name, deletion.Steps()) {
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
	fmt.Fprintf(cmd.OutOrStdout(), "The cluster %s is deleted.\n", request.Name)
	if len(remains) > 0 {
		printList(cmd.OutOrStdout(), "What remains:", remains)
	}
	return nil
}
