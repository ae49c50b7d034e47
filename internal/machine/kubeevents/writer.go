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
	apierrors "k8s.io/apimachinery/pkg/api/errors"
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
	source    Source
}

// write renews the Event that said the same before, so that a machine that asks for ever has only one.
func (w writer) write(ctx context.Context, e timeline.Event) error {
	ctx, cancel := context.WithTimeout(ctx, writePatience)
	defer cancel()
	subject, err := w.subject(ctx, e.Machine)
	if err != nil {
		return err
	}
	e.Detail = fmt.Sprintf("%.4096s", e.Detail)
	entry, err := json.Marshal(journal.EntryOf(e))
	if err != nil {
		return err
	}
	sameness := sha256.Sum256(fmt.Appendln(nil, w.source, e.Machine, e.MAC, e.Stage, e.Kind, e.FromIPXE, e.Detail))
	event := applyv1.Event(fmt.Sprintf("%.200s.%.8x", *subject.Name, sameness), *subject.Namespace).
		WithLabels(map[string]string{sourceLabel: string(w.source)}).
		WithAnnotations(map[string]string{entryAnnotation: string(entry)}).
		WithInvolvedObject(subject).WithSource(applyv1.EventSource().WithComponent(string(w.source))).
		WithType(typeOf(e.Kind)).WithReason(capital(string(e.Stage)) + capital(e.Kind.String())).WithMessage(timeline.Describe(e)).
		WithFirstTimestamp(metav1.NewTime(e.At)).WithLastTimestamp(metav1.NewTime(e.At)).WithCount(1)
	return w.store.Apply(ctx, event, client.FieldOwner("ingot"), client.ForceOwnership)
}

// subject returns the machine's Hardware, or the namespace for a machine that has none.
func (w writer) subject(ctx context.Context, machine string) (*applyv1.ObjectReferenceApplyConfiguration, error) {
	found, err := w.hardware(ctx, machine)
	if found == nil || err != nil {
		return applyv1.ObjectReference().WithAPIVersion("v1").WithKind("Namespace").WithNamespace(w.namespace).WithName(w.namespace), err
	}
	return applyv1.ObjectReference().WithAPIVersion(tinkv1.GroupVersion.String()).WithKind("Hardware").
		WithNamespace(found.Namespace).WithName(found.Name).WithUID(found.UID), nil
}

func (w writer) hardware(ctx context.Context, name string) (*tinkv1.Hardware, error) {
	if name == "" {
		return nil, nil
	}
	found := &tinkv1.Hardware{}
	if err := w.store.Get(ctx, client.ObjectKey{Namespace: w.namespace, Name: name}, found); !apierrors.IsNotFound(err) {
		return found, err
	}
	var all tinkv1.HardwareList
	if err := w.store.List(ctx, &all, client.MatchingFields{metav1.ObjectNameField: name}); err != nil || len(all.Items) == 0 {
		return nil, err
	}
	return &all.Items[0], nil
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
