package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/ingot/ingot/internal/app"
	"github.com/ingot/ingot/internal/machine/timeline"
)

func newCreateCommand() *cobra.Command {
	return newGroup("create", "Create a cluster", newCreateClusterCommand())
}

func newCreateClusterCommand() *cobra.Command {
	var (
		flags    clusterFlags
		patience patienceFlags
		yes      yesFlag
		secrets  bool
	)
	cmd := &cobra.Command{
		Use:   "cluster -f cluster.yaml --hardware-csv hardware.csv",
		Short: "Netboot listed machines, erase their disks, and make a Kubernetes cluster of them",
		Long: `Netboot listed machines, erase their disks, and make a Kubernetes cluster of them.

The kubeconfig and the state go into a folder named after the cluster. If the
command is cut short, run it again from the same place, and it resumes. It asks
before it erases a machine that holds an earlier install, such as a former node.

With --kubeconfig the state is in that cluster, whose "ingot serve" answers the
machines, and this command needs no privileges. Without --hardware-csv it then
takes free Hardware of that cluster, and asks first.`,
		Args: flags.reimage.noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			timeout, timeoutErr := patience.timeout()
			request, err := flags.request(cmd)
			switch {
			case timeoutErr != nil:
				return timeoutErr
			case errors.As(err, &usageError{}):
				return err
			case request.ClusterFile == "" || request.HardwareFile == "" && !request.Remote():
				return usagef("give both files: -f cluster.yaml --hardware-csv hardware.csv")
			case err != nil:
				return err
			case flags.dryRun:
				return printCluster(cmd, request, secrets)
			}
			return createCluster(cmd, request, timeout, yes)
		},
	}
	flags.addTo(cmd)
	patience.addTo(cmd)
	addPageFlag(cmd)
	cmd.Flags().BoolVar(&flags.dryRun, "dry-run", false, "change nothing, and print the objects for 'kubectl apply' or a GitOps tool")
	cmd.Flags().BoolVar(&secrets, "show-secrets", false, "with --dry-run, print the Secrets too, with their passwords")
	yes.addTo(cmd)
	acceptUpstreamFlags(cmd, "Ingot installs no curated packages", []string{"install-packages"})
	return cmd
}

func printCluster(cmd *cobra.Command, request app.Request, withSecrets bool) error {
	plan, findings := app.CheckDryRun(cmd.Context(), request)
	if err := showFindings(cmd, findings); err != nil {
		return err
	}
	objects, err := plan.YAML(withSecrets, func(format string, args ...any) {
		fmt.Fprintln(cmd.ErrOrStderr(), timeline.Printable(fmt.Sprintf(format, args...)))
	})
	if err == nil {
		_, err = cmd.OutOrStdout().Write(objects)
	}
	return err
}

func createCluster(cmd *cobra.Command, request app.Request, timeout time.Duration, yes yesFlag) error {
	ctx, begun := cmd.Context(), time.Now()
	plan, findings := app.Check(ctx, request)
	if err := showFindings(cmd, findings); err != nil {
		return err
	}
	if !yes.agrees(cmd, plan.Cluster.Name, append(plan.Unconfirmed(), plan.Losses()...)) {
		return errors.New("nothing was changed: answer with the cluster's name, or pass --yes")
	}
	if err := withProgress(cmd, begun, plan.Network.Why, timeout, withPage(cmd, plan, plan.Create)); err != nil {
		return err
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "\nThe cluster %s is ready, and runs on without Ingot. Next:\n", plan.Cluster.Name)
	_, err := fmt.Fprintf(cmd.OutOrStdout(), "kubectl --kubeconfig %s get nodes\n", app.KubeconfigOf(plan.Cluster.Name))
	return err
}
