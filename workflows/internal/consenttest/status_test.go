package consenttest

import (
	"encoding/json"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
)

// rows returns what a command prints, with one space between the cells of a table.
func (s *site) rows(args ...string) string {
	s.Helper()
	var text strings.Builder
	for line := range strings.Lines(s.ingot(args...).Exit(0).Output()) {
		text.WriteString(strings.Join(strings.Fields(line), " ") + "\n")
	}
	return text.String()
}

func (s *site) wantRows(command string, rows ...string) {
	s.Helper()
	got := s.rows(strings.Fields(command)...)
	for _, row := range rows {
		if !strings.Contains(got, row) {
			s.Fatalf("ingot %s lacks %q:\n%s", command, row, got)
		}
	}
}

// No Ingot runs while these commands do.
func TestStatusTellsThePresent(t *testing.T) {
	s := newSite(t, 2)
	s.createCluster(1)
	controlPlane, worker := s.machines[0], s.machines[1]
	about := kubernetesVersion + " " + s.endpoint().String()
	s.wantRows("get clusters", "demo true 2/2 "+about)
	s.wantRows("get hardware", "box0 Node demo control-plane "+controlPlane.Address.String(), "box1 Node demo worker")
	s.wantRows("status", worker.Address.String()+" on Ready "+kubernetesVersion)
	config, err := clientcmd.Load([]byte(s.ingot("get", "kubeconfig", clusterName).Exit(0).Output()))
	if s.must(err); config.Clusters[clusterName].Server != "https://"+s.endpoint().String()+":6443" {
		t.Errorf("the kubeconfig leads to %+v", config.Clusters)
	}

	// The cluster has yet to miss it.
	worker.unplug()
	s.wantRows("status", "demo false 1/2", worker.Address.String()+" off NotReady", "its BMC says that it is switched off")

	controlPlane.unplug()
	s.wantRows("status", "demo unknown ?/2 "+about+" could not ask the cluster")
	if got := s.rows("status"); strings.Contains(got, "is Ready") {
		t.Errorf("all is off, and yet:\n%s", got)
	}
	var clusters []struct{ Ready *bool }
	if s.must(json.Unmarshal([]byte(s.rows("get", "clusters", "-o", "json")), &clusters)); len(clusters) != 1 || clusters[0].Ready != nil {
		t.Errorf("got %+v, want one cluster of which it is not known", clusters)
	}
}
