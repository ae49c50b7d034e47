package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/input"
	"github.com/ingot/ingot/internal/input/clusterfile"
	"github.com/ingot/ingot/workflows"
)

func newValidateCommand() *cobra.Command {
	var clusterPath, csvPath, cniName string
	var output outputFlag
	cmd := &cobra.Command{
		Use:   "validate [-f cluster.yaml] [--hardware-csv hardware.csv]",
		Short: "Report every fault in the input files, without touching the network",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cni, err := clusterfile.ParseCNI(cniName)
			switch {
			case err != nil:
				return usageError{err}
			case clusterPath == "" && csvPath == "":
				return usagef("nothing to check: give -f cluster.yaml, --hardware-csv hardware.csv, or both")
			}
			loaded, findings := input.Load(clusterPath, csvPath, input.Options{Flags: clusterfile.Choices{CNI: cni}, Preview: workflows.Preview})
			if output.json {
				err = findings.WriteJSON(cmd.OutOrStdout())
			} else if err = findings.WriteText(cmd.ErrOrStderr()); err == nil && !findings.HasErrors() {
				_, err = fmt.Fprintln(cmd.OutOrStdout(), describeValidInputs(loaded))
			}
			if err == nil && findings.HasErrors() {
				return errReported
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&clusterPath, "filename", "f", "", "the cluster file, a YAML `FILE`")
	flags.StringVarP(&csvPath, "hardware-csv", "z", os.Getenv("HARDWARE_CSV"), "the list of machines, a CSV `FILE`")
	flags.StringVar(&cniName, "cni", "", "the `NAME` of the network between pods, in place of the file's: bridge, cilium or none")
	output.addTo(cmd)
	return cmd
}

func describeValidInputs(loaded *input.Inputs) string {
	machines := finding.Plural(len(loaded.Machines), "machine") + " listed"
	c := loaded.Cluster
	if c == nil {
		return "Valid: " + machines + "."
	}
	nodes := 0
	for _, group := range c.Groups() {
		nodes += group.Count
	}
	if len(loaded.Machines) == 0 {
		machines = "add --hardware-csv to check it against the machines"
	}
	return fmt.Sprintf("Valid: cluster %s, Kubernetes %s, %s, API at %s; %s.", c.Name, c.KubernetesVersion, finding.Plural(nodes, "node"), c.ControlPlane.Endpoint, machines)
}
