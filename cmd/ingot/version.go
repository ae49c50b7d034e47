package main

import (
	"cmp"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/mod/module"
)

// versions is what the Go toolchain recorded in this program. No build script
// sets any of it, so every way of building tells the same.
type versions struct {
	Version string `json:"version"`
	Commit  string `json:"commit"`
	// Modified means that the checkout differed from Commit.
	Modified   bool   `json:"modified"`
	Go         string `json:"go"`
	Platform   string `json:"platform"`
	ClusterAPI string `json:"clusterAPI"`
	// Kubernetes is the version of the store's API server, not that of the nodes.
	Kubernetes string `json:"kubernetes"`
}

func ownVersions() versions {
	info, _ := debug.ReadBuildInfo()
	return versionsOf(cmp.Or(info, &debug.BuildInfo{}))
}

func versionsOf(info *debug.BuildInfo) versions {
	const unknown = "unknown"
	recorded := map[string]string{}
	for _, setting := range info.Settings {
		recorded[setting.Key] = setting.Value
	}
	for _, dep := range info.Deps {
		recorded[dep.Path] = cmp.Or(dep.Replace, dep).Version
	}
	// `go install` has no checkout to ask, but an untagged version ends with its commit.
	inVersion, _ := module.PseudoVersionRev(info.Main.Version)
	return versions{
		Version:    cmp.Or(strings.TrimSuffix(info.Main.Version, "(devel)"), unknown),
		Commit:     cmp.Or(recorded["vcs.revision"], inVersion, unknown),
		Modified:   recorded["vcs.modified"] == "true",
		Go:         runtime.Version(),
		Platform:   runtime.GOOS + "/" + runtime.GOARCH,
		ClusterAPI: cmp.Or(recorded["sigs.k8s.io/cluster-api"], unknown),
		// The libraries of Kubernetes v1.x.y are tagged v0.x.y.
		Kubernetes: cmp.Or(strings.Replace(recorded["k8s.io/apiserver"], "v0.", "v1.", 1), unknown),
	}
}

func (v versions) print(out io.Writer) error {
	if v.Modified {
		v.Commit += ", with changes"
	}
	_, err := fmt.Fprintf(out, `ingot version %s
Commit:       %s
Built with:   %s for %s
Cluster API:  %s
Kubernetes:   %s (the store's API server; nodes run their image's)
`, v.Version, v.Commit, v.Go, v.Platform, v.ClusterAPI, v.Kubernetes)
	return err
}

func newVersionCommand() *cobra.Command {
	var output outputFlag
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Tell which Ingot this is, and what it was built from",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if output.json {
				return printJSON(cmd.OutOrStdout(), ownVersions())
			}
			return ownVersions().print(cmd.OutOrStdout())
		},
	}
	output.addTo(cmd)
	return cmd
}
