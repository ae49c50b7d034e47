package main

import (
	"errors"
	"fmt"
	"os/exec"

	"github.com/spf13/cobra"

	"github.com/ingot/ingot/internal/app"
)

const hostKeyQuestion = `Ingot has not learnt the SSH host key of %s. Whoever answers at its address has the key
  %s
Check that this command lists it, on the machine's console: ssh-keyscan localhost | ssh-keygen -lf -
`

// addLoginFlags are for a command that logs in to nodes.
func addLoginFlags(cmd *cobra.Command, login *app.Login) {
	cmd.Flags().StringVar(&login.SSHUser, "ssh-user", "", "the `LOGIN` on the nodes (default: the cluster file's first user)")
	cmd.Flags().StringVar(&login.SSHKey, "ssh-key", "", "that user's private key `FILE` (default: the one that Ingot made, or ssh's own)")
	cmd.Flags().StringToStringVar(&login.Fingerprints, "ssh-host-key", nil,
		"trust the SSH host key with this fingerprint, as `NODE=SHA256:…` (default: the key that the node reported)")
	login.Confirm = func(node, fingerprint string) bool {
		fmt.Fprintf(cmd.ErrOrStderr(), hostKeyQuestion, node, fingerprint)
		return typedAnswer(cmd, "yes") == "yes"
	}
}

func newSSHCommand() *cobra.Command {
	var (
		login app.Login
		store storeFlags
	)
	cmd := &cobra.Command{
		Use:   "ssh MACHINE [-- COMMAND]",
		Short: "Log in to a node, and accept only the host key that it reported",
		Args:  cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if login.Location, err = store.locate(); err != nil {
				return err
			}
			node, err := login.To(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			err = node.Shell(cmd.Context(), args[1:], cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr())
			if exit, ok := errors.AsType[*exec.ExitError](err); ok {
				return exitStatus(exit.ExitCode())
			}
			return err
		},
	}
	store.addTo(cmd)
	addLoginFlags(cmd, &login)
	return cmd
}

// exitStatus is that of another program, which has said all there is to say.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }
