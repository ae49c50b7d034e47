package workflows

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"go.uber.org/zap"
	"sigs.k8s.io/controller-runtime/pkg/client"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/installer/installtemplate"
	"github.com/ingot/ingot/workflows/internal/protocol"
)

func testRenderFaultInStatus(m *machine) {
	m.order(m.name, `{{ fail (repeat 200000 "x") }}`)
	status := m.await(tinkv1.WorkflowStateFailed)
	message := status.Condition(tinkv1.TemplateRenderedSuccess).Message
	if status.TemplateRendering != "failed" || !strings.Contains(message, "line 1 of the template") || m.allowsPXE() {
		m.Errorf("got rendering %q, message %.200q, allowPXE %t", status.TemplateRendering, message, m.allowsPXE())
	}
}

func testLateTemplate(m *machine) {
	m.createWorkflow(m.name)
	m.eventually("NotFound", func() bool {
		condition := m.status().Condition(tinkv1.TemplateRenderedSuccess)
		return condition != nil && condition.Reason == "NotFound"
	})
	m.expectStory("power warning the Workflow " + m.name + " waits: the Template " + m.name + " is not found")
	m.create(&tinkv1.Template{ObjectMeta: meta(m.name), Spec: tinkv1.TemplateSpec{Data: new(oneTask("reboot"))}})
	m.await(tinkv1.WorkflowStatePending)
}

func testIdleAgent(m *machine) {
	m.eventually("the Hardware in the cache", func() bool {
		return m.engine.client.Get(m.ctx, client.ObjectKey{Namespace: "default", Name: m.name}, &tinkv1.Hardware{}) == nil
	})
	agent, nonce := m.newClient(), m.engine.IssueNonce(m.mac)
	for i, shown := range []string{"forged", nonce, nonce} {
		m.ok(errOf(agent.Enroll(m.ctx, m.mac, shown)))
		want := []string{"agent idle HookOS is up, and waits for a Workflow"}[:min(i, 1)]
		if got := m.wholeStory(); !slices.Equal(got, want) {
			m.Fatalf("after call %d got %q, want %q", i, got, want)
		}
	}
	m.order(m.name, oneTask("image2disk, environment: {DEST_DISK: /dev/sdb}"))
	m.ok(m.enroll(agent, nonce))
	// No phase controller runs here, as if it were slow.
	start, _ := m.starts.Load("default/" + m.name)
	if got := fmt.Sprint(start); !strings.HasSuffix(got, "its disk /dev/sdb will be erased") {
		m.Errorf("the agent has its Workflow after the announcement %q", got)
	}
}

func testInstall(m *machine) {
	template := installtemplate.Default(installtemplate.Options{ImageURL: "node.raw", ExtraAddress: netip.MustParseAddr("192.0.2.200")})
	m.order(m.name, strings.Replace(template, "index .Hardware.Disks 0", "`auto`", 1))
	agent, nonce := m.newClient(), m.engine.IssueNonce(m.mac)
	m.ok(m.enroll(agent, nonce))
	m.refused("a seed before any action", errOf(agent.Seed(m.ctx)), "no nocloud-seed action")
	m.refused("a result before any action", agent.Result(m.ctx, protocol.Result{ActionID: "1.1"}), "not running")
	ids := []string{"1.1", "1.2", "1.3", "1.4"}
	for i, id := range ids {
		for _, later := range ids[i+1:] {
			m.refused("a result before its action", agent.Result(m.ctx, protocol.Result{ActionID: later}), "not running")
		}
		m.begin(agent, id)
		m.ok(m.enroll(agent, nonce))
		m.begin(agent, id)
		if image, err := agent.Image(m.ctx, protocol.ImageRequest{}); (err == nil && image.URL == "served/node.raw") != (id == "1.1") {
			m.Errorf("in action %s got the image %+v, %v", id, image, err)
		}
		seed, err := agent.Seed(m.ctx)
		whole := string(seed.UserData) == "keys of "+m.name && strings.Contains(string(seed.NetworkConfig), "192.0.2.200/32")
		if (err == nil) != (id == "1.2") || whole != (id == "1.2") {
			m.Errorf("in action %s got the seed %q, %v", id, seed, err)
		}
		if !m.allowsPXE() {
			m.Errorf("netboot is off during action %s", id)
		}
		for range 2 {
			m.ok(agent.Result(m.ctx, protocol.Result{ActionID: id}))
		}
		m.refused("a changed result", agent.Result(m.ctx, protocol.Result{ActionID: id, Failed: true}), "not running")
	}
	if state := m.status().State; state != tinkv1.WorkflowStateSuccess || m.allowsPXE() {
		m.Errorf("after the last result: state %s, allowPXE %t", state, m.allowsPXE())
	}
	m.refused("a seed after the end", errOf(agent.Seed(m.ctx)), "no nocloud-seed action")
	want := []string{
		"agent reached HookOS is up", "action reached write the image", "action reached write the first-boot settings",
		"action reached write the partition table", "action reached reboot", "reboot reached restarting into the installed OS",
	}
	if got := m.story(); !slices.Equal(got, want) {
		m.Errorf("got the events %q, want %q", got, want)
	}
}

