package e2e

import (
	"os/exec"
	"testing"

	"github.com/ingot/ingot/hookos"
	"github.com/ingot/ingot/internal/base/arch"
)

// The other tests then find both in the cache.
func TestTheImagesAreBuilt(t *testing.T) {
	dir := t.TempDir()
	hookOS := start(t, exec.Command(ingot, "hookos", "build", "-o", dir))
	mustRun(t, exec.Command("zstd", "--test", nodeImage(t)))
	hookOS.exit(0, clusterLimit)
	wantAll(t, mustRun(t, exec.Command("ls", dir)), hookos.Files(arch.Host)...)
}
