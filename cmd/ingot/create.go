package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/ingot/ingot/internal/cluster"
	"github.com/ingot/ingot/internal/ui"
)

func newCreateCommand() *cobra.Command {
	return newGroup("create", "Create a cluster", newCreateClusterCommand())
}

func newCreateClusterCommand() *cobra.Command {
	var (
		flags             clusterFlags
		timeout           time.Duration
		noTimeouts        bool
		managementCluster string
	)
	cmd := &cobra.Command{
		Use:   "cluster -f cluster.yaml --hardware-csv hardware.csv",
		Short: "Netboot a listed machine, erase its disk, and make a Kubernetes cluster of it",
		Long: `Netboot a listed machine, erase its disk, and make a Kubernetes cluster of it.

The kubeconfig and the state go into a folder named after the cluster. If the
command is cut short, run it again from the same place, and it resumes.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			request, err := flags.request()
			switch {
			case managementCluster != "":
				return usagef("Ingot cannot create a cluster through a management cluster yet, and needs none: leave out --kubeconfig")
			case err != nil:
				return err
			case request.ClusterFile == "" || request.HardwareFile == "":
				return usagef("give both files: -f cluster.yaml --hardware-csv hardware.csv")
			case timeout <= 0:
				return usagef("--control-plane-wait-timeout %s leaves no time: give a length such as 30m, or pass --no-timeouts", timeout)
			case noTimeouts:
				timeout = 0
			}
			if request.Host, err = flags.host(cmd); err != nil {
				return err
			}
			return createCluster(cmd, request, timeout)
		},
	}
	flags.addTo(cmd)
	cmd.Flags().DurationVar(&timeout, "control-plane-wait-timeout", time.Hour, "how long to wait for the machine, from power-on to Ready")
	cmd.Flags().BoolVar(&noTimeouts, "no-timeouts", false, "wait for the machine without limit")
	cmd.Flags().StringVar(&managementCluster, "kubeconfig", "", "a management cluster")
	cobra.CheckErr(cmd.Flags().MarkHidden("kubeconfig"))
	acceptUpstreamFlags(cmd, "Ingot does not need it",
		[]string{"bundles-override", "external-etcd-wait-timeout", "per-machine-wait-timeout", "skip-validations", "unhealthy-machine-timeout", "node-startup-timeout"},
		"force-cleanup")
	acceptUpstreamFlags(cmd, "Ingot installs no curated packages", []string{"install-packages"})
	return cmd
}

func createCluster(cmd *cobra.Command, request cluster.Request, timeout time.Duration) error {
	ctx, begun := cmd.Context(), time.Now()
	plan, findings := cluster.Check(ctx, request)
	if err := showFindings(cmd, findings); err != nil {
		return err
	}
	progress := ui.NewProgress(cmd.ErrOrStderr(), begun)
	progress.Say("%s", plan.Network.Why)
	err := plan.Create(ctx, timeout, progress)
	progress.Close()
	if err != nil && ctx.Err() != nil {
		return errors.New("interrupted; nothing is lost. To resume, run the same command again in this folder")
	}
	if err != nil {
		return err
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "\nThe cluster %s is ready, and runs on without Ingot. Next:\n", plan.Cluster.Name)
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "kubectl --kubeconfig %s get nodes\n", plan.Kubeconfig())
	return err
}
