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

func newWipeCommand() *cobra.Command {
	var (
		flags   siteFlags
		yes     yesFlag
		reimage reimageFlag
	)
	cmd := &cobra.Command{
		Use:   "wipe MACHINE",
		Short: "Erase a machine that is in no cluster",
		Long: `Erase a machine that is in no cluster.

It asks first. The machine netboots, fills the disks that Ingot installed with zeros,
and switches itself off. If Ingot has installed none, it takes the disk of its row.`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			site, _, err := flags.site(cmd)
			if err != nil {
				return err
			}
			store := storeFlags{folder: stateFlag{site.StateDir}, kubeconfig: flags.kubeconfig}
			if site.Location, err = store.locate(); err != nil {
				return err
			}
			return wipeMachine(cmd, site, args[0], reimage.Reimage, yes)
		},
	}
	flags.addTo(cmd)
	cobra.CheckErr(cmd.Flags().MarkHidden("hardware-csv"))
	yes.addTo(cmd)
	reimage.addTo(cmd)
	return cmd
}

func wipeMachine(cmd *cobra.Command, site app.Site, name string, reimage app.Reimage, yes yesFlag) error {
	wipe, findings, err := app.PlanWipe(cmd.Context(), site, name, reimage)
	if err != nil {
		return err
	}
	if err := showFindings(cmd, findings); err != nil {
		return err
	}
	if !yes.agrees(cmd, name, wipe.Steps()) {
		return errors.New("nothing was erased: answer with the machine's name, or pass --yes")
	}
	err = withProgress(cmd, time.Now(), "", 0, func(ctx context.Context, _ time.Duration, progress *ui.Progress) error {
		return wipe.Run(ctx, progress)
	})
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s is erased.\n", name)
	return err
}
