package consenttest

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const exportedKinds = "secrets,hardware,templates,workflows,machines.bmc.tinkerbell.org,jobs.bmc.tinkerbell.org,tasks," +
	"tinkerbellclusters,tinkerbellmachinetemplates,tinkerbellmachines,kubeadmconfigtemplates,kubeadmconfigs," +
	"machines.cluster.x-k8s.io,machinesets,machinedeployments,kubeadmcontrolplanes,clusters"

// runKubectl returns what kubectl prints. Its warnings are left out.
func (s *site) runKubectl(input, args string) string {
	s.Helper()
	access := []string{
		"-n", namespace, "--kubeconfig", filepath.Join(s.dir, stateDir, "kubeconfig"), "--cache-dir", filepath.Join(s.root, "kubectl"),
	}
	cmd := s.admin.Command("kubectl", append(access, strings.Fields(args)...)...)
	var output, complaints strings.Builder
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(input), &output, &complaints
	if err := cmd.Run(); err != nil {
		s.Fatalf("kubectl %s: %v\n%s", args, err, &complaints)
	}
	return output.String()
}

func TestAWholeClusterIsRestoredInAnyOrder(t *testing.T) {
	s := newSite(t, 3)
	s.createCluster(1)
	s.writeRows(s.machines...)
	server := s.serve("-z", "hardware.csv")
	server.Await("the spare machine", func() bool { return strings.Count(s.runKubectl("", "get hardware -o name"), "\n") == 3 })
	var export unstructured.UnstructuredList
	s.must(export.UnmarshalJSON([]byte(s.runKubectl("", "get -o json "+exportedKinds))))
	names := s.runKubectl("", "get -o name "+exportedKinds)

	for _, command := range []string{"create", "apply"} {
		stop(server)
		s.must(os.RemoveAll(filepath.Join(s.dir, stateDir)))
		server = s.serve()
		// The dependents come before their owners the first time, and after them the second.
		manifests, err := json.Marshal(&export)
		s.must(err)
		slices.Reverse(export.Items)
		s.runKubectl(string(manifests), command+" --validate=false -f -")
		server.Await("the end of every order", func() bool {
			orders := s.runKubectl("", "get workflows,jobs.bmc.tinkerbell.org,tasks -o jsonpath={range.items[*]}<{.status.state}{.status.completionTime}>{end}")
			return !strings.Contains(orders, "<>")
		})
		s.wantLosses()

		s.runKubectl("", "patch clusters "+clusterName+` --type merge -p {"spec":{"paused":false}}`)
		server.Await("both nodes", func() bool {
			return s.runKubectl("", "get machines.cluster.x-k8s.io -o jsonpath={.items[*].status.phase}") == "Running Running"
		})
		if got := s.runKubectl("", "get -o name "+exportedKinds); got != names {
			t.Fatalf("after kubectl %s the store has\n%s\nwant\n%s", command, got, names)
		}
		s.wantLosses()
		s.wantNodes(s.machines[:2]...)
	}
}

func TestApplyingANodesHardwareAgainLeavesItToItsDisk(t *testing.T) {
	s := newSite(t, 1)
	s.createCluster(0)
	server, node := s.serve(), s.machines[0]
	manifest := `{"apiVersion": "tinkerbell.org/v1alpha1", "kind": "Hardware", "metadata": {"name": "` + node.name + `"}, "spec": ` +
		strings.Replace(s.runKubectl("", "get hardware "+node.name+" -o jsonpath={.spec}"), `"allowPXE":false`, `"allowPXE":true`, 1) + "}"
	for _, command := range []string{"apply", "replace"} {
		s.runKubectl(manifest, command+" --validate=false -f -")
		server.Await("the claim", func() bool { return strings.Contains(s.runKubectl("", "get hardware -o yaml"), "/provisioned") })
		// A new server has read the Hardware before it answers.
		stop(server)
		server = s.serve()
		if _, err := node.Netboot(t.Context(), s.adminAddress().String()); err == nil {
			t.Fatalf("after kubectl %s the node is given HookOS", command)
		}
	}
}
