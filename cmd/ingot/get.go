package main

import (
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ingot/ingot/internal/app"
	"github.com/ingot/ingot/internal/app/stack"
	"github.com/ingot/ingot/internal/store/state"
)

func newGetCommand() *cobra.Command {
	return newGroup("get", "Show clusters, machines or a kubeconfig, with or without a running Ingot",
		newReadingCommand(&cobra.Command{
			Use:     "clusters",
			Aliases: []string{"cluster"},
			Short:   "List the clusters, and ask each whether it is ready",
			Args:    cobra.NoArgs,
		}, getClusters),
		newReadingCommand(&cobra.Command{
			Use:   "hardware",
			Short: "List the machines, each with its phase",
			Args:  cobra.NoArgs,
		}, getHardware),
		newGetKubeconfigCommand(),
	)
}

func getClusters(cmd *cobra.Command, at state.Location, _ []string, asJSON bool) error {
	report, err := app.ReadReport(cmd.Context(), at, app.AskClusters)
	if err != nil {
		return err
	}
	if asJSON {
		return printJSON(cmd.OutOrStdout(), report.Clusters)
	}
	printClusters(cmd.OutOrStdout(), report.Clusters)
	return nil
}

func printClusters(out io.Writer, clusters []app.ClusterReport) {
	rows := [][]string{{"CLUSTER", "READY", "NODES", "VERSION", "ENDPOINT", "MESSAGE"}}
	for _, c := range clusters {
		ready, readyNodes := "unknown", "?"
		if c.Ready != nil {
			ready, readyNodes = strconv.FormatBool(*c.Ready), strconv.Itoa(c.ReadyNodes)
		}
		rows = append(rows, []string{c.Name, ready, readyNodes + "/" + strconv.Itoa(c.Nodes), c.KubernetesVersion, c.Endpoint, c.Message})
	}
	printTable(out, rows)
}

func getHardware(cmd *cobra.Command, at state.Location, _ []string, asJSON bool) error {
	report, err := app.ReadReport(cmd.Context(), at, app.StoreOnly)
	if err != nil {
		return err
	}
	if asJSON {
		return printJSON(cmd.OutOrStdout(), report.Machines)
	}
	rows := [][]string{{"MACHINE", "PHASE", "CLUSTER", "ROLE", "ADDRESS", "MAC", "DISK"}}
	for _, m := range report.Machines {
		rows = append(rows, []string{nameOf(m), string(m.Phase), m.Cluster, string(m.Role), m.Address, m.MAC, m.Disk})
	}
	printTable(cmd.OutOrStdout(), rows)
	return nil
}

// nameOf leaves out Ingot's own namespace.
func nameOf(machine app.MachineReport) string {
	return strings.TrimPrefix(machine.Namespace+"/"+machine.Name, stack.Namespace+"/")
}

func newGetKubeconfigCommand() *cobra.Command {
	var (
		named nameFlag
		store storeFlags
	)
	cmd := &cobra.Command{
		Use:   "kubeconfig NAME",
		Short: "Print the kubeconfig of a cluster's administrator",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			name, err := named.read(cmd, args)
			if err != nil {
				return err
			}
			at, err := locate(name, store.given())
			if err != nil {
				return err
			}
			text, err := app.ReadKubeconfig(cmd.Context(), at, name)
			if err == nil {
				_, err = cmd.OutOrStdout().Write(text)
			}
			return err
		},
	}
	named.addTo(cmd)
	store.addTo(cmd)
	return cmd
}
