package main

import (
	"context"
	"net/url"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/cluster"
	"github.com/ingot/ingot/internal/finding"
	"github.com/ingot/ingot/internal/preflight"
	"github.com/ingot/ingot/internal/stack"
	"github.com/ingot/ingot/internal/ui"
)

const defaultServeState = "ingot-state"

func newServeCommand() *cobra.Command {
	var (
		flags   servingFlags
		options = stack.Options{Shared: true, MayNetboot: func(*tinkv1.Hardware) bool { return true }}
	)
	cmd := &cobra.Command{
		Use:   "serve [--hardware-csv hardware.csv]",
		Short: "Run the boot services, the workflow engine and Cluster API until stopped",
		Long: `Run the boot services, the workflow engine and Cluster API until stopped.

Listed machines netboot into HookOS, and wait there for a Workflow. No disk is
touched without one. The state folder holds a kubeconfig for kubectl.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			s, err := flags.parse()
			if err != nil {
				return err
			}
			if hook, err := url.Parse(options.HookImagesURL); options.HookImagesURL != "" && (err != nil || hook.Host == "" || hook.Scheme != "http" && hook.Scheme != "https") {
				return usagef("--hook-images-url needs an http or https URL, such as http://192.0.2.5/hookos")
			}
			if options.Host, err = flags.host(cmd); err != nil {
				return err
			}
			return serve(cmd, s, options)
		},
	}
	flags.addTo(cmd)
	cmd.Flags().StringVar(&options.StateDir, stateDirFlag, defaultServeState, "the `FOLDER` for the state; made if it is missing")
	cmd.Flags().StringVar(&options.HookImagesURL, "hook-images-url", "", "the `URL` of a folder that 'ingot hookos build' wrote, from which machines fetch HookOS")
	return cmd
}

func serve(cmd *cobra.Command, s serving, options stack.Options) error {
	begun := time.Now()
	var findings finding.List
	if s.hardwareCSV != "" {
		options.Machines, findings = hardware.ReadFile(s.hardwareCSV)
	}
	plan, hostFindings := preflight.Network(cmd.Context(), preflight.Request{
		Machines: options.Machines, Interface: s.interfaceName, Address: s.address, Mode: s.mode, TCPPorts: []uint16{stack.AgentPort},
	})
	findings.Add(hostFindings...)
	findings.Add(options.Host.Check(options.StateDir, options.Machines...)...)
	if err := showFindings(cmd, findings); err != nil {
		return err
	}
	cluster.BypassProxy(plan.Subnet)
	progress := ui.NewProgress(cmd.ErrOrStderr(), begun)
	defer progress.Close()
	progress.Say("%s", plan.Why)
	options.Network, options.Progress = plan.Network, progress
	err := stack.Run(cmd.Context(), options, func(ctx context.Context, running *stack.Stack) error {
		machines := "the machines in its state"
		if s.hardwareCSV != "" {
			machines = finding.Plural(len(options.Machines), "machine") + " from the file"
			storeNew, err := running.Import(ctx)
			if err != nil {
				return err
			}
			running.Go(ctx, storeNew)
		}
		if err := running.ServeMachines(ctx, func() bool { return true }); err != nil {
			return err
		}
		progress.Say("ready, with %s; to look inside: kubectl --kubeconfig %s get hardware,workflows -A",
			machines, filepath.Join(options.StateDir, "kubeconfig"))
		<-ctx.Done()
		return ctx.Err()
	})
	if cmd.Context().Err() != nil {
		return nil // Ctrl-C is the usual end.
	}
	return err
}
