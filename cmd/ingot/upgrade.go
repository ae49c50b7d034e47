package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ingot/ingot/internal/app"
)

func newUpgradeCommand() *cobra.Command {
	return newGroup("upgrade", "Change a cluster", newUpgradeClusterCommand(false),
		newGroup("plan", "Show what an upgrade would do", newUpgradeClusterCommand(true)))
}

func newUpgradeClusterCommand(planOnly bool) *cobra.Command {
	var (
		flags    clusterFlags
		patience patienceFlags
		yes      yesFlag
		replaced string
		patches  bool
	)
	cmd := &cobra.Command{
		Use:   "cluster -f cluster.yaml [--hardware-csv hardware.csv]",
		Short: "Change the nodes' settings, version and number, as the cluster file now says",
		Long: `Change the nodes' settings, version and number, as the cluster file now says.
Settings and the version of Kubernetes change in place. hardware.csv needs only the rows
that are new or changed. Workers whose image has changed are drained, erased and installed
again. It asks before it removes or erases a node. "ingot upgrade plan cluster" shows the
plan alone. If the command is cut short, run it again, and it resumes.`,
		Args: flags.reimage.noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			timeout, timeoutErr := patience.timeout()
			request, err := flags.request(cmd)
			if err := errors.Join(err, timeoutErr); err != nil {
				return err
			}
			if request.ClusterFile == "" {
				return usagef("give the cluster file: -f cluster.yaml")
			}
			if request.ReplaceNode = strings.ToLower(replaced); patches {
				request.Choices.OSPackages = time.Now().UTC().Format(time.RFC3339)
			}
			return upgradeCluster(cmd, request, timeout, planOnly, yes)
		},
	}
	flags.addTo(cmd)
	patience.addTo(cmd)
	yes.addTo(cmd)
	addPageFlag(cmd)
	acceptUpstreamFlags(cmd, "the state holds the cluster's kubeconfig", []string{"w-config"})
	cmd.Flags().StringSliceVar(&flags.choices.RemoveNodes, "remove-node", nil, "the `HOSTNAME` of a worker to take when its group shrinks (default: the last by name)")
	cmd.Flags().StringVar(&replaced, "replace-node", "", "the `HOSTNAME` of a control plane node to take out; a spare takes its place, or else it is installed again")
	cmd.Flags().BoolVar(&patches, "os-packages", false, "apply the distribution's updates, node by node, with a reboot if one is needed")
	return cmd
}

func upgradeCluster(cmd *cobra.Command, request app.Request, timeout time.Duration, planOnly bool, yes yesFlag) error {
	begun := time.Now()
	name, err := clusterNameIn(cmd, request.ClusterFile)
	if err != nil {
		return err
	}
	if request.Location, err = locate(name, request.Location); err != nil {
		return err
	}
	upgrade, findings, err := app.PlanUpgrade(cmd.Context(), request)
	if err != nil {
		return err
	}
	if !planOnly && !findings.HasErrors() {
		findings.Add(upgrade.Check(cmd.Context())...)
	}
	if err := showFindings(cmd, findings); err != nil {
		return err
	}
	if steps := upgrade.Steps(); len(steps) > 0 {
		printList(cmd.OutOrStdout(), "The plan:", steps)
	} else {
		fmt.Fprintln(cmd.OutOrStdout(), "The file asks for no change to the nodes.")
	}
	if planOnly {
		if losses := upgrade.Losses(); len(losses) > 0 {
			printList(cmd.OutOrStdout(), "It will ask before it does this:", losses)
		}
		return nil
	}
	if !yes.agrees(cmd, name, upgrade.Losses()) {
		return errors.New("nothing was changed: answer with the cluster's name, or pass --yes")
	}
	if err := withProgress(cmd, begun, upgrade.Network.Why, timeout, withPage(cmd, upgrade.Plan, upgrade.Run)); err != nil {
		return err
	}
	_, err = fmt.Fprintf(cmd.ErrOrStderr(), "\nThe cluster %s is as its file says.\n", name)
	return err
}
