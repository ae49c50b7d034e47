package workflows

import (
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	bmcv1 "github.com/ingot/ingot/api/bmc/v1alpha1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/workflows/internal/protocol"
)

// startByBMC orders the actions, and returns once the BMC has switched the machine on.
func (m *machine) startByBMC(actions ...string) {
	m.changeHardware(func(spec *tinkv1.HardwareSpec) {
		spec.BMCRef = &corev1.TypedLocalObjectReference{Kind: "Machine", Name: "bmc-" + m.name}
	})
	m.create(&tinkv1.Template{ObjectMeta: meta(m.name), Spec: tinkv1.TemplateSpec{Data: new(oneTask(actions...))}})
	m.create(&tinkv1.Workflow{ObjectMeta: meta(m.name), Spec: tinkv1.WorkflowSpec{
		TemplateRef: m.name, HardwareRef: m.name, HardwareMap: map[string]string{"device_1": m.mac.String()}, BootOptions: netbootOptions,
	}})
	m.completeJob("netboot-")
}

func (m *machine) completeJob(prefix string) {
	m.endJob(m.followedJob(prefix), bmcv1.Completed, "")
	m.await(tinkv1.WorkflowStatePending)
}

// stateAfter returns the Workflow's state once engine has looked at it as it would after that much silence.
func (m *machine) stateAfter(engine *Engine, silence time.Duration) tinkv1.WorkflowState {
	m.eventually("a look at the newest Workflow", func() bool {
		workflow := m.workflow()
		m.ok(m.store.Get(m.ctx, client.ObjectKeyFromObject(workflow), workflow))
		if workflow.Status.Condition(tinkv1.Waiting) != nil {
			return false
		}
		_, err := engine.reconciler.retryNetboot(m.ctx, workflow, time.Now().Add(silence))
		if !apierrors.IsConflict(err) {
			m.ok(err)
		}
		return err == nil
	})
	return m.status().State
}

func (m *machine) expectNoRetry(when string, engine *Engine, silence time.Duration) {
	m.Helper()
	if before, after := m.status().State, m.stateAfter(engine, silence); after != before {
		m.Fatalf("%s: the Workflow went from %s to %s", when, before, after)
	}
}

func testCrashInAnAction(m *machine) {
	m.startByBMC("image2disk", "writefile", "reboot")
	crashed := m.boot()
	m.begin(crashed, "1.1")
	m.expectNoRetry("after a short silence", m.engine, crashSilence/2)
	m.expectNoRetry("after a restart of Ingot", m.restarted(nil), time.Hour)
	if got := m.stateAfter(m.engine, crashSilence); got != tinkv1.WorkflowStatePreparing {
		m.Fatalf("got the state %s, want another netboot", got)
	}
	m.expectStory("its BMC netboots it again (retry 1 of 3)")
	m.rejected("the old boot's result", crashed.Result(m.ctx, protocol.Result{ActionID: "1.1"}))
	m.completeJob("retry1-netboot-")
	agent := m.boot()
	for _, id := range []string{"1.1", "1.2", "1.3"} {
		m.finish(agent, id)
	}
	m.await(tinkv1.WorkflowStateSuccess)
	m.expectNoRetry("after the install", m.engine, time.Hour)
}

func testCrashAtEachBoot(m *machine) {
	// What the machine did before its BMC started it does not count.
	m.engine.IssueNonce(m.mac)
	m.startByBMC("image2disk", "reboot")
	for retry := 1; retry <= maxRetries; retry++ {
		m.expectNoRetry("before it has netbooted", m.engine, time.Hour)
		m.engine.IssueNonce(m.mac)
		m.stateAfter(m.engine, crashSilence)
		m.completeJob(fmt.Sprintf("retry%d-netboot-", retry))
	}
	m.engine.IssueNonce(m.mac)
	m.stateAfter(m.engine, crashSilence)
	if got := m.await(tinkv1.WorkflowStateFailed).Tasks[0].Actions[0].Message; !strings.Contains(got, "each of 4 netboots") {
		m.Errorf("got the message %q", got)
	}
	m.expectStory("agent failed the machine went silent")
	m.expectNoJob("retry4-netboot-" + m.name)
}

func testSilenceAfterAnInstall(m *machine) {
	m.startByBMC("image2disk", "writefile", "reboot")
	agent := m.boot()
	m.finish(agent, "1.1")
	m.begin(agent, "1.2")
	m.expectNoRetry("while the install is being finished", m.engine, time.Hour)
	m.ok(agent.Result(m.ctx, protocol.Result{ActionID: "1.2"}))
	m.expectNoRetry("before the reboot", m.engine, time.Hour)
}

func testSilenceInAProgram(m *machine) {
	m.startByBMC("update-firmware", "image2disk", "writefile")
	agent := m.boot()
	m.begin(agent, "1.1")
	m.expectNoRetry("while a container runs", m.engine, time.Hour)
}

func testSilenceAfterAnotherWorkflow(m *machine) {
	m.startByBMC("image2disk", "reboot")
	m.engine.netbooted.note(m.mac, "another")
	m.expectNoRetry("after a boot that went to another Workflow", m.engine, time.Hour)
}

func testSilenceWithoutABMC(m *machine) {
	m.order(m.name, oneTask("image2disk", "writefile"))
	m.begin(m.boot(), "1.1")
	m.expectNoRetry("with no bootMode", m.engine, time.Hour)
}
