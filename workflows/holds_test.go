package workflows

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	bmcv1 "github.com/ingot/ingot/api/bmc/v1alpha1"
	infrav1 "github.com/ingot/ingot/api/infrastructure/v1beta1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/workflows/internal/protocol"
)

// TestConsent has the Workflows that must not run. No provider runs there: each case makes its own claims.
func TestConsent(t *testing.T) {
	s := startSite(t, bmcv1.AddToScheme, infrav1.AddToScheme, clusterv1.AddToScheme)
	for name, test := range map[string]func(*machine){
		"a node is left alone until it is released": testClaimedMachine,
		"a node is found by its MAC":                testClaimedElsewhere,
		"a claim stops a Workflow that is ahead":    testLateClaim,
		"a claim stops a Workflow that has begun":   testClaimDuringRun,
		"a claim outlasts the Hardware's labels":    testReplacedHardware,
		"a cluster's own Workflows":                 testClustersWorkflows,
		"a cluster may take its machine again":      testReclaim,
		"another machine's MAC":                     testWrongHardware,
		"allowWorkflow: false":                      testWorkflowNotAllowed,
		"a finished Workflow stays finished":        testFinishedCopies,
		"a restored Workflow stays finished":        testNotedOutcome,
		"waiting costs nothing":                     testIdleWaiting,
		"one Workflow holds up no other":            testStuckWorkflow,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := s.newMachine(t)
			m.changeHardware(func(spec *tinkv1.HardwareSpec) {
				spec.BMCRef = &corev1.TypedLocalObjectReference{Kind: "Machine", Name: "bmc-" + m.name}
			})
			test(m)
		})
	}
}

// claim does what the provider does for a machine of the cluster red.
func (m *machine) claim() *infrav1.TinkerbellMachine {
	owner := &infrav1.TinkerbellMachine{ObjectMeta: meta("owner-of-" + m.name)}
	owner.Labels = map[string]string{clusterv1.ClusterNameLabel: "red"}
	m.create(owner)
	m.patch(m.hardware(), fmt.Sprintf(`{"metadata": {"labels": {%q: %q, %q: "default"}}}`,
		tinkv1.OwnerNameLabel, owner.Name, tinkv1.OwnerNamespaceLabel))
	m.patch(owner, fmt.Sprintf(`{"spec": {"hardwareName": %q, "providerID": "tinkerbell://default/%[1]s"}}`, m.name))
	return owner
}

func (m *machine) dropLabels() { m.patch(m.hardware(), `{"metadata": {"labels": null}}`) }

func (m *machine) release(owner *infrav1.TinkerbellMachine) {
	m.dropLabels()
	m.ok(m.store.Delete(m.ctx, owner))
}

// orderOwned makes a Workflow for the machine that has no BMC Job.
func (m *machine) orderOwned(name string, owner metav1.OwnerReference) *tinkv1.Workflow {
	m.create(&tinkv1.Template{ObjectMeta: meta(name), Spec: tinkv1.TemplateSpec{Data: new(oneTask("reboot"))}})
	workflow := &tinkv1.Workflow{ObjectMeta: meta(name), Spec: tinkv1.WorkflowSpec{
		TemplateRef: name, HardwareRef: m.name, HardwareMap: map[string]string{"device_1": m.mac.String()},
	}}
	workflow.OwnerReferences = []metav1.OwnerReference{owner}
	m.create(workflow)
	return workflow
}

func controllerReference(owner *infrav1.TinkerbellMachine) metav1.OwnerReference {
	return *metav1.NewControllerRef(owner, infrav1.GroupVersion.WithKind("TinkerbellMachine"))
}

// settled returns a new Workflow's status once it has a state, or waits.
func (m *machine) settled(workflow *tinkv1.Workflow) *tinkv1.WorkflowStatus {
	m.Helper()
	m.eventually("a status of "+workflow.Name, func() bool {
		m.ok(m.store.Get(m.ctx, client.ObjectKeyFromObject(workflow), workflow))
		return workflow.Status.State != "" || workflow.Status.Condition(tinkv1.Waiting) != nil
	})
	return &workflow.Status
}

