package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ingot/ingot/internal/app"
)

func newDoctorCommand(name string) *cobra.Command {
	var (
		flags  clusterFlags
		output outputFlag
	)
	cmd := &cobra.Command{
		Use:   name + " [-f cluster.yaml] [--hardware-csv hardware.csv]",
		Short: "Check the files, this host, its network and the image",
		Long: `Check the files, this host, its ports, its network and the image, and report every
fault at once. It touches no machine. "ingot create cluster" runs the same checks first.
It also lists the container images that the nodes will pull, for a mirror or "ingot image build --preload".`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			request, err := flags.request(cmd)
			if err != nil {
				return err
			}
			plan, findings := app.Check(cmd.Context(), request)
			if output.json {
				if err := findings.WriteJSON(cmd.OutOrStdout()); err != nil || !findings.HasErrors() {
					return err
				}
				return errReported
			}
			// The list is of most use where an image cannot be pulled, so it comes before the faults.
			if images, more, isKnown := plan.ContainerImages(cmd.Context()); isKnown {
				findings.Add(more...)
				if err := printContainerImages(cmd.OutOrStdout(), images); err != nil {
					return err
				}
			}
			if err := showFindings(cmd, findings); err != nil {
				return err
			}
			if plan.Network.Why != "" {
				fmt.Fprintln(cmd.OutOrStdout(), plan.Network.Why)
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), "Nothing stands in the way.")
			return err
		},
	}
	flags.addTo(cmd)
	output.addTo(cmd)
	return cmd
}

// newExperimentalCommand is the path by which EKS Anywhere's users know `doctor`.
func newExperimentalCommand() *cobra.Command {
	exp := newGroup("exp", "EKS Anywhere's name for doctor",
		newGroup("validate", "Check before acting", newGroup("create", "Check before creating", newDoctorCommand("cluster"))))
	exp.Hidden = true
	return exp
}
