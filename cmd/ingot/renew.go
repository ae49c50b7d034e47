package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/ingot/ingot/internal/app"
)

const hostKeyQuestion = `Ingot has not learnt the SSH host key of %s. Whoever answers at its address has the key
  %s
Check that this command lists it, on the machine's console: ssh-keyscan localhost | ssh-keygen -lf -
`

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
			renewal.Confirm = func(node, fingerprint string) bool {
				fmt.Fprintf(cmd.ErrOrStderr(), hostKeyQuestion, node, fingerprint)
				return typedAnswer(cmd, "yes") == "yes"
			}
			if err := withProgress(cmd, time.Now(), "", 0, renewal.Run); err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "The certificates of %s are renewed. Replace any copy of %s.\n", renewal.Name, app.KubeconfigOf(renewal.Name))
			return err
		},
	}
	name.addTo(cmd)
	store.addTo(cmd)
	cmd.Flags().StringVar(&renewal.SSHUser, "ssh-user", "", "the `LOGIN` on the nodes (default: the cluster file's first user)")
	cmd.Flags().StringVar(&renewal.SSHKey, "ssh-key", "", "that user's private key `FILE` (default: the one that Ingot made, or ssh's own)")
	cmd.Flags().StringToStringVar(&renewal.Fingerprints, "ssh-host-key", nil,
		"trust the SSH host key with this fingerprint, as `NODE=SHA256:…` (default: the key that the node reported)")
	return newGroup("renew", "Renew a cluster's certificates", cmd)
}