func (m *machine) wantWaiting(workflow *tinkv1.Workflow, cause string) {
	m.Helper()
	status := m.settled(workflow)
	if waiting := status.Condition(tinkv1.Waiting); status.State != "" || !strings.Contains(waiting.Message, cause) {
		m.Fatalf("%s: got the state %q and %+v, want it to wait for %q", workflow.Name, status.State, waiting, cause)
	}
}

func (m *machine) workflow() *tinkv1.Workflow { return &tinkv1.Workflow{ObjectMeta: meta(m.name)} }

func (m *machine) wantNoWork() {
	m.Helper()
	assignment, err := m.newClient().Enroll(m.ctx, m.mac, m.engine.IssueNonce(m.mac))
	if err != nil || assignment.Workflow != "" {
		m.Errorf("the machine's agent got the Workflow %q, %v", assignment.Workflow, err)
	}
}

func (m *machine) wantUntouched() {
	m.Helper()
	m.wantNoWork()
	m.expectNoJob("netboot-" + m.name)
	if m.hardware().Spec.Interfaces[0].Netboot != nil && m.hardware().Spec.Interfaces[0].Netboot.AllowPXE != nil {
		m.Error("allowPXE was set")
	}
}

func testClaimedMachine(m *machine) {
	owner := m.claim()
	m.orderBoot(m.name, netbootOptions)
	m.wantWaiting(m.workflow(), "the cluster red")
	m.wantUntouched()
	m.release(owner)
	m.endJob(m.followedJob("netboot-"), bmcv1.Completed, "")
	m.finish(m.boot(), "1.1")
	if waiting := m.await(tinkv1.WorkflowStateSuccess).Condition(tinkv1.Waiting); waiting != nil {
		m.Errorf("it still has %+v", waiting)
	}
}

func testClaimedElsewhere(m *machine) {
	owner := m.claim()
	m.create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: m.name}})
	there := metav1.ObjectMeta{Namespace: m.name, Name: "elsewhere"}
	m.create(&tinkv1.Template{ObjectMeta: there, Spec: tinkv1.TemplateSpec{Data: new(`tasks:
- {name: a, worker: "02:00:00:00:ee:01", actions: [{name: a, image: cexec}]}
- {name: b, worker: "` + m.mac.String() + `", actions: [{name: a, image: cexec}]}`)}})
	workflow := &tinkv1.Workflow{ObjectMeta: there, Spec: tinkv1.WorkflowSpec{TemplateRef: there.Name}}
	m.create(workflow)
	awaitState := func(state tinkv1.WorkflowState) {
		m.eventually("the state "+string(state), func() bool { return m.settled(workflow).State == state })
	}
	awaitState("")
	m.wantWaiting(workflow, "the cluster red")
	m.release(owner)
	awaitState(tinkv1.WorkflowStatePending)
}

func testLateClaim(m *machine) {
	m.orderBoot(m.name, netbootOptions)
	job := m.followedJob("netboot-")
	pending := m.name + "-pending"
	m.order(pending, oneTask("reboot"))
	m.settled(&tinkv1.Workflow{ObjectMeta: meta(pending)})

	owner := m.claim()
	m.wantNoWork()
	m.eventually("the end of the Job", func() bool {
		return apierrors.IsNotFound(m.store.Get(m.ctx, client.ObjectKeyFromObject(job), job))
	})
	m.await("")
	m.wantWaiting(m.workflow(), "the cluster red")
	install := m.orderOwned(owner.Name, controllerReference(owner))
	m.finish(m.boot(), "1.1")
	if state := m.settled(install).State; state != tinkv1.WorkflowStateSuccess {
		m.Errorf("the agent ran another Workflow than the cluster's, which is %s", state)
	}
}

func testClaimDuringRun(m *machine) {
	m.order(m.name, oneTask("cexec", "image2disk"))
	agent := m.boot()
	m.finish(agent, "1.1")
	m.claim()
	if step, err := agent.Next(m.ctx); err != nil || step.Action != nil {
		m.Fatalf("got the action %+v, %v", step.Action, err)
	}
	if got := m.await(tinkv1.WorkflowStateFailed).Tasks[0].Actions[1].Message; !strings.Contains(got, "the cluster red") {
		m.Errorf("got the message %q", got)
	}
}

