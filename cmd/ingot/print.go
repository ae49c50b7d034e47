package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/ingot/ingot/internal/machine/timeline"
)

func printJSON[T any](out io.Writer, value T) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// printTable lines up rows, of which the first is the heading. A cell stays on its line, and an empty one shows as a dash.
func printTable(out io.Writer, rows [][]string) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	defer table.Flush()
	for _, row := range rows {
		for i, cell := range row {
			row[i] = cmp.Or(strings.Join(strings.Fields(timeline.Printable(cell)), " "), "-")
		}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
}

func printList(out io.Writer, heading string, items []string) {
	fmt.Fprintln(out, heading)
	for _, item := range items {
		fmt.Fprintln(out, "  -", item)
	}
}
