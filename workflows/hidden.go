package workflows

import (
	"context"
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/base/redact"
	"github.com/ingot/ingot/internal/machine/timeline"
	"github.com/ingot/ingot/workflows/internal/protocol"
)

const (
	// hiddenKey is where a Workflow's Secret has its hiddenValues, as JSON.
	hiddenKey = "values"
	// Shorter values are too common in output to be struck from it.
	minEchoedValue = 6
)

// hiddenValues are the secrets among a Workflow's variables and arguments, by
// their place. The status, which users pass around, has redact.Mark for each.
type hiddenValues map[string]string

func variablePlace(ownerID, name string) string   { return ownerID + " environment " + name }
func argumentPlace(actionID string, i int) string { return actionID + " command " + strconv.Itoa(i) }

// eachValue calls visit with each variable and argument, but for those that say what an action is.
func eachValue(status *tinkv1.WorkflowStatus, visit func(place, name, value string, replace func(string))) {
	variables := func(ownerID string, environment map[string]string) {
		for name, value := range environment {
			if name != "IMAGE" && name != "PULL_IMAGE" {
				visit(variablePlace(ownerID, name), name, value, func(text string) { environment[name] = text })
			}
		}
	}
	for _, task := range status.Tasks {
		variables(task.ID, task.Environment)
		for _, action := range task.Actions {
			variables(action.ID, action.Environment)
			for i, word := range action.Command {
				if i > 0 || path.Base(word) != protocol.ActionReboot {
					visit(argumentPlace(action.ID, i), "", word, func(text string) { action.Command[i] = text })
				}
			}
		}
	}
}

// hide takes the secrets out of status. harmless is the same status as it
// renders without the Hardware's secrets: what differs has come from them.
func hide(status, harmless *tinkv1.WorkflowStatus) hiddenValues {
	hidden, without := hiddenValues{}, map[string]string{}
	eachValue(harmless, func(place, _, value string, _ func(string)) { without[place] = value })
	eachValue(status, func(place, name, value string, replace func(string)) {
		upper := strings.ToUpper(name)
		switch {
		case value == "":
		case redact.IsSecretName(name), value != without[place], strings.HasSuffix(value, redact.Mark),
			strings.HasSuffix(upper, "_PROXY") && strings.Contains(value, "@"):
			hidden[place] = value
			replace(redact.Mark)
		case strings.HasSuffix(upper, "URL") && redact.URL(value) != value:
			hidden[place] = value
			replace(redact.URL(value) + " " + redact.Mark)
		case redact.Text(value) != value:
			hidden[place] = value
			replace(redact.Mark)
		}
	})
	return hidden
}

func hiddenSecret(workflow *tinkv1.Workflow) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{
		Namespace: workflow.Namespace, Name: "workflow-" + string(workflow.UID),
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(workflow, tinkv1.GroupVersion.WithKind("Workflow"))},
	}}
}

// hideSecrets moves the secrets of a status that r has just rendered into a Secret, if there are any.
func (st *store) hideSecrets(ctx context.Context, workflow *tinkv1.Workflow, r rendering) error {
	r.hardware = withoutSecrets(r.hardware)
	harmless, _ := r.run() // If it fails, no value is known to be harmless.
	hidden := hide(&workflow.Status, &harmless)
	if len(hidden) == 0 {
		return nil
	}
	content, err := json.Marshal(hidden)
	if err != nil {
		return err
	}
	secret := hiddenSecret(workflow)
	secret.Data = map[string][]byte{hiddenKey: content}
	if err = st.client.Create(ctx, secret); apierrors.IsAlreadyExists(err) {
		// The status that went with it was never stored.
		err = st.client.Patch(ctx, secret, client.Merge)
	}
	return err
}

// loadHidden returns nothing if the Secret is gone or damaged, which reveal then tells.
func (st *store) loadHidden(ctx context.Context, workflow *tinkv1.Workflow) (hidden hiddenValues, err error) {
	hasAny := false
	eachValue(&workflow.Status, func(_, _, value string, _ func(string)) {
		hasAny = hasAny || strings.HasSuffix(value, redact.Mark)
	})
	if !hasAny {
		return nil, nil
	}
	secret := hiddenSecret(workflow)
	err = st.live.Get(ctx, client.ObjectKeyFromObject(secret), secret)
	_ = json.Unmarshal(secret.Data[hiddenKey], &hidden)
	return hidden, client.IgnoreNotFound(err)
}

// reveal is orderOf with the true values.
func (s session) reveal(task *tinkv1.Task, action *tinkv1.Action) (order protocol.Action, err error) {
	whole := task.DeepCopy()
	whole.Actions = []tinkv1.Action{*action.DeepCopy()}
	eachValue(&tinkv1.WorkflowStatus{Tasks: []tinkv1.Task{*whole}}, func(place, _, value string, replace func(string)) {
		if secret, ok := s.hidden[place]; ok {
			replace(secret)
		} else if strings.HasSuffix(value, redact.Mark) {
			err = refusef("the Secret %s, which held its hidden values, is gone: delete the Workflow and make it again", hiddenSecret(s.workflow).Name)
		}
	})
	return orderOf(whole, &whole.Actions[0]), err
}

// presentable returns a machine's text without secrets, among them the Workflow's own, which an
// action may echo, and without the control characters that would act on the user's terminal.
func (s session) presentable(text string) string {
	if text == "" {
		return ""
	}
	text = redact.Values(timeline.WithoutEscapes(text), redact.Mark, minEchoedValue, slices.Collect(maps.Values(s.hidden))...)
	text = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, text)
	return redact.Text(text)
}
