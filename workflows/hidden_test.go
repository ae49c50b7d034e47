package workflows

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/base/redact"
	"github.com/ingot/ingot/internal/store/apiserver/apiservertest"
	"github.com/ingot/ingot/workflows/internal/protocol"
)

func TestWhatIsHidden(t *testing.T) {
	for variable, want := range map[string]string{
		"REGISTRY_PASSWORD=x":                     redact.Mark,
		"API-KEY=x":                               redact.Mark,
		"accessKey=x":                             redact.Mark,
		"DB_PWD=x":                                redact.Mark,
		"AUTHORIZATION=Bearer x":                  redact.Mark,
		"MONKEY=x":                                "x",
		"api_key=x":                               redact.Mark,
		"https_proxy=u:p@proxy:3128":              redact.Mark,
		"CMD_LINE=curl http://u:p@h/":             redact.Mark,
		"CONTENTS=abcdef.0123456789abcdef":        redact.Mark,
		"NOTE=it is (hidden)":                     redact.Mark,
		"IMG_URL=http://u:p@h/os.img?signature=x": "http://h/os.img (hidden)",
		"IMG_URL=oci://h:5000/os@sha256:ab":       "oci://h:5000/os@sha256:ab",
		"HTTP_PROXY=http://proxy:3128":            "http://proxy:3128",
		"KEYMAP=us":                               "us",
		"REGISTRY_PASSWORD=":                      "",
	} {
		name, value, _ := strings.Cut(variable, "=")
		status := &tinkv1.WorkflowStatus{Tasks: []tinkv1.Task{{ID: "1", Environment: map[string]string{name: value}}}}
		s := session{hidden: hide(status, status.DeepCopy())}
		order, err := s.reveal(&status.Tasks[0], &tinkv1.Action{ID: "1.1"})
		if got := status.Tasks[0].Environment[name]; got != want || err != nil || order.Environment[name] != value {
			t.Errorf("%s: the status has %q, want %q; the action gets %q, %v", variable, got, want, order.Environment[name], err)
		}
	}
}

func TestAWholeCommandInOneWordIsHiddenToo(t *testing.T) {
	command := []string{"curl http://u:p@h/"}
	status := &tinkv1.WorkflowStatus{Tasks: []tinkv1.Task{{Actions: []tinkv1.Action{{Command: command}}}}}
	if hide(status, status.DeepCopy()); command[0] != redact.Mark {
		t.Errorf("the status has %q", command)
	}
}

func TestOutputLosesItsSecretsAndControlCharacters(t *testing.T) {
	s := session{hidden: hiddenValues{"1 environment DB_PASSWORD": "marker-1"}}
	got := s.presentable("\x1b[2J\tmarker-1\a\r\n" + strings.Repeat("0f", 32) + "\r\n")
	if want := "\t(hidden)\n(hidden)\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func (m *machine) stored() *tinkv1.Workflow {
	workflow := &tinkv1.Workflow{}
	m.ok(m.store.Get(m.ctx, client.ObjectKey{Namespace: "default", Name: m.name}, workflow))
	return workflow
}

func testHiddenValues(m *machine) {
	action := "tool, command: [run, '{{ .Hardware.UserData }}'], environment: {DB_PASSWORD: marker-1, DB_USER: me}"
	m.order(m.name, oneTask(action))
	agent := m.boot()
	step, err := agent.Next(m.ctx)
	m.ok(err)
	if !maps.Equal(step.Action.Environment, map[string]string{"DB_PASSWORD": "marker-1", "DB_USER": "me"}) ||
		!slices.Equal(step.Action.Command, []string{"run", "keys of " + m.name}) {
		m.Errorf("the action gets %+v", step.Action)
	}
	m.ok(agent.Result(m.ctx, protocol.Result{ActionID: "1.1", Failed: true, Message: fmt.Sprint(step.Action)}))
	if shown := fmt.Sprint(m.status(), m.story()); strings.Contains(shown, "marker") || strings.Contains(shown, "keys of") || !strings.Contains(shown, "DB_USER:me") {
		m.Errorf("got %s", shown)
	}
	secret := hiddenSecret(m.stored())
	m.ok(m.store.Get(m.ctx, client.ObjectKeyFromObject(secret), secret))
	m.ok(m.store.Delete(m.ctx, m.stored()))
	apiservertest.Eventually(m, func() error {
		if err := m.store.Get(m.ctx, client.ObjectKeyFromObject(secret), secret); err != nil {
			return client.IgnoreNotFound(err)
		}
		return fmt.Errorf("%s has outlived its Workflow", secret.Name)
	})
}

func testHiddenValuesLost(m *machine) {
	m.order(m.name, oneTask("tool, environment: {DB_PASSWORD: marker-1}"))
	agent := m.boot()
	m.ok(m.store.Delete(m.ctx, hiddenSecret(m.stored())))
	if step, err := agent.Next(m.ctx); err != nil || !step.Ended {
		m.Errorf("got %+v, %v, want the end", step, err)
	}
	if got := m.await(tinkv1.WorkflowStateFailed).Tasks[0].Actions[0].Message; !strings.Contains(got, "is gone: delete the Workflow") {
		m.Errorf("got the message %q", got)
	}
}
