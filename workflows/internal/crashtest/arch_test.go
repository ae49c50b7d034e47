package crashtest

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/workflows/internal/protocol"
)

// The rows are alike, so only the agents' own words tell the machines apart.
func TestServeGivesAnImageOnlyToItsArchitecture(t *testing.T) {
	s := newSite(t, 2)
	image := filepath.Join(s.dir, "os.img")
	s.must(exec.Command("truncate", "-s", "8M", image).Run())
	const arm64Root = "1:8305"
	s.must(exec.Command("sgdisk", "-n", "1:1M:+4M", "-t", arm64Root, image).Run())
	server, store := s.serve().AwaitText(saysReady), s.store()
	s.must(store.Create(t.Context(), template("install", strings.Replace(fiveActions, "http://10.0.0.2/os.raw.gz", image, 1))))
	for i, own := range []arch.Arch{arch.AMD64, arch.ARM64} {
		m, served := s.machines[i], protocol.Image{}
		s.must(store.Create(t.Context(), m.workflow("install", 0)))
		_, err := m.work(t.Context(), func(agent *protocol.Client, action protocol.Action) (err error) {
			if action.WritesImage() {
				served, err = agent.Image(t.Context(), protocol.ImageRequest{Architecture: own})
			}
			return err
		})
		if s.must(err); (served.URL != "") != (own == arch.ARM64) {
			t.Fatalf("the %s machine got %+v; ingot printed:\n%s", own, served, server.Output())
		}
	}
	server.AwaitText("the image is for arm64, and this machine is x86-64")
}
