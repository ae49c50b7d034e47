package cluster

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ingot/ingot/internal/image/layer"
	"github.com/ingot/ingot/internal/input/clusterfile"
	"github.com/ingot/ingot/internal/lab/layouttest"
)

func imageFor(t *testing.T, architecture string) string {
	path := layouttest.Layout{Label: "gpt", Parts: []layouttest.Part{{Number: 1, MiB: 1, Type: layer.PartitionType}}}.Build(t, nil)
	manifest := fmt.Sprintf(`{"formatVersion": 1, "kubernetesVersion": "v1.34.3", "architecture": %q}`, architecture)
	layouttest.Run(t, manifest, "dd", "of="+path, "bs=1M", "seek=1", "conv=notrunc")
	return path
}

// mixedPlan chooses its workers among w-1 and w-2 of x86-64, and w-3 of arm64.
func mixedPlan(t *testing.T, s *State, controlPlaneImage, workerImage string, count int) *Plan {
	return planFor(t, s, clusterfile.Choices{}, "labels,disk\n", "labels,arch,disk\n", "15,24,192.0.2.1,192.0.2.1,type=w,", "15,24,192.0.2.1,192.0.2.1,type=w,arm64,",
		",type=w,", ",type=w,amd64,", ",type=cp,", ",type=cp,,", "/cp.img", controlPlaneImage, "/w.img", workerImage, "count: 2", fmt.Sprint("count: ", count))
}

func TestEachGroupOfAMixedClusterGetsMachinesThatFitItsImage(t *testing.T) {
	x86, arm := imageFor(t, "x86_64"), imageFor(t, "aarch64")
	plan := mixedPlan(t, &State{Name: "edge"}, x86, arm, 2)
	const refusal = `h.csv:5: error: arch "x86_64": this machine would be chosen for md-0`
	if findings := plan.Inspect(t.Context(), Sources{CacheDir: t.TempDir()}); len(findings) != 1 || !strings.Contains(findings[0].String(), refusal) {
		t.Errorf("got %v, want %q", findings, refusal)
	}

	plan = mixedPlan(t, &State{Name: "edge"}, x86, arm, 1)
	if findings := plan.Inspect(t.Context(), Sources{CacheDir: t.TempDir()}); len(findings) > 0 {
		t.Fatal(findings)
	}
	if got, want := strings.Join(plan.Listing(), " "), "cp-1 cp-2 cp-3 w-3"; got != want {
		t.Errorf("the cluster may claim %s, want %s", got, want)
	}

	// A later run knows from the store alone, with no look at the images.
	u := mixedPlan(t, ordered(t, plan), x86, arm, 1)
	refusals := u.Decide(t.Context())
	if got, want := strings.Join(u.Steps(), "; "), "md-0: erase, as needed, w-3"; refusals != nil || !strings.HasSuffix(got, want) || u.groups[0].Origin.Architecture != "amd64" {
		t.Errorf("got %q, %v and a control plane for %q; want %q", got, refusals, u.groups[0].Origin.Architecture, want)
	}
}
