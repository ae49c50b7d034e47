package main

import (
	"encoding/json"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"
)

func TestVersionTellsWhatEachWayOfBuildingRecords(t *testing.T) {
	const commit = "0123456789abcdef0123456789abcdef01234567"
	checkout := func(modified string) []debug.BuildSetting {
		return []debug.BuildSetting{{Key: "vcs.revision", Value: commit}, {Key: "vcs.modified", Value: modified}}
	}
	for name, test := range map[string]struct {
		version                 string
		settings                []debug.BuildSetting
		wantVersion, wantCommit string
	}{
		"a tagged checkout":      {"v1.2.0", checkout("false"), "v1.2.0", commit},
		"a changed checkout":     {"v1.2.0+dirty", checkout("true"), "v1.2.0+dirty", commit + ", with changes"},
		"go install of a commit": {"v0.0.0-20260102030405-0123456789ab", nil, "v0.0.0-20260102030405-0123456789ab", "0123456789ab"},
		"go install of a tag":    {"v1.2.0", nil, "v1.2.0", "unknown"},
		"sources without git":    {"(devel)", nil, "unknown", "unknown"},
	} {
		var got strings.Builder
		err := versionsOf(&debug.BuildInfo{Main: debug.Module{Version: test.version}, Settings: test.settings, Deps: []*debug.Module{
			{Path: "k8s.io/apiserver", Version: "v0.30.1"},
			{Path: "sigs.k8s.io/cluster-api", Version: "v1.9.0", Replace: &debug.Module{Version: "v1.9.7"}},
			{Path: "sigs.k8s.io/cluster-api/api", Version: "v1.8.0"},
		}}).print(&got)
		for _, want := range []string{"version " + test.wantVersion + "\n", "  " + test.wantCommit + "\n", "API:  v1.9.7\n", "Kubernetes:   v1.30.1 "} {
			if err != nil || !strings.Contains(got.String(), want) {
				t.Errorf("%s: got %v and\n%swant %q", name, err, &got, want)
			}
		}
	}
}

func TestEveryFormOfVersionAgrees(t *testing.T) {
	_, text, _ := ingot(t, "version")
	_, short, _ := ingot(t, "--version")
	_, encoded, _ := ingot(t, "version", "-o", "json")
	var got versions
	if err := json.Unmarshal([]byte(encoded), &got); err != nil || got.Go != runtime.Version() {
		t.Fatalf("got %s: %v", encoded, err)
	}
	if want := "ingot version " + got.Version + "\n"; short != want || !strings.HasPrefix(text, want) {
		t.Errorf("got %q and %q, want both to start with %q", short, text, want)
	}
}
