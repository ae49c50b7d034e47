package kubeevents

import (
	"context"
	"errors"
	"net"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/deploy"
	"github.com/ingot/ingot/internal/machine/journal"
	"github.com/ingot/ingot/internal/machine/timeline"
	"github.com/ingot/ingot/internal/store/apiserver/apiservertest"
)

const home = "eksa-system"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestATimelineTravelsAsEvents(t *testing.T) {
	crds, err := deploy.CRDs()
	scheme := runtime.NewScheme()
	must(t, errors.Join(err, corev1.AddToScheme(scheme), tinkv1.AddToScheme(scheme)))
	store, err := client.NewWithWatch(apiservertest.Start(t, crds...), client.Options{Scheme: scheme})
	must(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	near := &tinkv1.Hardware{ObjectMeta: metav1.ObjectMeta{Namespace: home, Name: "near"}}
	far := &tinkv1.Hardware{ObjectMeta: metav1.ObjectMeta{Namespace: "lab", Name: "far"}}
	must(t, errors.Join(store.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "lab"}}), store.Create(ctx, near), store.Create(ctx, far)))

	mac := net.HardwareAddr{2, 0, 0, 0, 0, 1}
	at := func(second int64) time.Time { return time.Unix(second, 0).UTC() }
	lease := timeline.Event{At: at(1), Machine: "near", MAC: mac, Stage: timeline.DHCP, Detail: "has an address", FromIPXE: true}
	server := NewRecorder(store, home, zaptest.NewLogger(t))
	must(t, server.writer.write(ctx, timeline.Event{At: at(0), Machine: "near", Stage: timeline.Power, Detail: "old news"}))
	followed := make(chan journal.Entry, 10)
	must(t, Follow(ctx, store, home, func(entry journal.Entry) { followed <- entry }))
	must(t, store.Create(ctx, &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: home, Name: "former", Annotations: map[string]string{entryAnnotation: `{"at":"1970-01-01T00:00:09Z","detail":"a command's own"}`}},
		InvolvedObject: corev1.ObjectReference{Namespace: home}, Source: corev1.EventSource{Component: formerSource},
	}))
	go server.Run(ctx)
	server.Record(timeline.Event{At: at(1), Namespace: "lab", Machine: "far", Stage: timeline.Action, Kind: timeline.Failed, Detail: "no disk"})
	server.Record(timeline.Event{At: at(1), Machine: "near", Stage: timeline.OS, Kind: timeline.Output, Detail: "kubeadm join --token secret"})
	again := lease
	again.At = at(2)
	for _, want := range []timeline.Event{
		lease, again,
		{At: at(2).Add(time.Millisecond), Detail: "an add-on"},
		{At: at(3), MAC: mac, Stage: timeline.DHCP, Kind: timeline.Warning, Detail: "is not listed"},
		{At: at(4), Machine: "near", Stage: timeline.Action, Kind: timeline.Progress, Detail: "write", Done: 1, Total: 2},
		{At: at(5), Machine: "near", Stage: timeline.Loader, Kind: timeline.Stalled, Detail: "never ran", Advice: []string{"Turn off Secure Boot."}},
	} {
		server.Record(want)
		select {
		case got := <-followed:
			if !reflect.DeepEqual(got.Event(), want) {
				t.Errorf("followed %+v, want %+v", got.Event(), want)
			}
		case <-ctx.Done():
			t.Fatalf("%+v never came", want)
		}
	}

	// The Events of an earlier release have other labels.
	var old corev1.EventList
	must(t, store.List(ctx, &old, client.InNamespace(home), client.MatchingLabels{managedByLabel: "ingot"}, client.Limit(1)))
	old.Items[0].Labels = nil
	must(t, store.Update(ctx, &old.Items[0]))
	if everywhere, err := Read(ctx, store, ""); err != nil || len(everywhere) != 8 {
		t.Errorf("read %+v, %v from all namespaces, want 8 entries", everywhere, err)
	}
	entries, err := Read(ctx, store, home)
	must(t, err)
	var details []string
	for _, entry := range entries {
		details = append(details, entry.Detail)
	}
	if got, want := strings.Join(details, ", "), "old news, has an address, an add-on, is not listed, write, never ran, a command's own"; got != want {
		t.Errorf("read %s, want %s", got, want)
	}
	for reason, want := range map[string]struct {
		on      *tinkv1.Hardware
		message string
	}{"LoaderStalled": {near, "1. Turn off Secure Boot."}, "ActionFailed": {far, "no disk"}} {
		var events corev1.EventList
		must(t, store.List(ctx, &events, client.InNamespace(want.on.Namespace), client.MatchingFields{"involvedObject.uid": string(want.on.UID), "reason": reason}))
		if len(events.Items) != 1 || events.Items[0].Type != corev1.EventTypeWarning || !strings.Contains(events.Items[0].Message, want.message) {
			t.Errorf("want one warning %s on %s with %q, got %+v", reason, want.on.Name, want.message, events.Items)
		}
	}
}

// Nothing runs this Recorder, as if the API server hung.
func TestAFloodIsThinnedAndBlocksNobody(t *testing.T) {
	r, now := NewRecorder(nil, home, zap.NewNop()), time.Now()
	queued := func(event func(i int) timeline.Event) int {
		before := len(r.queue)
		for i := range 2 * queueLength {
			e := event(i)
			e.At = now
			r.Record(e)
		}
		return len(r.queue) - before
	}
	heartbeat := func(machine string) timeline.Event {
		return timeline.Event{Machine: machine, Stage: timeline.Action, Kind: timeline.Progress}
	}
	for _, test := range []struct {
		flood string
		event func(i int) timeline.Event
		want  int
	}{
		{"one machine's chatter", func(i int) timeline.Event { return timeline.Event{Machine: "a", Detail: strconv.Itoa(i)} }, burst},
		{"its heartbeats", func(int) timeline.Event { return heartbeat("a") }, 1},
		{"strangers", func(i int) timeline.Event {
			return timeline.Event{MAC: net.HardwareAddr{2, 0, 0, 0, byte(i >> 8), byte(i)}}
		}, burst},
		{"a stall after the chatter", func(i int) timeline.Event {
			if i > 0 {
				return timeline.Event{}
			}
			return timeline.Event{Machine: "a", Kind: timeline.Stalled}
		}, 1},
		{"all machines' heartbeats", func(i int) timeline.Event { return heartbeat(strconv.Itoa(i)) }, queueLength/4 - 2*burst - 1},
		{"failures", func(int) timeline.Event { return timeline.Event{Machine: "a", Kind: timeline.Failed} }, queueLength*3/4 - 1},
	} {
		if got := queued(test.event); got != test.want {
			t.Errorf("%s: %d were queued, want %d", test.flood, got, test.want)
		}
	}
}
