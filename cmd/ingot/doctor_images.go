package main

import (
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/ingot/ingot/internal/cluster"
)

// printContainerImages puts each name first on its line, so that a script can cut it out.
func printContainerImages(w io.Writer, images []cluster.ContainerImage) error {
	if len(images) == 0 {
		_, err := fmt.Fprintln(w, "The cluster file names no container image for the nodes to pull.")
		return err
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "Besides Kubernetes' own, the nodes will run these container images:")
	for _, image := range images {
		source := "pulled"
		if image.IsPreloaded {
			source = "preloaded"
		}
		fmt.Fprintf(table, "  %s\t%s\tfor %s\n", image.Name, source, image.For)
	}
	return table.Flush()
}