func testNewBoot(m *machine) {
	m.order(m.name, oneTask("image2disk", "nocloud-seed"))
	first := m.boot()
	m.finish(first, "1.1")
	m.begin(first, "1.2")
	second := m.boot()
	m.rejected("the last boot's token", errOf(first.Seed(m.ctx)))
	m.begin(second, "1.1")
}

// restarted returns an Engine that has only what outlives a process.
func (m *machine) restarted(images ImageSource) *Engine {
	options := Options{Key: m.engine.identity.keyPEM, Images: images, Events: m.site, Log: zap.NewNop()}
	engine, err := joinParts(m.engine.client, m.engine.live, options)
	m.ok(err)
	return engine
}

// bootAndMove enrols with the site's Engine, and returns a client of engine with the same credential.
func (m *machine) bootAndMove(engine *Engine) (before, after *protocol.Client) {
	credential := protocol.Credential{Server: m.address, Fingerprint: m.engine.Fingerprint(), Token: "token of " + m.name}
	before = credential.Client()
	m.ok(m.enroll(before, m.engine.IssueNonce(m.mac)))
	credential = before.Delegate(credential.Token)
	credential.Server = serve(m.T, engine)
	return before, credential.Client()
}

func testEngineRestart(m *machine) {
	m.order(m.name, oneTask("image2disk", "reboot"))
	before, after := m.bootAndMove(m.restarted(nil))
	m.finish(before, "1.1")
	m.begin(after, "1.2")
}

// hastyOwner deletes a Workflow the moment that its success is stored, as a wipe does.
type hastyOwner struct{ client.Client }

func (o hastyOwner) Status() client.SubResourceWriter {
	return hastyWriter{o.Client.Status(), o.Client}
}

type hastyWriter struct {
	client.SubResourceWriter
	store client.Client
}

func (w hastyWriter) Update(ctx context.Context, object client.Object, options ...client.SubResourceUpdateOption) error {
	err := w.SubResourceWriter.Update(ctx, object, options...)
	if workflow, is := object.(*tinkv1.Workflow); is && err == nil && workflow.Status.State == tinkv1.WorkflowStateSuccess {
		return w.store.Delete(ctx, workflow.DeepCopy())
	}
	return err
}

func testDeletionAtSuccess(m *machine) {
	m.order(m.name, oneTask("poweroff"))
	engine := m.restarted(nil)
	engine.client = hastyOwner{engine.client}
	_, agent := m.bootAndMove(engine)
	m.begin(agent, "1.1")
	m.ok(agent.Result(m.ctx, protocol.Result{ActionID: "1.1"}))
}

func testImageErrors(m *machine) {
	m.order(m.name, oneTask("image2disk, environment: {IMG_URL: node.raw}"))
	answers := make(chan error, 2)
	answers <- context.Canceled
	answers <- errors.New("node.raw is an ISO")
	_, agent := m.bootAndMove(m.restarted(func(context.Context, string) (string, string, error) { return "", "", <-answers }))
	m.begin(agent, "1.1")
	m.refused("the image", errOf(agent.Image(m.ctx, protocol.ImageRequest{})), "node.raw is an ISO")
}

func testTimeouts(m *machine) {
	m.order(m.name, "global_timeout: 1\n"+oneTask("image2disk", "reboot"))
	agent := m.boot()
	m.begin(agent, "1.1")
	if got := m.await(tinkv1.WorkflowStateTimeout).Tasks[0].Actions[0].Message; !strings.Contains(got, "global_timeout of 1 s") {
		m.Errorf("got the message %q", got)
	}
	m.refused("a late success", agent.Result(m.ctx, protocol.Result{ActionID: "1.1"}), "not running")
	if step, err := agent.Next(m.ctx); err != nil || !step.Ended {
		m.Errorf("got %+v, %v, want the end", step, err)
	}
}

func testOversize(m *machine) {
	m.order(m.name, oneTask("reboot"))
	agent := m.boot()
	m.ok(agent.Output(m.ctx, strings.Repeat("\x01", protocol.MaxOutput)))
	m.refused("long output", agent.Output(m.ctx, strings.Repeat("x", protocol.MaxRequest)), "too large")
	m.refused("a long nonce", errOf(m.newClient().Enroll(m.ctx, m.mac, strings.Repeat("x", protocol.MaxRequest))), "too large")
	m.begin(agent, "1.1")
	m.ok(agent.Result(m.ctx, protocol.Result{ActionID: "1.1", Failed: true, Message: strings.Repeat("€", protocol.MaxRequest)}))
	if got, want := m.status().Tasks[0].Actions[0].Message, strings.Repeat("€", protocol.MaxMessage/len("€")); got != want {
		m.Errorf("stored %d bytes of a long message, want %d", len(got), len(want))
	}
}
