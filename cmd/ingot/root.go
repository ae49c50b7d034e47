package main

import (
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
)

func newRootCommand(program string) *cobra.Command {
	root := newGroup("ingot", "Turn bare-metal servers into Kubernetes clusters",
		newDiscoverCommand(),
		newCreateCommand(),
		newUpgradeCommand(),
		newDeleteCommand(),
		newWipeCommand(),
		newRenewCommand(),
		newBackupCommand(),
		newRestoreCommand(),
		newRecoverCommand(),
		newSSHCommand(),
		newValidateCommand(),
		newDoctorCommand("doctor"),
		newStatusCommand(),
		newGetCommand(),
		newLogsCommand(),
		newPowerCommand(),
		newConsoleCommand(),
		newServeCommand(),
		newGenerateCommand(),
		newImageCommand(),
		newHookOSCommand(),
		newLabCommand(),
		newVersionCommand(),
		newExperimentalCommand(),
	)
	// eksctl passes `eksctl anywhere ...` on to the program of this name.
	if filepath.Base(program) == "eksctl-anywhere" {
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "eksctl anywhere"}
	}
	root.PersistentFlags().IntP(verbosityFlag, "v", 0, "from `LEVEL` 3, the state folder's log gets details")
	root.Version = ownVersions().Version
	root.SilenceErrors = true
	root.SilenceUsage = true
	return root
}

// newGroup returns a command that only holds others. Left to itself, cobra
// answers a misspelt subcommand with help and exit status 0.
func newGroup(name, summary string, commands ...*cobra.Command) *cobra.Command {
	group := &cobra.Command{
		Use:                        name,
		Short:                      summary,
		Args:                       cobra.ArbitraryArgs,
		SuggestionsMinimumDistance: 2,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return cmd.Help()
			}
			if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
				return usagef("unknown command %q; did you mean %s?", args[0], strings.Join(near, " or "))
			}
			return usagef("unknown command %q", args[0])
		},
	}
	group.AddCommand(commands...)
	return group
}
