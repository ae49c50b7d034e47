package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"filippo.io/age"
	"filippo.io/age/agessh"
	"github.com/spf13/cobra"

	"github.com/ingot/ingot/internal/app"
	"github.com/ingot/ingot/internal/base/finding"
)

func newBackupCommand() *cobra.Command {
	var (
		request    app.Backup
		name       nameFlag
		store      storeFlags
		recipients []string
	)
	cmd := &cobra.Command{
		Use:   "cluster NAME -o FILE",
		Short: "Save a running cluster in one file: etcd, its keys, its file and its local volumes",
		Long: `Save a running cluster in one file: etcd, its keys, its file and its local volumes.
Whoever can read that file owns the cluster, so keep it safe, or pass --encrypt-to.`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if request.Name, err = name.read(cmd, args); err != nil {
				return err
			}
			if request.Output == "" {
				return usagef("give the file to write: -o FILE")
			}
			if request.Recipients, err = parseRecipients(recipients); err != nil {
				return err
			}
			if request.Location, err = locate(request.Name, store.given()); err != nil {
				return err
			}
			if err := withProgress(cmd, time.Now(), "", 0, request.Run); err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "The cluster %s is saved in %s, which has been read back.\n", request.Name, request.Output)
			return err
		},
	}
	name.addTo(cmd)
	store.addTo(cmd)
	cmd.Flags().StringVarP(&request.Output, "output", "o", "", "the `FILE` to write, which must be new")
	cmd.Flags().BoolVar(&request.NoVolumes, "no-volumes", false, "leave out the local volumes")
	cmd.Flags().StringArrayVar(&recipients, "encrypt-to", nil, "a public `KEY` of age or SSH that can decrypt it; can be repeated")
	return newGroup("backup", "Save a cluster", cmd)
}

// parseRecipients never quotes a key, in case it is the private one.
func parseRecipients(keys []string) (recipients []age.Recipient, err error) {
	for _, key := range keys {
		var recipient age.Recipient
		if strings.HasPrefix(key, "ssh-") {
			recipient, err = agessh.ParseRecipient(key)
		} else {
			recipient, err = age.ParseX25519Recipient(key)
		}
		if err != nil {
			return nil, usagef("--encrypt-to takes a public key itself, which starts with age1, ssh-ed25519 or ssh-rsa")
		}
		recipients = append(recipients, recipient)
	}
	return recipients, nil
}

func readIdentities(path string) ([]age.Identity, error) {
	if path == "" {
		return nil, nil
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if identity, err := agessh.ParseIdentity(text); err == nil {
		return []age.Identity{identity}, nil
	}
	if identities, err := age.ParseIdentities(bytes.NewReader(text)); err == nil {
		return identities, nil
	}
	return nil, fmt.Errorf("--identity %s is no private key of age or SSH without a passphrase: `age --decrypt` takes any other", path)
}

func newRestoreCommand() *cobra.Command {
	var (
		identityFile    string
		keepsVolumeDisk bool
	)
	cmd := newTakeoverCommand(&cobra.Command{
		Use:   "cluster FILE [--hardware-csv hardware.csv]",
		Short: "Install a cluster's control plane node again, with the data of a backup",
		Long: `Install a cluster's control plane node again, with the data of a backup.
It asks, and then erases that node's machine, or the one that hardware.csv now lists under
its name. The workers and old kubeconfigs go on working.`,
	}, func(cmd *cobra.Command, request app.Request, file string) (*app.Takeover, finding.List, error) {
		identities, err := readIdentities(identityFile)
		if err != nil {
			return nil, nil, err
		}
		return app.PlanRestoration(cmd.Context(), request, app.Restore{File: file, Identities: identities, KeepsVolumeDisk: keepsVolumeDisk})
	})
	cmd.Flags().BoolVar(&keepsVolumeDisk, "keep-volumes", false, "use the volumes on the row's volume_disk as they are, in place of the backup's")
	cmd.Flags().StringVar(&identityFile, "identity", "", "the private key's `FILE`, for a backup that is encrypted")
	return newGroup("restore", "Bring a cluster back from a backup", cmd)
}

func newRecoverCommand() *cobra.Command {
	var from string
	cmd := newTakeoverCommand(&cobra.Command{
		Use:   "cluster NAME --from KUBECONFIG",
		Short: "Make a lost state again from the running cluster, and change no node",
		Long: `Make a lost state again from the running cluster, and change no node.
A cluster of the first release needs its two files too. Give hardware.csv in any case if it has
BMCs, whose logins no cluster holds. With --kubeconfig the state is made in that management cluster.`,
	}, func(cmd *cobra.Command, request app.Request, name string) (*app.Takeover, finding.List, error) {
		if from == "" {
			return nil, nil, usagef("give the kubeconfig of the cluster's administrator: --from FILE")
		}
		return app.PlanRecovery(cmd.Context(), request, name, from)
	})
	cmd.Flags().StringVar(&from, "from", "", "the kubeconfig `FILE` of the cluster's administrator")
	return newGroup("recover", "Make a lost state again", cmd)
}

type takeoverPlanner = func(cmd *cobra.Command, request app.Request, argument string) (*app.Takeover, finding.List, error)

func newTakeoverCommand(cmd *cobra.Command, plan takeoverPlanner) *cobra.Command {
	var (
		flags    clusterFlags
		patience patienceFlags
		yes      yesFlag
	)
	cmd.Args = cobra.ExactArgs(1)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		begun := time.Now()
		timeout, timeoutErr := patience.timeout()
		request, err := flags.request(cmd)
		if err := errors.Join(err, timeoutErr); err != nil {
			return err
		}
		takeover, findings, err := plan(cmd, request, args[0])
		if err != nil {
			return err
		}
		if err := showFindings(cmd, findings); err != nil {
			return err
		}
		name := takeover.Cluster.Name
		if !yes.agrees(cmd, name, takeover.Steps()) {
			return errors.New("nothing was changed: answer with the cluster's name, or pass --yes")
		}
		if err := withProgress(cmd, begun, takeover.Network.Why, timeout, withPage(cmd, takeover.Plan, takeover.Run)); err != nil {
			return err
		}
		fmt.Fprintf(cmd.ErrOrStderr(), "\nThe cluster %s is in %s now. Any of its two files that you did not give is in the folder %[1]s. Next:\n", name, takeover.Describe())
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "kubectl --kubeconfig %s get nodes\n", app.KubeconfigOf(name))
		return err
	}
	flags.addTo(cmd)
	patience.addTo(cmd)
	yes.addTo(cmd)
	addPageFlag(cmd)
	return cmd
}
