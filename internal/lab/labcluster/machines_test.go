package labcluster

import (
	"cmp"
	"fmt"
	"runtime"
	"testing"

	"github.com/ingot/ingot/internal/base/arch"
)

func TestACrowdedControlPlaneGetsOneCPUOnlyWithTheLabsImage(t *testing.T) {
	// Another architecture is emulated on any host.
	foreign := arch.ARM64
	if arch.Host == foreign {
		foreign = arch.AMD64
	}
	count := runtime.NumCPU() + 1
	for name, test := range map[string]struct {
		flag, inFile string
		want         int
	}{
		"the lab's image":                  {"", "lab.img", 1},
		"the user's image":                 {"own.img", "own.img", 2},
		"the user's image, not said again": {"", "own.img", 2},
	} {
		options := Options{Arch: foreign, Nodes: count, ControlPlanes: count, Image: test.flag}
		onLabsImage := options.onLabsImage(fmt.Sprintf("  osImageURL: %q\n", test.inFile), Software{Image: cmp.Or(test.flag, "lab.img")})
		if got := options.machines(count, onLabsImage)[0].CPUs; got != test.want {
			t.Errorf("with %s: got %d CPUs, want %d", name, got, test.want)
		}
	}
}
