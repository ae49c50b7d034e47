package input

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ingot/ingot/internal/base/arch"
)

// loadMixed loads a control plane of one and as many workers as asked, which all
// choose among rows with these cells in the column arch.
func loadMixed(t *testing.T, workers int, cells ...string) *Inputs {
	t.Helper()
	csv := hardwareCSV(slices.Repeat([]string{"type=cp"}, len(cells))...)
	for _, cell := range cells {
		csv = strings.Replace(csv, "/dev/sda,", "auto,"+cell, 1)
	}
	writeFiles(t, clusterYAML(controlPlane, group{workers, controlPlane.selector}), csv)
	loaded, findings := Load("c.yaml", "h.csv", Options{Creating: true})
	if len(findings) > 0 {
		t.Fatal(findings)
	}
	return loaded
}

func TestRowsAreCheckedAgainstTheImageThatTheyWouldGet(t *testing.T) {
	const x86, arm = arch.AMD64, arch.ARM64
	for name, test := range map[string]struct {
		cells                 []string
		controlPlane, workers arch.Arch
		want                  string
	}{
		"an image for each":     {[]string{"arm64", ""}, x86, arm, ""},
		"the misfit is a spare": {[]string{"aarch64", "amd64", ""}, x86, x86, ""},
		"unknown images":        {[]string{"arm64", "amd64"}, "", "", ""},
		"too few x86-64":        {[]string{"arm64", ""}, x86, x86, `h.csv:2: error: arch "aarch64": this machine would be chosen for md-0, whose image (c.yaml:18) is for x86-64`},
		"too few arm64":         {[]string{"arm64", "amd64"}, arm, arm, `h.csv:3: error: arch "x86_64": this machine would be chosen for md-0`},
		"a row may be arm64":    {[]string{"", "arm64"}, arm, arm, "h.csv:2: warning: arch: is not given, and this machine would be chosen for md-0"},
	} {
		t.Run(name, func(t *testing.T) {
			loaded := loadMixed(t, 1, test.cells...)
			groups := loaded.Cluster.Groups()
			findings := loaded.CheckArchs([]Install{{groups[0], test.controlPlane}, {groups[1], test.workers}})
			if len(findings) != min(len(test.want), 1) || !strings.Contains(fmt.Sprint(findings), test.want) {
				t.Errorf("got %v, want %q", findings, test.want)
			}
		})
	}
}

func TestMachinesThatFitTheImageGoFirst(t *testing.T) {
	loaded := loadMixed(t, 0, "amd64", "", "arm64")
	for image, want := range map[arch.Arch]string{"": "[n-0 n-1 n-2]", arch.AMD64: "[n-0 n-1]", arch.ARM64: "[n-2 n-1]"} {
		var names []string
		for _, m := range Candidates(Install{loaded.Cluster.ControlPlane.NodeGroup, image}, loaded.Machines) {
			names = append(names, m.Hostname)
		}
		if fmt.Sprint(names) != want {
			t.Errorf("for %q: got %s, want %s", image, names, want)
		}
	}
}

func TestIngotChoosesTheArchitectureThatFillsAGroup(t *testing.T) {
	for _, test := range []struct {
		workers int
		cells   []string
		want    arch.Arch
	}{
		{0, []string{""}, arch.AMD64},
		{0, []string{"arm64"}, arch.ARM64},
		{1, []string{"arm64", ""}, arch.AMD64},
		{2, []string{"", "arm64", "arm64"}, arch.ARM64},
	} {
		loaded := loadMixed(t, test.workers, test.cells...)
		if got := loaded.ArchFor(loaded.Cluster.Workers[0]); got != test.want {
			t.Errorf("%d among %q: got %s, want %s", test.workers, test.cells, got, test.want)
		}
	}
}
