//go:build e2e

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ingot/ingot/internal/lab"
)

// Go fetches the last commit by its git URL, which leads to a clone, and the
// other modules from this machine's cache.
func TestGoInstallGivesAWorkingIngot(t *testing.T) {
	const module = "github.com/ingot/ingot"
	line := func(program string, args ...string) string {
		return strings.TrimSpace(mustRun(t, exec.Command(program, args...)))
	}
	dir, commit := t.TempDir(), line("git", "rev-parse", "HEAD")
	mustRun(t, exec.Command("git", "clone", "--bare", "--no-tags", "..", dir+"/ingot.git"))
	install := func(cgo, packages string) string {
		cmd := exec.Command("go", "install", "-modcacherw", module+packages+"@"+commit)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "CGO_ENABLED="+cgo, "GOBIN="+dir+"/bin", "GOMODCACHE="+dir+"/modules",
			"GOPROXY=file://"+line("go", "env", "GOMODCACHE")+"/cache/download", "GONOPROXY="+module, "GOSUMDB=off", "GIT_ALLOW_PROTOCOL=file",
			"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://"+dir+"/ingot.git.insteadOf", "GIT_CONFIG_VALUE_0=https://"+module)
		return mustRun(t, cmd)
	}
	install("0", "/cmd/...")
	// Cgo is on by default, and matters to the agent only. For ingot it would compile Kubernetes anew.
	if said := install("1", "/cmd/ingot-agent"); strings.Contains(said, "warning") {
		t.Errorf("the linker would worry the user:\n%s", said)
	}
	installed := filepath.Join(dir, "bin/ingot")
	wantAll(t, line(installed, "version"), "ingot version v", " "+commit[:12]+"\n")
	wantAll(t, line("go", "version", "-m", installed+"-agent"), "CGO_ENABLED=1")

	s := newSite(t, lab.Spec{Machines: []lab.Machine{{Firmware: lab.BIOS, MemoryMiB: 512}}}, smallImage(t))
	create := start(t, s.command(installed, createArgs...))
	create.await(saysPowerOn, commandLimit)
	s.powerOn()
	create.await(saysInstalled, bootLimit)
}
