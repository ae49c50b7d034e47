package kubeevents

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	applyv1 "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/machine/journal"
	"github.com/ingot/ingot/internal/machine/timeline"
)

const writePatience = 10 * time.Second

// writer makes Events of a timeline's events.
type writer struct {
	store     client.Client
	namespace string
}

// write renews the Event that said the same before, so that a machine that asks for ever has only one.
func (w writer) write(ctx context.Context, e timeline.Event) error {
	ctx, cancel := context.WithTimeout(ctx, writePatience)
	defer cancel()
	subject, err := w.subject(ctx, client.ObjectKey{Namespace: cmp.Or(e.Namespace, w.namespace), Name: e.Machine})
	if err != nil {
		return err
	}
	e.Detail = fmt.Sprintf("%.4096s", e.Detail)
	entry, err := json.Marshal(journal.EntryOf(e))
	if err != nil {
		return err
	}
	sameness := sha256.Sum256(fmt.Appendln(nil, e.MachineID(), e.MAC, e.Stage, e.Kind, e.FromIPXE, e.Detail))
	event := applyv1.Event(fmt.Sprintf("%.200s.%.8x", *subject.Name, sameness), *subject.Namespace).
		WithLabels(map[string]string{managedByLabel: "ingot"}).
		WithAnnotations(map[string]string{entryAnnotation: string(entry)}).
		WithInvolvedObject(subject).WithSource(applyv1.EventSource().WithComponent(source)).
		WithType(typeOf(e.Kind)).WithReason(capital(string(e.Stage)) + capital(e.Kind.String())).WithMessage(timeline.Describe(e)).
		WithFirstTimestamp(metav1.NewTime(e.At)).WithLastTimestamp(metav1.NewTime(e.At)).WithCount(1)
	return w.store.Apply(ctx, event, client.FieldOwner("ingot"), client.ForceOwnership)
}

// subject returns the machine's Hardware, or the namespace for a machine that has none.
func (w writer) subject(ctx context.Context, machine client.ObjectKey) (*applyv1.ObjectReferenceApplyConfiguration, error) {
	namespace := applyv1.ObjectReference().WithAPIVersion("v1").WithKind("Namespace").
		WithNamespace(w.namespace).WithName(w.namespace)
	if machine.Name == "" {
		return namespace, nil
	}
	found := &tinkv1.Hardware{}
	if err := w.store.Get(ctx, machine, found); err != nil {
		return namespace, client.IgnoreNotFound(err)
	}
	return applyv1.ObjectReference().WithAPIVersion(tinkv1.GroupVersion.String()).WithKind("Hardware").
		WithNamespace(found.Namespace).WithName(found.Name).WithUID(found.UID), nil
}

func typeOf(kind timeline.Kind) string {
	if kind == timeline.Warning || kind == timeline.Failed || kind == timeline.Stalled {
		return corev1.EventTypeWarning
	}
	return corev1.EventTypeNormal
}

func capital(word string) string {
	word = cmp.Or(word, "machine")
	return strings.ToUpper(word[:1]) + word[1:]
}
