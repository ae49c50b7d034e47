package workflows

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/workflows/internal/protocol"
)

var installSteps = oneTask("image2disk", "nocloud-seed", "commit-partitions", "reboot")

// bootKnowing also returns the installs that the server says it has seen finish.
func (m *machine) bootKnowing() (*protocol.Client, []string) {
	agent, nonce := m.newClient(), m.engine.IssueNonce(m.mac)
	m.ok(m.enroll(agent, nonce))
	assignment, err := agent.Enroll(m.ctx, m.mac, nonce)
	m.ok(err)
	return agent, assignment.Installs
}

func (m *machine) nextAction(agent *protocol.Client) protocol.Action {
	step, err := agent.Next(m.ctx)
	m.ok(err)
	return *step.Action
}

func testKnownInstalls(m *machine) {
	m.order(m.name, installSteps)
	agent := m.boot()
	m.finish(agent, "1.1")
	if seed := m.nextAction(agent); seed.Finishes || seed.Environment["REIMAGE"] != "" {
		m.Errorf("got %+v, with a commit to come and no leave to erase", seed)
	}
	m.finish(agent, "1.2")
	agent, known := m.bootKnowing()
	if len(known) > 0 {
		m.Errorf("an unfinished install is known: %q", known)
	}
	m.finish(agent, "1.1")
	m.finish(agent, "1.2")
	commit := m.nextAction(agent)
	m.finish(agent, "1.3")
	m.finish(agent, "1.4")

	m.ok(m.store.Delete(m.ctx, &tinkv1.Workflow{ObjectMeta: meta(m.name)}))
	m.createWorkflow(m.name)
	agent, known = m.bootKnowing()
	m.ok(m.store.Patch(m.ctx, &tinkv1.Workflow{ObjectMeta: meta(m.name)},
		client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"annotations": {"ingot/reimage": "true"}}}`))))
	again := m.nextAction(agent)
	if !commit.Finishes || !slices.Equal(known, []string{commit.Install}) || again.Install == commit.Install || again.Environment["REIMAGE"] != "true" {
		m.Errorf("after %+v the server knows %q, and orders %+v", commit, known, again)
	}
}

func testDiskAsProof(m *machine) {
	m.order(m.name, installSteps)
	agent := m.boot()
	m.begin(agent, "1.1")
	for range 2 {
		m.ok(agent.Result(m.ctx, protocol.Result{ActionID: "1.1", AlreadyInstalled: true}))
	}
	if state := m.status().State; state != tinkv1.WorkflowStateSuccess || m.allowsPXE() {
		m.Errorf("got the state %s, and allowPXE %t", state, m.allowsPXE())
	}
}

func testBootAsProof(m *machine) {
	m.order(m.name, oneTask("nocloud-seed", "commit-partitions", "reboot"))
	agent := m.boot()
	reporter := m.reporter(agent)
	m.finish(agent, "1.1")
	m.begin(agent, "1.2")
	m.ok(reporter.FirstBoot(m.ctx, protocol.FirstBoot{}))
	if state := m.status().State; state != tinkv1.WorkflowStateSuccess {
		m.Errorf("got the state %s", state)
	}
	m.eventually("the end of netbooting", func() bool { return !m.allowsPXE() })
}
