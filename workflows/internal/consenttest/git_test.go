package consenttest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	anywherev1 "github.com/ingot/ingot/api/anywhere/v1alpha1"
	"github.com/ingot/ingot/internal/machine/timeline"
	"github.com/ingot/ingot/workflows/internal/sitetest"
)

const storedCluster = "clusters.anywhere.eks.amazonaws.com/" + clusterName

// manifests returns the cluster file as a repository would hold it, with pairs of old and new text changed.
func (s *site) manifests(changes ...string) string {
	text, err := os.ReadFile(filepath.Join(s.dir, "cluster.yaml"))
	s.must(err)
	changes = append(changes, "osImageURL: ", "osImageURL: "+s.dir+"/")
	return strings.NewReplacer(changes...).Replace(string(text))
}

func (s *site) push(manifests string) {
	s.Helper()
	s.runKubectl(manifests, "apply -f -")
}

// awaitStatus waits until the Cluster's condition Ready, as STATUS,REASON,MESSAGE, has all these texts.
func (s *site) awaitStatus(server *sitetest.Run, texts ...string) {
	s.Helper()
	store, last := s.store(), ""
	defer func() {
		if s.Failed() {
			s.Logf("the Cluster's condition Ready: %s", last)
		}
	}()
	server.Await(strings.Join(texts, " and "), func() bool {
		var object anywherev1.Cluster
		s.must(store.Get(s.Context(), client.ObjectKey{Namespace: namespace, Name: clusterName}, &object))
		ready := ptr.Deref(meta.FindStatusCondition(object.Status.Conditions, anywherev1.Ready), metav1.Condition{})
		last = fmt.Sprintf("%s,%s,%s", ready.Status, ready.Reason, ready.Message)
		for _, text := range texts {
			if !strings.Contains(last, text) {
				return false
			}
		}
		return true
	})
}

func (s *site) awaitLabel(server *sitetest.Run, m *machine, value string) {
	s.Helper()
	server.Await("the label "+value, func() bool {
		var node corev1.Node
		err := s.machines[0].cluster().objects.Get(s.Context(), client.ObjectKey{Name: m.name}, &node)
		return err == nil && node.Labels["example.com/shop"] == value
	})
}

func TestApplyingTheFileAloneMakesAndKeepsACluster(t *testing.T) {
	s := newSite(t, 2)
	s.writeCluster(1)
	s.write("greeting.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: greeting}, data: {text: hello}}")
	server := s.serve("-z", "hardware.csv")
	withLabel := func(value string) string {
		return s.manifests("  - name: pool\n", "  - name: pool\n    labels: {example.com/shop: "+value+"}\n",
			"  datacenterRef", "  addOns: {install: [{manifest: "+s.dir+"/greeting.yaml, namespace: shop}]}\n  datacenterRef")
	}

	s.push(s.manifests("172.20.0.0/16", "172.20.0.0/99"))
	s.awaitStatus(server, "False,Failed", "cidrBlocks", "172.20.0.0/99")
	s.wantUntouched()

	s.push(withLabel("east"))
	s.awaitStatus(server, "True,")
	s.wantLosses("installed box0-a", "installed box1-a")
	s.wantNodes(s.machines...)
	s.awaitLabel(server, s.machines[1], "east")
	greeting := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "greeting"}}
	s.must(s.machines[0].cluster().objects.Get(s.Context(), client.ObjectKeyFromObject(greeting), greeting))
	const summary = "get hardware,clusters.anywhere.eks.amazonaws.com -o jsonpath={.items[*].status.phase},{.items[*].status.kubernetesVersion}"
	server.Await("both phases and the version", func() bool { return s.runKubectl("", summary) == "Node Node,"+kubernetesVersion })
	s.runKubectl("", "get secret "+clusterName+"-kubeconfig")

	s.push(withLabel("west"))
	s.awaitLabel(server, s.machines[1], "west")
	s.wantUntouched()
}

