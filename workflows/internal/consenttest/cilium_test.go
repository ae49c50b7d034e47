package consenttest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestSkipUpgradeInstallsCiliumOnce(t *testing.T) {
	const applied = "applying the chart cilium"
	s := newSite(t, 1)
	s.must(os.Mkdir(filepath.Join(s.dir, "chart"), 0o700))
	s.write("chart/Chart.yaml", "{apiVersion: v2, name: cilium, version: 1.0.0}")
	file, err := os.ReadFile(filepath.Join(s.dir, "cluster.yaml"))
	s.must(err)
	s.write("cluster.yaml", strings.Replace(string(file), "clusterNetwork: {", "clusterNetwork: {cniConfig: {cilium: {skipUpgrade: true, chart: chart}}, ", 1))
	if got := s.create().Exit(0).Output(); !strings.Contains(got, applied) {
		t.Fatalf("the creation lacks %q:\n%s", applied, got)
	}
	s.write("chart/Chart.yaml", "{apiVersion: v2, name: cilium, version: 2.0.0}")
	if got := s.upgrade("--yes").Exit(0).Output(); strings.Contains(got, applied) {
		t.Errorf("the upgrade has %q:\n%s", applied, got)
	}
}
