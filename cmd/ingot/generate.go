package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/app"
	"github.com/ingot/ingot/internal/app/generate"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/image/nodeimage"
	"github.com/ingot/ingot/internal/input/clusterfile"
	"github.com/ingot/ingot/internal/store/state"
)

func newGenerateCommand() *cobra.Command {
	return newGroup("generate", "Make a cluster file, Hardware objects, an ISO, the install template or a support bundle",
		newGenerateClusterConfigCommand(),
		newGenerateHardwareCommand(),
		newGenerateISOCommand(),
		newGenerateTemplateCommand(),
		newSupportBundleCommand(),
	)
}

// showFindings prints a report, and returns errReported if it holds an error.
func showFindings(cmd *cobra.Command, findings finding.List) error {
	if err := findings.WriteText(cmd.ErrOrStderr()); err != nil || !findings.HasErrors() {
		return err
	}
	return errReported
}

// acceptUpstreamFlags lets EKS Anywhere's command lines run, with a note for each of these flags.
func acceptUpstreamFlags(cmd *cobra.Command, why string, withValue []string, switches ...string) {
	flags := cmd.Flags()
	for _, name := range withValue {
		flags.StringP(name, map[string]string{"w-config": "w"}[name], "", why)
		flags.Lookup(name).Hidden = true
	}
	for _, name := range switches {
		flags.Bool(name, false, why)
		flags.Lookup(name).Hidden = true
	}
	run := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		for _, name := range slices.Concat(withValue, switches) {
			if flags.Changed(name) {
				fmt.Fprintf(cmd.ErrOrStderr(), "note: --%s is ignored: %s\n", name, why)
			}
		}
		return run(cmd, args)
	}
}

func newGenerateClusterConfigCommand() *cobra.Command {
	var provider, csvPath string
	cmd := &cobra.Command{
		Use:     "clusterconfig NAME",
		Short:   "Print the cluster file of a one-node cluster",
		Example: "  ingot generate clusterconfig edge --hardware-csv hardware.csv > cluster.yaml",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			options := generate.ClusterOptions{Name: args[0], KubernetesVersion: nodeimage.DefaultVersion}
			if !clusterfile.ValidName(options.Name) {
				return usagef("%q is not a name that a cluster may have: %s", options.Name, clusterfile.NameRule)
			}
			if !strings.EqualFold(provider, "tinkerbell") {
				return usagef("--provider %q is not for bare metal: use tinkerbell, or leave the flag out", provider)
			}
			if csvPath != "" {
				var findings finding.List
				options.Machines, findings = hardware.ReadFile(csvPath)
				if err := showFindings(cmd, findings); err != nil {
					return err
				}
			}
			if home, err := os.UserHomeDir(); err == nil {
				options.SSHDir = filepath.Join(home, ".ssh")
			}
			notes, err := generate.ClusterConfig(cmd.OutOrStdout(), options)
			for _, note := range notes {
				fmt.Fprintln(cmd.ErrOrStderr(), "note:", note)
			}
			return err
		},
	}
	cmd.Flags().StringVarP(&provider, "provider", "p", "tinkerbell", "the provider's `NAME`; tinkerbell is the only one")
	cmd.Flags().StringVarP(&csvPath, "hardware-csv", "z", os.Getenv("HARDWARE_CSV"), "the list of machines, a CSV `FILE` from which the selector and the addresses are filled in")
	return cmd
}

func newGenerateHardwareCommand() *cobra.Command {
	var csvPath, output string
	cmd := &cobra.Command{
		Use:   "hardware -z hardware.csv",
		Short: "Print the Kubernetes objects for hardware.csv, BMC passwords included",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if csvPath == "" {
				return usagef("give the list of machines with --hardware-csv")
			}
			machines, findings := app.ReadRows(cmd.Context(), state.Location{}, csvPath)
			if err := showFindings(cmd, findings); err != nil {
				return err
			}
			if output == "" || output == "-" {
				return generate.Hardware(cmd.OutOrStdout(), machines)
			}
			if err := generate.HardwareFile(output, csvPath, machines); err != nil {
				return err
			}
			fmt.Fprintf(cmd.ErrOrStderr(), "Wrote %s to the file %s.\n", finding.Plural(len(machines), "machine"), output)
			return nil
		},
	}
	cmd.Flags().StringVarP(&csvPath, "hardware-csv", "z", os.Getenv("HARDWARE_CSV"), "the list of machines, a CSV `FILE`")
	cmd.Flags().StringVarP(&output, "output", "o", "", "the `FILE` to write, in place of standard output")
	var rpcFlags []string
	for _, name := range []string{
		"consumer-url", "http-content-type", "http-method", "timestamp-header", "static-headers", "sig-header-name",
		"sig-included-payload-headers", "hmac-secrets", "custom-payload", "custom-payload-dot-location",
	} {
		rpcFlags = append(rpcFlags, "tinkerbell-bmc-"+name)
	}
	acceptUpstreamFlags(cmd, "Ingot does not reach BMCs through an RPC proxy", rpcFlags,
		"tinkerbell-bmc-append-algo-to-header-disabled", "tinkerbell-bmc-prefix-sig-disabled")
	return cmd
}

func newGenerateTemplateCommand() *cobra.Command {
	var clusterPath string
	cmd := &cobra.Command{
		Use:     "tinkerbelltemplateconfig -f cluster.yaml",
		Aliases: []string{"ttc"},
		Short:   "Print the actions with which the control plane is installed",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if clusterPath == "" {
				return usagef("give the cluster file with -f")
			}
			cluster, findings := clusterfile.ReadFile(clusterPath)
			if cluster != nil && cluster.ControlPlane.NoImage {
				findings.Add(cluster.ControlPlane.At.OSImageURL.Error("is missing, and the template must name an image", clusterfile.NoImageFix))
			}
			if err := showFindings(cmd, findings); err != nil {
				return err
			}
			_, err := io.WriteString(cmd.OutOrStdout(), generate.TemplateConfig(cluster))
			return err
		},
	}
	cmd.Flags().StringVarP(&clusterPath, "filename", "f", "", "the cluster file, a YAML `FILE`")
	acceptUpstreamFlags(cmd, "the template does not need it", []string{"tinkerbell-bootstrap-ip", "bundles-override"})
	return cmd
}
