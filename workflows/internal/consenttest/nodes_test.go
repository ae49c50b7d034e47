package consenttest

import (
	"os"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestAnOldCopyOfTheStateLeavesANewerWorkerAlone(t *testing.T) {
	s := newSite(t, 2)
	s.createCluster(0)
	restore := s.copyState()
	s.writeCluster(1)
	s.writeRows(s.machines...)
	s.upgrade().Exit(0)
	s.wantLosses("installed box1-a")

	restore()
	s.wantRefusal(s.upgrade(), "box1")
	s.wantRefusal(s.upgrade("--yes"), "box1")
	s.wantRefusal(s.upgrade("--reimage=box1"), "box1")
	s.wantNodes(s.machines...)

	// A node that is off is still the cluster's.
	s.machines[1].unplug()
	s.wantRefusal(s.upgrade("--yes", "--reimage"), "box1")
}

// A worker joins with a taint that only Cluster API takes off, and Cluster API stops with the command.
func TestACommandEndsOnlyOnceANewWorkerTakesPods(t *testing.T) {
	s := newSite(t, 2)
	s.createCluster(0)
	c := s.machines[0].cluster()
	c.nodesAreBusy.Store(true)
	s.writeCluster(1)
	s.writeRows(s.machines...)

	// The command's own output leaves out a reason that follows another too closely.
	waits := func() int {
		return strings.Count(s.rows("logs", s.machines[1].name), "waiting for Cluster API to let pods onto the node")
	}
	first := s.upgrade().Await("the worker's Node", func() bool { return s.machines[1].isNodeOf(c) })
	first.Await("a wait for the taint to go", func() bool { return waits() > 0 })
	first.Signal(os.Interrupt)
	first.Exit(1)
	s.wantRows("status", "it takes no pods")

	// To the second command, the worker is one that joined long ago.
	before := waits()
	second := s.upgrade().Await("another such wait", func() bool { return waits() > before })
	time.Sleep(3 * time.Second)
	c.nodesAreBusy.Store(false)
	second.Exit(0)

	var worker corev1.Node
	s.must(c.objects.Get(s.Context(), client.ObjectKey{Name: s.machines[1].name}, &worker))
	if len(worker.Spec.Taints) > 0 {
		t.Errorf("the command has ended, and the worker has the taints %v", worker.Spec.Taints)
	}
	s.wantLosses("installed box1-a")
}

func TestAMachineThatIsUpKeepsItsPower(t *testing.T) {
	s := newSite(t, 1)
	m := s.machines[0]
	m.holdStranger()
	m.switchOn(false)

	creation := s.create("--yes")
	creation.Wait()
	s.wantUntouched()
	s.wantRefusal(creation, m.name)
	s.wantRefusal(s.wipe(m, "--yes"), m.name)
	s.wantUntouched()

	s.wipe(m, "--yes", "--reimage").Exit(0)
	s.wantErased("wiped box0-a")
}

// addVolume gives a claim a volume that only the machine can reach.
func (s *site) addVolume(m *machine, claim string, source corev1.PersistentVolumeSource) {
	here := corev1.NodeSelectorRequirement{
		Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{m.name},
	}
	claimNamespace, claimName, _ := strings.Cut(claim, "/")
	s.must(s.machines[0].cluster().objects.Create(s.Context(), &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "volume-"},
		Spec: corev1.PersistentVolumeSpec{
			PersistentVolumeSource: source,
			ClaimRef:               &corev1.ObjectReference{Namespace: claimNamespace, Name: claimName},
			NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{
				NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{here}}},
			}},
		},
	}))
}

func TestUpgradeAsksBeforeANodeIsLost(t *testing.T) {
	s := newSite(t, 3)
	s.createCluster(2)
	s.addVolume(s.machines[1], "shop/photos", corev1.PersistentVolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/a"}})
	s.addVolume(s.machines[2], "shop/orders", corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: "/b"}})

	s.writeClusterWith(2, "another")
	s.wantRefusal(s.upgrade(), "box1", "shop/photos", "box2", "shop/orders", "--yes")

	s.writeCluster(1)
	refused := s.wantRefusal(s.upgrade(), "box2", "shop/orders", "--yes")
	s.wantUnnamed(refused, "shop/photos")
	s.upgrade("-y").Exit(0)
	s.wantLosses("shut down box2")

	// That yes was for leaving, and not for being erased.
	s.writeCluster(2)
	s.wantRefusal(s.upgrade(), "box2", "--yes")
	s.upgrade("--yes").Exit(0)
	s.wantLosses("installed box2-a")
	s.wantNodes(s.machines...)
}

func TestAnApprovalOnTheClusterIsUsedUpByOneInstall(t *testing.T) {
	s := newSite(t, 2)
	server, store := s.serve(), s.store()
	s.createCluster(1)
	namesTheMachine := func(ready metav1.Condition) bool { return strings.Contains(ready.Message, "box1") }

	store.deleteWorker(server)
	store.awaitWorker(server, "a wait for approval", namesTheMachine)
	s.wantErased()

	store.approve("box1")
	server.Await("the new node", func() bool { return s.ledger.hasErased() && s.machines[1].isNodeOf(s.machines[0].cluster()) })
	s.wantLosses("installed box1-a")

	store.deleteWorker(server)
	store.awaitWorker(server, "a wait for another approval", namesTheMachine)
	s.wantErased()
}
