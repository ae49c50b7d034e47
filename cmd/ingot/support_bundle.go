package main

import (
	"cmp"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/ingot/ingot/internal/app/bundle"
)

func newSupportBundleCommand() *cobra.Command {
	var (
		state  stateFlag
		output string
	)
	cmd := &cobra.Command{
		Use:   "support-bundle",
		Short: "Pack a run's timelines and logs, without any key or password",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			dir, err := state.find()
			if err != nil {
				return err
			}
			file := cmp.Or(output, time.Now().Format("support-bundle-2006-01-02T15_04_05.tar.gz"))
			if err := bundle.Write(file, dir); err != nil {
				return err
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), file)
			return err
		},
	}
	state.addTo(cmd)
	cmd.Flags().StringVarP(&output, "output", "o", "", "the new `FILE` to write (default: named after the time)")
	cmd.Flags().StringP("filename", "f", "", "the cluster file, which the bundle does not need")
	cobra.CheckErr(cmd.Flags().MarkHidden("filename"))
	acceptUpstreamFlags(cmd, "the bundle holds all of the state folder's logs, and nothing from the cluster",
		[]string{"since", "since-time", "bundle-config", "w-config", "kubeconfig", "bundle-manifest"}, "audit-logs")
	return cmd
}