func TestWhatComesFromGitErasesNoNodeUntilItIsApproved(t *testing.T) {
	s := newSite(t, 2)
	s.writeCluster(1)
	server := s.serve("-z", "hardware.csv")
	s.push(s.manifests())
	s.awaitStatus(server, "True,")
	s.wantLosses("installed box0-a", "installed box1-a")
	s.addVolume(s.machines[1], "shop/orders", corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: "/b"}})
	approved := func(names string) string {
		return s.manifests("{name: "+clusterName+"}", "{name: "+clusterName+", annotations: {ingot/approve-erase: '"+names+"'}}")
	}

	s.writeImage("second.img", "second")
	s.edit("cluster.yaml", "worker.img", "second.img")
	s.push(s.manifests())
	s.awaitStatus(server, "AwaitingApproval", "box1", "shop/orders")
	s.wantUntouched()
	s.push(approved("box1"))
	server.Await("the new install", s.ledger.hasErased)
	s.awaitStatus(server, "True,")
	s.wantErased("installed box1-a")

	// The approval stays in the repository, and was for the last change.
	s.writeImage("third.img", "third")
	s.edit("cluster.yaml", "second.img", "third.img")
	s.push(approved("box1"))
	s.awaitStatus(server, "AwaitingApproval", "box1", "was there before this plan")
	s.wantUntouched()

	s.runKubectl("", "delete "+storedCluster)
	s.wantErased()
	s.push(strings.Replace(approved("box0,box1"), "annotations: {", "annotations: {anywhere.eks.amazonaws.com/paused: 'true', ", 1))
	s.awaitStatus(server, "Paused")
	s.push(approved("box0,box1"))
	s.awaitStatus(server, "AwaitingApproval", "erase box0, which holds", "erase box1, which holds")
	stop(server)
	server = s.serve("-z", "hardware.csv")
	s.push(approved("box0,box1"))
	s.awaitStatus(server, "AwaitingApproval")
	s.wantUntouched()
}

func TestCtrlCUnderServeWithdrawsConsent(t *testing.T) {
	s := newSite(t, 2)
	worker := s.machines[1]
	worker.unmanaged = true
	s.writeRows(s.machines...)
	s.writeCluster(1)
	server := s.serve()
	creation := s.create().AwaitText("power on " + worker.name).AwaitText("the control plane is Available")
	s.wantLosses("installed box0-a")

	// A second host must not undo what the first has ordered.
	s.wantRefusal(s.delete("--yes"), "another ingot is at work on "+clusterName)
	s.wantRefusal(s.upgrade("--yes"), "another ingot is at work on "+clusterName)

	stop(creation)
	s.awaitStatus(server, "AwaitingApproval", worker.name)
	if orders := s.runKubectl("", "get workflows -o jsonpath={.items[*].spec.hardwareRef}"); strings.Contains(orders, worker.name) {
		t.Fatalf("an order for %s stands", worker.name)
	}
	worker.restartFromNetwork()
	server.Await("an idle agent", func() bool { return s.status(worker).Kind == timeline.Idle })
	s.wantLosses()

	s.create().Exit(0)
	s.wantLosses("installed box1-a")
}

func TestADryRunAppliesAsItsFileWould(t *testing.T) {
	s := newSite(t, 2)
	plain := s.create("--dry-run").Exit(0).Output()
	if strings.Contains(plain, bmcPassword) || strings.Contains(plain, "kind: Secret") {
		t.Fatalf("a password is printed unasked:\n%s", plain)
	}
	server := s.serve()
	printing := s.admin.Command(s.program, "create", "cluster", "-f", "cluster.yaml", "-z", "hardware.csv", "--dry-run", "--show-secrets")
	printing.Dir = s.dir
	manifests, err := printing.Output()
	s.must(err)
	s.push(string(manifests))
	s.awaitStatus(server, "True,")
	s.wantLosses("installed box0-a")
	s.wantNodes(s.machines[0])
}
