package workflows

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/workflows/internal/protocol"
)

func TestTheKeyFileOutlivesACrashAndACopy(t *testing.T) {
	file := filepath.Join(t.TempDir(), "agents.key")
	must(t, os.WriteFile(file, nil, 0o644))
	first, err := loadIdentity(Options{KeyFile: file})
	must(t, err)
	must(t, os.Chmod(file, 0o644))
	second, err := loadIdentity(Options{KeyFile: file})
	must(t, err)
	if info, err := os.Stat(file); err != nil || info.Mode() != 0o600 || first.fingerprint != second.fingerprint {
		t.Errorf("got %v, %v, and the fingerprints %x and %x", info, err, first.fingerprint, second.fingerprint)
	}
}

func testNonce(m *machine) {
	m.order(m.name, oneTask("reboot"))
	m.rejected("no nonce", m.enroll(m.newClient(), ""))
	voided, nonce := m.engine.IssueNonce(m.mac), m.engine.IssueNonce(m.mac)
	m.rejected("a voided nonce", m.enroll(m.newClient(), voided))
	m.rejected("another machine's nonce", m.enroll(m.newClient(), m.engine.IssueNonce(m.newMachine(m.T).mac)))
	agent := m.newClient()
	m.ok(m.enroll(agent, nonce))
	m.rejected("a spent nonce", m.enroll(m.newClient(), nonce))
	m.begin(agent, "1.1")
}

func testTokenScope(m *machine) {
	other := m.newMachine(m.T)
	other.order(other.name, oneTask("nocloud-seed"))
	other.begin(other.boot(), "1.1")
	m.order(m.name, oneTask("nocloud-seed"))
	credential := protocol.Credential{Server: m.address, Fingerprint: m.engine.Fingerprint(), Token: "token of " + m.name}
	agent, nonce := credential.Client(), m.engine.IssueNonce(m.mac)
	m.ok(m.enroll(agent, nonce))
	m.rejected("an empty token", errOf(agent.Delegate("").Client().Next(m.ctx)))
	m.finish(agent, "1.1")
	m.order(m.name+"-second", oneTask("nocloud-seed"))
	m.rejected("the nonce for a second workflow", m.enroll(agent, nonce))
	for _, workflow := range []string{"default/" + other.name, "default/" + m.name + "-second", "default/none", "/", ""} {
		credential.Workflow = workflow
		m.rejected("the token for "+workflow, errOf(credential.Client().Seed(m.ctx)))
	}
}

func testTokenDies(m *machine) {
	m.order(m.name, oneTask("nocloud-seed"))
	agent := m.boot()
	m.finish(agent, "1.1")
	story := len(m.story())
	m.rejected("output", agent.Output(m.ctx, "late"))
	m.refused("progress", agent.Progress(m.ctx, protocol.Progress{Message: "late"}), "is running")
	m.refused("the seed", errOf(agent.Seed(m.ctx)), "is running")
	m.refused("user data", errOf(agent.Contents(m.ctx, protocol.ContentsRequest{})), "is running")
	m.refused("an image", errOf(agent.Image(m.ctx, protocol.ImageRequest{})), "is running")
	m.refused("an archive", errOf(agent.Archive(m.ctx)), "is running")
	m.refused("a container", errOf(agent.Container(m.ctx, protocol.ContainerRequest{})), "is running")
	if step, err := agent.Next(m.ctx); err != nil || step != (protocol.Step{Ended: true}) || len(m.story()) != story {
		m.Errorf("got %+v, %v, and the events %q", step, err, m.story())
	}
	m.ok(m.store.Delete(m.ctx, m.stored()))
	m.createWorkflow(m.name)
	m.await(tinkv1.WorkflowStatePending)
	m.rejected("a new Workflow of the same name", errOf(agent.Next(m.ctx)))
}

func testTwoMachines(m *machine) {
	other := m.newMachine(m.T)
	m.order(m.name, fmt.Sprintf(`tasks:
- {worker: '%[1]s', actions: [{name: a, image: nocloud-seed}]}
- {worker: '%[2]s', actions: [{name: b, image: nocloud-seed}]}
- {worker: '%[1]s', actions: [{name: c, image: nocloud-seed}]}`, m.mac, other.mac))
	owner := m.boot()
	m.finish(owner, "1.1")
	guest := other.boot()
	m.begin(guest, "2.1")
	if seed, err := guest.Seed(m.ctx); err != nil || string(seed.UserData) != "keys of "+other.name {
		m.Errorf("the second machine got the user data %q, %v, want its own", seed.UserData, err)
	}
	m.refused("another's result", owner.Result(m.ctx, protocol.Result{ActionID: "2.1"}), "not running")
	if step, err := owner.Next(m.ctx); err != nil || step != (protocol.Step{}) {
		m.Errorf("during another's turn got %+v, %v", step, err)
	}
	m.finish(guest, "2.1")
	m.begin(owner, "3.1")
	m.refused("the seed during another's action", errOf(guest.Seed(m.ctx)), "no nocloud-seed action")
	m.ok(errOf(owner.Seed(m.ctx)))
}

// reporter begins a seed action, and returns a client with the seed's token.
func (m *machine) reporter(agent *protocol.Client) *protocol.Client {
	m.begin(agent, "1.1")
	seed, err := agent.Seed(m.ctx)
	m.ok(err)
	return agent.Delegate(seed.FirstBootToken).Client()
}

func testFirstBootToken(m *machine) {
	m.order(m.name, oneTask("nocloud-seed"))
	agent := m.boot()
	reporter := m.reporter(agent)
	m.rejected("a seed for the reporter", errOf(reporter.Seed(m.ctx)))
	m.rejected("a first boot from the agent", agent.FirstBoot(m.ctx, protocol.FirstBoot{}))
	m.finish(agent, "1.1")
	for _, outcome := range []protocol.Outcome{"", "", protocol.Succeeded, protocol.Succeeded} {
		m.ok(reporter.FirstBoot(m.ctx, protocol.FirstBoot{Outcome: outcome, Message: "done"}))
	}
	m.rejected("a second outcome", reporter.FirstBoot(m.ctx, protocol.FirstBoot{Outcome: protocol.Failed}))
	m.rejected("output after the outcome", reporter.FirstBoot(m.ctx, protocol.FirstBoot{Output: "more"}))
	if got := m.status().Condition(tinkv1.FirstBootSucceeded); got.Status != "True" {
		m.Errorf("got %+v", got)
	}
	if got, want := strings.Join(m.story()[2:], "; "), "os reached the installed OS is up; kubeadm reached done"; got != want {
		m.Errorf("got %q, want %q", got, want)
	}
}

func testSecretsHidden(m *machine) {
	const text = "join --token abcdef.0123456789abcdef"
	m.order(m.name, oneTask("nocloud-seed"))
	agent := m.boot()
	reporter := m.reporter(agent)
	m.ok(agent.Output(m.ctx, text))
	m.ok(agent.Progress(m.ctx, protocol.Progress{Message: text}))
	m.ok(agent.Result(m.ctx, protocol.Result{ActionID: "1.1", Failed: true, Message: text}))
	m.ok(reporter.FirstBoot(m.ctx, protocol.FirstBoot{Output: text, Outcome: protocol.Failed, Message: text}))
	stored, err := json.Marshal(m.status())
	m.ok(err)
	for kept, times := range map[string]int{strings.Join(m.story(), "\n"): 5, string(stored): 2} {
		if strings.Contains(kept, "0123456789abcdef") || strings.Count(kept, "join --token (hidden)") != times {
			m.Errorf("want the token hidden %d times in %s", times, kept)
		}
	}
}
