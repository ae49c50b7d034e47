package labcluster

import (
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
	for image, want := range map[string]int{"": 1, "own.img": 2} {
		options := Options{Arch: foreign, Nodes: count, ControlPlanes: count, Image: image}
		if got := options.machines(count)[0].CPUs; got != want {
			t.Errorf("with the image %q: got %d CPUs, want %d", image, got, want)
		}
	}
}
