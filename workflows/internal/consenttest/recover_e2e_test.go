//go:build e2e

package consenttest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestARecoveryReplacesNoneOfThreeControlPlaneNodes(t *testing.T) {
	s := newSite(t, 3)
	for _, m := range s.machines {
		m.role = "cp"
	}
	s.writeRows(s.machines...)
	s.edit("cluster.yaml", "    count: 1\n    endpoint", "    count: 3\n    endpoint")
	s.create().Exit(0)
	s.wantLosses("installed box0-a", "installed box1-a", "installed box2-a")
	s.must(os.Rename(filepath.Join(s.dir, clusterName, clusterName+"-eks-a-cluster.kubeconfig"), filepath.Join(s.dir, "admin.kubeconfig")))
	s.must(os.RemoveAll(filepath.Join(s.dir, clusterName)))
	s.serving("recover cluster demo --from admin.kubeconfig", nil).Exit(0)
	s.wantUntouched()
	s.wantNodes(s.machines...)

	// Chance decides which Machine wins the init lock, so the cause of a replacement is checked too.
	defer stop(s.serve())
	if got := s.runKubectl("", "get kubeadmconfigs -o jsonpath={.items[*].spec.joinConfiguration.nodeRegistration.name}"); strings.Count(got, "hostname") != 3 {
		s.Fatalf("want three Machines that join, got the names %q", got)
	}
}