func testReplacedHardware(m *machine) {
	m.claim()
	m.eventually("the claim in the cache", func() bool {
		var cached infrav1.TinkerbellMachine
		err := m.engine.client.Get(m.ctx, client.ObjectKey{Namespace: "default", Name: "owner-of-" + m.name}, &cached)
		return err == nil && cached.Spec.HardwareName != ""
	})
	m.dropLabels()
	m.orderBoot(m.name, netbootOptions)
	m.wantWaiting(m.workflow(), "the cluster red")
	m.wantUntouched()
}

func testClustersWorkflows(m *machine) {
	stranger := &infrav1.TinkerbellMachine{ObjectMeta: meta("stranger-to-" + m.name)}
	m.create(stranger)
	strangers := m.orderOwned(stranger.Name, controllerReference(stranger))
	m.wantWaiting(strangers, "has not claimed")
	m.ok(m.store.Delete(m.ctx, strangers))

	owner := m.claim()
	m.wantWaiting(m.orderOwned(stranger.Name+"-again", controllerReference(stranger)), "the cluster red")
	copied := controllerReference(owner)
	copied.UID = "from-another-store"
	if state := m.settled(m.orderOwned(owner.Name+"-copy", copied)).State; state != tinkv1.WorkflowStateFailed {
		m.Errorf("another store's install is %q", state)
	}
	plain := controllerReference(owner)
	plain.Controller = nil
	m.wantWaiting(m.orderOwned(owner.Name+"-other", plain), "the cluster red")
	m.patch(m.hardware(), fmt.Sprintf(`{"metadata": {"annotations": {%q: "true"}}}`, tinkv1.ProvisionedAnnotation))
	m.wantWaiting(m.orderOwned(owner.Name, controllerReference(owner)), "the cluster red")
	m.wantUntouched()
}

func testReclaim(m *machine) {
	m.create(&clusterv1.Cluster{ObjectMeta: meta("living"), Spec: clusterv1.ClusterSpec{Paused: new(false)}})
	hardware := m.hardware()
	hardware.Status.Installs = []tinkv1.Install{{ID: "uid/1", Cluster: "living", Finished: true}}
	m.ok(m.store.Status().Update(m.ctx, hardware))
	owner := m.claim()
	m.orderBoot(m.name, netbootOptions)
	workflow := m.workflow()
	m.wantWaiting(workflow, "the cluster red")
	m.release(owner)
	m.eventually("the release", func() bool { return !strings.Contains(fmt.Sprint(m.settled(workflow)), "the cluster red") })
	m.wantWaiting(workflow, "the cluster living has released")
	m.wantUntouched()

	waiting := workflow.Status.Condition(tinkv1.Waiting)
	waiting.Time.Time = waiting.Time.AddDate(0, 0, -1)
	m.ok(m.store.Status().Update(m.ctx, workflow))
	m.followedJob("netboot-")
}

func testWrongHardware(m *machine) {
	other := m.newMachine(m.T)
	m.eventually("the other Hardware in the cache", func() bool {
		return m.engine.client.Get(m.ctx, client.ObjectKeyFromObject(other.hardware()), &tinkv1.Hardware{}) == nil
	})
	own := m.mac
	m.mac = other.mac
	m.orderBoot(m.name, netbootOptions)
	m.mac = own
	status := m.settled(m.workflow())
	message := status.Condition(tinkv1.TemplateRenderedSuccess).Message
	if status.State != tinkv1.WorkflowStateFailed || !strings.Contains(message, m.name+" ") || !strings.Contains(message, other.name+" ") {
		m.Errorf("got the state %q and the message %q", status.State, message)
	}
	m.wantUntouched()
	other.wantUntouched()
}

func testWorkflowNotAllowed(m *machine) {
	allow := func(allowed bool) {
		m.changeHardware(func(spec *tinkv1.HardwareSpec) { spec.Interfaces[0].Netboot = &tinkv1.Netboot{AllowWorkflow: &allowed} })
	}
	allow(false)
	m.orderBoot(m.name, netbootOptions)
	m.wantWaiting(m.workflow(), "allowWorkflow: false")
	m.wantUntouched()
	allow(true)
	m.endJob(m.followedJob("netboot-"), bmcv1.Completed, "")
	agent := m.boot()
	m.begin(agent, "1.1")
	m.ok(agent.Result(m.ctx, protocol.Result{ActionID: "1.1"}))
}
