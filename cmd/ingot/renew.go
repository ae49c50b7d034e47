package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/ingot/ingot/internal/app"
)

func newRenewCommand() *cobra.Command {
	var (
		renewal app.Renewal
		name    nameFlag
		store   storeFlags
	)
	cmd := &cobra.Command{
		Use:   "certificates NAME",
		Short: "Renew a cluster's certificates for a year, in place and over SSH",
		Long: `Renew a cluster's certificates for a year, in place and over SSH.

It works once they have expired, too. The control plane restarts, and other pods run on.`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if renewal.Name, err = name.read(cmd, args); err != nil {
				return err
			}
			if renewal.Location, err = locate(renewal.Name, store.given()); err != nil {
				return err
			}
			if err := withProgress(cmd, time.Now(), "", 0, renewal.Run); err != nil {
				return err
			}
			if renewal.Revoke {
				fmt.Fprintln(cmd.OutOrStdout(), "The earlier kubeconfigs are revoked. One that Ingot's first release wrote cannot be, and works until it expires.")
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "The certificates of %s are renewed. Replace any copy of %s.\n", renewal.Name, app.KubeconfigOf(renewal.Name))
			return err
		},
	}
	name.addTo(cmd)
	store.addTo(cmd)
	addLoginFlags(cmd, &renewal.Login)
	cmd.Flags().BoolVar(&renewal.Revoke, "revoke", false, "take the rights from every kubeconfig that Ingot has written so far")
	return newGroup("renew", "Renew a cluster's certificates", cmd)
}
