package nodesettings

import (
	"encoding/json"
	"maps"
	"net/netip"
	"slices"
	"testing"

	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
)

func TestTheKubeletsDefaultsGiveWayToTheUsersOwn(t *testing.T) {
	for own, want := range map[string][]string{
		``:                                  {"shutdownGracePeriod", "shutdownGracePeriodCriticalPods", "systemReserved"},
		`{"shutdownGracePeriod": "0s"}`:     {"systemReserved"},
		`{"kubeReserved": {"cpu": "100m"}}`: {"shutdownGracePeriod", "shutdownGracePeriodCriticalPods"},
	} {
		var spec bootstrapv1.KubeadmConfigSpec
		must(t, Harden(&spec, []byte(own), false))
		files, err := FilesOf(spec, nil, "edge-01", netip.MustParseAddr(nodeIP))
		must(t, err)
		var settings map[string]any
		must(t, json.Unmarshal(files[0].Content, &settings))
		if got := slices.Sorted(maps.Keys(settings)); !slices.Equal(got, want) {
			t.Errorf("beside %s: got %q, want %q", own, got, want)
		}
	}
}
