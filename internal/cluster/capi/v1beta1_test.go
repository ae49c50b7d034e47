package capi_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
)

func TestTinkerbellsClusterTemplateAppliesAsItIs(t *testing.T) {
	dir := t.TempDir()
	c, ctx := startIn(t, dir), t.Context()
	// kubectl fails the test unless it prints want, and fails as well if mustFail says so.
	kubectl := func(input, line, want string, mustFail bool) {
		t.Helper()
		args := append(strings.Fields(line), "-n", "shop", "--kubeconfig", filepath.Join(dir, "kubeconfig"), "--cache-dir", filepath.Join(dir, "cache"))
		command := exec.CommandContext(ctx, "kubectl", args...)
		command.Stdin = strings.NewReader(input)
		output, err := command.CombinedOutput()
		if (err != nil) != mustFail || !strings.Contains(string(output), want) {
			t.Fatalf("kubectl %s: got %v, want %q in:\n%s", line, err, want, output)
		}
	}
	text, err := os.ReadFile("testdata/published.yaml")
	must(t, err)
	published := strings.Replace(string(text), "CLOSED_PORT", fmt.Sprint(closedPort(t)), 1)

	t.Log("The older version gets upstream's checks and defaults too.")
	controlPlane, _, _ := strings.Cut(published, "\n---\n")
	kubectl(strings.Replace(controlPlane, "replicas: 1", "replicas: 2", 1), "apply -f -", "even number", true)
	kubectl("", "apply --dry-run=server -f testdata/capt-template.yaml", "tinkerbellmachinetemplate.infrastructure.cluster.x-k8s.io/demo created", false)
	kubectl(published, "apply -f -", "cluster.cluster.x-k8s.io/shop created", false)
	kubectl("", "get kubeadmcontrolplanes.v1beta1.controlplane.cluster.x-k8s.io -o jsonpath={.items[0].spec.version}", "v1.34.1", false)

	t.Log("With no template of its own, a machine gets the default one.")
	hardware := &tinkv1.Hardware{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "one"}}
	hardware.Spec.Interfaces = []tinkv1.Interface{{DHCP: &tinkv1.DHCP{MAC: "02:00:00:00:00:01", IP: &tinkv1.IP{Address: "127.0.0.1"}}}}
	must(t, c.Create(ctx, hardware))
	awaitCount(t, c, &tinkv1.WorkflowList{}, 1)
	kubectl("", "get templates -o jsonpath={.items[0].spec.data}", "oci://ghcr.io/tinkerbell/cluster-api-provider-tinkerbell/ubuntu-2004:v1.34.1.gz", false)
	must(t, c.Get(ctx, client.ObjectKeyFromObject(hardware), hardware))
	if !strings.Contains(*hardware.Spec.UserData, "tinkerbell://shop/one") {
		t.Error("the user data lacks the provider's id")
	}

	t.Log("It can be applied again, as a GitOps tool does, and scaled.")
	kubectl(published, "apply -f -", "", false)
	kubectl(published, "apply --server-side --force-conflicts -f -", "", false)
	kubectl("", "scale kubeadmcontrolplanes.v1beta1.controlplane.cluster.x-k8s.io shop-control-plane --replicas 2", "even number", true)

	t.Log("A copy from another store arrives paused.")
	const copied = `apiVersion: cluster.x-k8s.io/v1beta1
kind: Cluster
metadata: {name: copy}
spec:
  infrastructureRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: TinkerbellCluster, name: copy}
status: {phase: Provisioned}`
	kubectl(copied, "create -f - -o jsonpath=paused:{.spec.paused}", "paused:true", false)
}
