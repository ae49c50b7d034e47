package workflows

import (
	"context"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/base/nic"
	"github.com/ingot/ingot/internal/installer/bootargs"
	"github.com/ingot/ingot/workflows/agent"
)

// stuckHost is a machine whose disks never settle, so no action reaches a real one.
type stuckHost struct {
	clock    time.Time
	onReboot func()
	// logged holds the agent back until the kernel's line is in its hands.
	logged chan struct{}
}

func (h *stuckHost) SetClock(now time.Time) error {
	<-h.logged
	h.clock = now
	return nil
}

func (*stuckHost) LoadExtraModules(context.Context) error { return nil }

func (*stuckHost) SettleDevices(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func (h *stuckHost) Reboot() error {
	h.onReboot()
	return nil
}

func (h *stuckHost) FollowKernelLog(_ context.Context, line func(string)) {
	line("ata1: link is slow")
	close(h.logged)
}

func (m *machine) agentConfig(host *stuckHost) agent.Config {
	host.logged = make(chan struct{})
	return agent.Config{
		Params: bootargs.Params{Server: m.address, Fingerprint: m.engine.Fingerprint(), NIC: nic.NIC{MAC: m.mac}},
		Nonce:  m.engine.IssueNonce(m.mac), Host: host, Log: zap.NewNop(),
	}
}

func (m *machine) startAgent() {
	config := m.agentConfig(&stuckHost{onReboot: func() { m.Error("the agent rebooted") }})
	background(m.T, func(ctx context.Context) error { return agent.Run(ctx, config) })
}

func testAgentReboots(m *machine) {
	m.order(m.name, oneTask("'registry.example/actions/reboot:v1'"))
	var state tinkv1.WorkflowState
	var netboots bool
	host := &stuckHost{onReboot: func() { state, netboots = m.status().State, m.allowsPXE() }}
	start := time.Now()
	m.ok(agent.Run(m.ctx, m.agentConfig(host)))
	if state != tinkv1.WorkflowStateSuccess || netboots {
		m.Errorf("at the reboot: state %q, allowPXE %t", state, netboots)
	}
	if host.clock.Before(start) || host.clock.After(time.Now()) {
		m.Errorf("the clock was set to %s in a run from %s", host.clock, start)
	}
}

func testAgentFails(m *machine) {
	m.order(m.name, oneTask("nocloud-seed", "reboot"))
	m.startAgent()
	failure := func(line string) bool {
		return strings.HasPrefix(line, "action failed step1: no image has been written")
	}
	m.eventually("the failure", func() bool { return slices.ContainsFunc(m.story(), failure) })
	story := m.story()
	before := strings.Join(story[:slices.IndexFunc(story, failure)], "\n")
	if !strings.Contains(before, "kernel: ata1: link is slow\n") || !strings.Contains(before, "info enrolled") {
		m.Errorf("want the kernel's and the agent's log before the failure, got %q", story)
	}
	if got := strings.Count(before, "step1"); got != 1 {
		m.Errorf("the action's start shows %d times in %q", got, story)
	}
	if status := m.status(); status.State != tinkv1.WorkflowStateFailed || !m.allowsPXE() {
		m.Errorf("got state %s, allowPXE %t", status.State, m.allowsPXE())
	}
}

func testAgentTimesOut(m *machine) {
	m.order(m.name, oneTask("image2disk, timeout: 1, environment: {DEST_DISK: 'serial:NO-SUCH-DISK'}", "reboot"))
	m.startAgent()
	if got := m.await(tinkv1.WorkflowStateTimeout).Tasks[0].Actions[0].Message; !strings.Contains(got, "timeout of 1s") {
		m.Errorf("got the message %q", got)
	}
}

func testAgentWrongKey(m *machine) {
	m.order(m.name, oneTask("reboot"))
	m.await(tinkv1.WorkflowStatePending)
	rebooted := false
	config := m.agentConfig(&stuckHost{onReboot: func() { rebooted = true }})
	config.Params.Fingerprint[0]++
	m.ok(agent.Run(m.ctx, config))
	if !rebooted || len(m.story()) > 0 {
		m.Errorf("rebooted: %t; events: %q", rebooted, m.story())
	}
	// The nonce never left the machine.
	m.ok(m.enroll(m.newClient(), config.Nonce))
}
