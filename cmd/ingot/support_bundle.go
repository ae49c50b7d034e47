package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/ingot/ingot/internal/app"
	"github.com/ingot/ingot/internal/app/bundle"
	"github.com/ingot/ingot/internal/app/ui"
)

func newSupportBundleCommand() *cobra.Command {
	var (
		state  stateFlag
		login  app.Login
		output string
	)
	cmd := &cobra.Command{
		Use:   "support-bundle",
		Short: "Pack Ingot's logs, and each node's journal, pods and events, without any key or password",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			dir, err := state.find()
			if err != nil {
				return err
			}
			file := cmp.Or(output, time.Now().Format("support-bundle-2006-01-02T15_04_05.tar.gz"))
			login.StateDir = dir
			err = withProgress(cmd, time.Now(), "", 0, func(ctx context.Context, _ time.Duration, progress *ui.Progress) error {
				return bundle.Write(file, dir, login.Reports(ctx, progress))
			})
			if err != nil {
				return err
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), file)
			return err
		},
	}
	state.addTo(cmd)
	addLoginFlags(cmd, &login)
	cmd.Flags().StringVarP(&output, "output", "o", "", "the new `FILE` to write (default: named after the time)")
	cmd.Flags().StringP("filename", "f", "", "the cluster file, which the bundle does not need")
	cobra.CheckErr(cmd.Flags().MarkHidden("filename"))
	acceptUpstreamFlags(cmd, "the bundle always holds the same, and the state has the way into the cluster",
		[]string{"since", "since-time", "bundle-config", "w-config", "kubeconfig", "bundle-manifest"}, "audit-logs")
	return cmd
}
