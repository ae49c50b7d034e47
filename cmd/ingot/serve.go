package main

import (
	"context"
	"net/url"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/app"
	"github.com/ingot/ingot/internal/app/page"
	"github.com/ingot/ingot/internal/app/preflight"
	"github.com/ingot/ingot/internal/app/stack"
	"github.com/ingot/ingot/internal/app/ui"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/netboot/boots"
	"github.com/ingot/ingot/internal/store/state"
)

const defaultServeState = "ingot-state"

func newServeCommand() *cobra.Command {
	var (
		flags         = servingFlags{mayServeUnlisted: true}
		replicas      replicaFlags
		healthAddress string
		options       = stack.Options{IsService: true}
	)
	cmd := &cobra.Command{
		Use:   "serve [--hardware-csv hardware.csv]",
		Short: "Run the boot services, the workflow engine and Cluster API until stopped",
		Long: `Run the boot services, the workflow engine and Cluster API until stopped.

Listed machines netboot into HookOS, and wait there for a Workflow. No disk is
touched without one. The state folder holds a kubeconfig for kubectl.

With --kubeconfig, or in a pod, the state is in an existing cluster instead, and
the log goes to standard error. Replicas then choose a leader, which alone answers
machines; a standby takes over when it stops. Where the cluster has Cluster API,
Ingot runs as its provider only.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			s, err := flags.parse()
			if err != nil {
				return err
			}
			if hook, err := url.Parse(options.HookImagesURL); options.HookImagesURL != "" && (err != nil || hook.Host == "" || hook.Scheme != "http" && hook.Scheme != "https") {
				return usagef("--hook-images-url needs an http or https URL, such as http://192.0.2.5/hookos")
			}
			if options.Auto.Discovery && s.mode != boots.AutoProxy {
				return usagef("--auto-discovery needs --dhcp-mode auto-proxy, without which no unlisted machine netboots")
			}
			if options.Host, err = flags.host(cmd); err != nil {
				return err
			}
			r, err := replicas.parse(cmd, s)
			if err != nil {
				return err
			}
			run := &server{cmd: cmd, options: options}
			stopHealth, err := serveHealth(healthAddress, &run.ready)
			if err != nil {
				return err
			}
			defer stopHealth()
			return run.run(s, r)
		},
	}
	flags.addTo(cmd)
	addPageFlag(cmd)
	cmd.Flags().StringVar(&options.StateDir, stateDirFlag, defaultServeState, "the `FOLDER` for the state; made if it is missing")
	cmd.Flags().StringVar(&options.HookImagesURL, "hook-images-url", "", "the `URL` of a folder that 'ingot hookos build' wrote, from which machines fetch HookOS")
	cmd.Flags().StringVar(&healthAddress, "health-address", "", "the `HOST:PORT` for /healthz and /readyz; a standby is ready too (default: none)")
	cmd.Flags().BoolVar(&options.Auto.Discovery, "auto-discovery", false, "store a Hardware for each unlisted machine that netboots")
	cmd.Flags().BoolVar(&options.Auto.Enrolment, "auto-enrollment", false, "give a Workflow to each unlisted machine that a WorkflowRuleSet matches")
	replicas.addTo(cmd)
	return cmd
}

// server is one run of `serve`.
type server struct {
	cmd     *cobra.Command
	options stack.Options
	request preflight.Request
	// hardwareCSV may be empty.
	hardwareCSV string
	// ready is what --health-address tells.
	ready atomic.Bool
}

// run takes a nil replica for a state that is in a folder.
func (s *server) run(flags serving, r *replica) (err error) {
	ctx := s.cmd.Context()
	s.options.Progress = ui.NewProgress(s.cmd.ErrOrStderr(), time.Now())
	defer s.options.Progress.Close()
	var findings finding.List
	switch s.hardwareCSV = flags.hardwareCSV; {
	case s.hardwareCSV == "":
	case r != nil:
		// No BMC is asked before the store is there, which has its pin.
		s.options.Machines, findings = hardware.ReadFile(s.hardwareCSV)
	default:
		s.options.Machines, findings = app.ReadRows(ctx, state.Location{StateDir: s.options.StateDir}, s.hardwareCSV)
	}
	s.request = preflight.Request{
		Machines: s.options.Machines, Interface: flags.interfaceName, Address: flags.address, Mode: flags.mode, TCPPorts: []uint16{stack.AgentPort},
	}
	if r != nil {
		err = s.runReplica(ctx, r, findings)
	} else if err = s.choosePlace(ctx, append(findings, s.options.Host.Check(s.options.StateDir, s.options.Machines...)...)); err == nil {
		err = s.serve(ctx, filepath.Join(s.options.StateDir, "kubeconfig"))
	}
	if ctx.Err() != nil {
		return nil // Ctrl-C is the usual end.
	}
	return err
}

// choosePlace checks the network, and shows what it finds with the earlier findings.
func (s *server) choosePlace(ctx context.Context, earlier finding.List) error {
	plan, findings := preflight.Network(ctx, s.request)
	if err := showFindings(s.cmd, slices.Concat(earlier, findings)); err != nil {
		return err
	}
	app.BypassProxy(plan.Subnet)
	s.options.Progress.Say("%s", plan.Why)
	s.options.Network = plan.Network
	return nil
}

// serve runs the stack until ctx ends. kubeconfig leads to its store, and is empty in a pod.
func (s *server) serve(ctx context.Context, kubeconfig string) (err error) {
	board, endPage, err := openPage(s.cmd, s.options.Progress, state.Location{StateDir: s.options.StateDir}, page.Options{
		Title: "serve", HardwareCSV: s.hardwareCSV, Machines: s.options.Machines,
	})
	if err != nil {
		return err
	}
	defer endPage(&err)
	s.options.Roster = board
	return stack.Run(ctx, s.options, func(ctx context.Context, running *stack.Stack) error {
		machines := "the machines in its state"
		if s.hardwareCSV != "" {
			machines = finding.Plural(len(s.options.Machines), "machine") + " from the file"
			// In a cluster, rows come from other commands too, and must outlast a change of leader.
			storeNew, err := running.Import(ctx, s.options.Cluster != nil)
			if err != nil {
				return err
			}
			running.Go(ctx, storeNew)
		}
		if err := running.ServeMachines(ctx, func() bool { return true }); err != nil {
			return err
		}
		if kubeconfig != "" {
			machines += "; while it runs, its store answers through the kubeconfig " + kubeconfig
		}
		s.ready.Store(true)
		s.options.Progress.Say("ready, with %s", machines)
		wait.UntilWithContext(ctx, func(ctx context.Context) { s.ready.Store(running.StoreReady(ctx)) }, time.Second)
		return ctx.Err()
	})
}
