package bootfiles

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ingot/ingot/hookos"
	"github.com/ingot/ingot/internal/base/arch"
)

// installation has HookOS for archs, and no agent. Nothing is on the PATH.
func installation(t *testing.T, archs ...arch.Arch) (source Source, dir string) {
	t.Setenv("PATH", "")
	prefix := t.TempDir()
	dir = filepath.Join(prefix, "share/ingot/hookos")
	for _, a := range archs {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			t.Fatal(err)
		}
		for _, name := range hookos.Files(a) {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(name), 0o644); err != nil {
				t.Fatal(err)
			}
		}
	}
	return Source{Agent: filepath.Join(prefix, "bin/ingot-agent"), CacheDir: t.TempDir()}, dir
}

func TestAnInstalledHookOSIsServedAndNothingIsBuilt(t *testing.T) {
	source, installed := installation(t, arch.AMD64)
	say := func(step string) { t.Errorf("a build says %q", step) }
	if dir, err := source.Ensure(t.Context(), arch.AMD64, say, nil); dir != installed || err != nil || !source.Has(arch.AMD64) {
		t.Errorf("got %q, %v; want %s", dir, err, installed)
	}
	_, err := source.Ensure(t.Context(), arch.ARM64, say, nil)
	if want := "hookos build --arch arm64 -o " + installed; err == nil || !strings.Contains(err.Error(), want) || source.Has(arch.ARM64) {
		t.Errorf("got %v, want %q", err, want)
	}
	if cached, _ := os.ReadDir(source.CacheDir); len(cached) > 0 {
		t.Errorf("the cache holds %v", cached)
	}
}

func TestAnotherArchitecturesAgentIsWhereGoInstallLeavesIt(t *testing.T) {
	source, _ := installation(t)
	for _, a := range arch.All() {
		want := "bin/linux_" + a.String() + "/ingot-agent"
		if a == arch.Host {
			want = "bin/ingot-agent"
		}
		if err := source.Check(a); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "GOARCH="+a.String()) {
			t.Errorf("got %v, want %s and how to build it", err, want)
		}
	}
}

func TestOnlyWhatIsListedComesFirst(t *testing.T) {
	both, x86, arm := arch.All(), []arch.Arch{arch.AMD64}, []arch.Arch{arch.ARM64}
	for _, test := range []struct {
		installed, listed []arch.Arch
		want              string
	}{
		{both, x86, "[amd64] []"},
		{both, arm, "[arm64] []"},
		{both, both, "[amd64 arm64] []"},
		{both, nil, fmt.Sprintf("[%s] []", arch.Host)},
		{x86, both, "[amd64] [arm64]"},
		{x86, arm, "[arm64] []"},
	} {
		source, _ := installation(t, test.installed...)
		if got := fmt.Sprint(source.Plan(test.listed)); got != test.want {
			t.Errorf("with %s installed and %s listed: got %s, want %s", test.installed, test.listed, got, test.want)
		}
	}
}
