// Package kubeevents carries machines' timelines as Kubernetes Events on their
// Hardware, where kubectl shows them and a command on another host follows them.
// What machines print is left out: it may hold tokens, and many may read Events.
package kubeevents

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/ingot/ingot/internal/machine/journal"
)

const (
	// source is the Ingot that answers the machines.
	source = "ingot-serve"
	// formerSource is the commands, whose Events a cluster holds for an hour after its upgrade from state format 1.
	formerSource   = "ingot"
	managedByLabel = "app.kubernetes.io/managed-by"
	// sourceField selects Events by their source, whichever labels they have.
	sourceField = "source"
	// entryAnnotation holds a journal.Entry, since the message is for people.
	entryAnnotation = "ingot/entry"
)

func entryOf(event *corev1.Event) (entry journal.Entry, ok bool) {
	err := json.Unmarshal([]byte(event.Annotations[entryAnnotation]), &entry)
	return entry, err == nil
}

// Read returns the entries that the cluster still has in namespace, or in all if that is empty, oldest first.
func Read(ctx context.Context, store client.Reader, namespace string) (entries []journal.Entry, err error) {
	for _, writer := range []string{source, formerSource} {
		var events corev1.EventList
		err := store.List(ctx, &events, client.InNamespace(namespace), client.MatchingFields{sourceField: writer})
		if err != nil {
			return nil, fmt.Errorf("reading the machines' Events: %w", err)
		}
		for i := range events.Items {
			if entry, ok := entryOf(&events.Items[i]); ok {
				entries = append(entries, entry)
			}
		}
	}
	slices.SortStableFunc(entries, func(a, b journal.Entry) int { return a.At.Compare(b.At) })
	return entries, nil
}

// Follow calls visit with each entry that the server writes in namespace after Follow has
// returned. It goes on in the background, through breaks in the connection, until ctx ends.
func Follow(ctx context.Context, store client.WithWatch, namespace string, visit func(journal.Entry)) error {
	// The informer would hide a refusal, and try again for ever.
	if err := store.List(ctx, &corev1.EventList{}, client.InNamespace(namespace), client.Limit(1)); err != nil {
		return fmt.Errorf("reading the machines' Events: %w", err)
	}
	selecting := func(raw metav1.ListOptions) *client.ListOptions {
		raw.FieldSelector = sourceField + "=" + source
		return &client.ListOptions{Namespace: namespace, Raw: &raw, Limit: raw.Limit, Continue: raw.Continue}
	}
	pass := func(object any, isOld bool) {
		if entry, ok := entryOf(object.(*corev1.Event)); ok && !isOld {
			visit(entry)
		}
	}
	_, informer := toolscache.NewInformerWithOptions(toolscache.InformerOptions{
		ObjectType: &corev1.Event{},
		ListerWatcher: &toolscache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				events := &corev1.EventList{}
				return events, store.List(ctx, events, selecting(options))
			},
			WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
				return store.Watch(ctx, &corev1.EventList{}, selecting(options))
			},
		},
		Handler: toolscache.ResourceEventHandlerDetailedFuncs{
			AddFunc: pass,
			UpdateFunc: func(old, object any) {
				pass(object, old.(*corev1.Event).ResourceVersion == object.(*corev1.Event).ResourceVersion)
			},
		},
	})
	go informer.RunWithContext(ctx)
	toolscache.WaitForCacheSync(ctx.Done(), informer.HasSynced)
	return ctx.Err()
}
