package metadata

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/deploy"
	"github.com/ingot/ingot/internal/machine/timeline"
	"github.com/ingot/ingot/internal/store/apiserver/apiservertest"
)

// site is a real store and a Server on loopback. Machine n calls from 127.0.0.n.
type site struct {
	*testing.T
	store client.Client
	url   string

	mu     sync.Mutex
	events []timeline.Event
}

func startSite(t *testing.T) *site {
	log.SetLogger(logr.Discard())
	s, scheme := &site{T: t}, runtime.NewScheme()
	crds, err := deploy.CRDs()
	s.ok(errors.Join(err, tinkv1.AddToScheme(scheme)))
	config := apiservertest.Start(t, crds...)
	config.QPS = -1
	s.store, err = client.New(config, client.Options{Scheme: scheme})
	s.ok(err)
	cached, err := cache.New(config, cache.Options{Scheme: scheme})
	s.ok(err)
	var parts sync.WaitGroup
	t.Cleanup(parts.Wait)
	background := func(run func() error) {
		parts.Go(func() {
			if err := run(); err != nil {
				t.Error(err)
			}
		})
	}
	// As in the product, the cache runs before the Server is made.
	background(func() error { return cached.Start(t.Context()) })
	apiservertest.Eventually(t, func() error { return cached.List(t.Context(), &tinkv1.HardwareList{}) })
	server, err := New(t.Context(), Options{Cache: cached, Store: s.store, Events: s, Log: zap.NewNop()})
	s.ok(err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	s.ok(err)
	s.url = "http://" + listener.Addr().String()
	background(func() error { return server.Serve(t.Context(), listener) })
	return s
}

func (s *site) ok(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) Record(event timeline.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.events = append(s.events, event)
}

func (s *site) told(text string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Count(fmt.Sprint(s.events), text)
}

func macOf(n int) string { return fmt.Sprintf("02:00:00:00:00:%02x", n) }

func (s *site) addMachine(name string, n int, instance *tinkv1.MetadataInstance) *tinkv1.Hardware {
	hardware := &tinkv1.Hardware{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name}, Spec: tinkv1.HardwareSpec{
		UserData: new("#cloud-config\nkeys: of " + name), Metadata: &tinkv1.HardwareMetadata{Instance: instance},
		Interfaces: []tinkv1.Interface{{DHCP: &tinkv1.DHCP{MAC: macOf(n), IP: &tinkv1.IP{Address: fmt.Sprint("127.0.0.", n)}}}},
	}}
	s.ok(s.store.Create(s.Context(), hardware))
	return hardware
}

// addWorkflow stores a Workflow whose one action is in the Workflow's own state.
func (s *site) addWorkflow(name string, n int, state tinkv1.WorkflowState, needs bool) *tinkv1.Workflow {
	workflow := &tinkv1.Workflow{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name}}
	s.ok(s.store.Create(s.Context(), workflow))
	workflow.Status = tinkv1.WorkflowStatus{State: state, Tasks: []tinkv1.Task{
		{AgentID: macOf(n), NeedsUserData: needs, Actions: []tinkv1.Action{{State: state}}},
	}}
	s.ok(s.store.Status().Update(s.Context(), workflow))
	return workflow
}

func (s *site) change(workflow *tinkv1.Workflow, edit func(*tinkv1.WorkflowStatus)) {
	s.ok(s.store.Get(s.Context(), client.ObjectKeyFromObject(workflow), workflow))
	edit(&workflow.Status)
	s.ok(s.store.Status().Update(s.Context(), workflow))
}

// expect waits until machine n gets this answer. Of a 404, want is a part.
func (s *site) expect(n int, path string, status int, want string) {
	s.Helper()
	dialer := &net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, byte(n))}}
	machine := &http.Client{Transport: &http.Transport{DialContext: dialer.DialContext, DisableKeepAlives: true}}
	apiservertest.Eventually(s, func() error {
		request, err := http.NewRequestWithContext(s.Context(), http.MethodGet, s.url+path, nil)
		s.ok(err)
		request.Header.Set("X-Forwarded-For", "127.0.0.2")
		response, err := machine.Do(request)
		s.ok(err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		matches := string(body) == want || status == http.StatusNotFound && strings.Contains(string(body), want)
		if response.StatusCode != status || !matches {
			return fmt.Errorf("%s from machine %d: got %d %q, want %d %q", path, n, response.StatusCode, body, status, want)
		}
		return err
	})
}

const userData = version + "/user-data"

func TestServer(t *testing.T) {
	s := startSite(t)
	testUserDataFollowsTheInstall(s)
	testUserDataIsRefused(s)
	testFacts(s)
}

func testUserDataFollowsTheInstall(s *site) {
	const data = "#cloud-config\nkeys: of two"
	hardware := s.addMachine("two", 2, nil)
	s.expect(2, userData, 404, "has no Workflow")
	workflow := s.addWorkflow("two", 2, tinkv1.WorkflowStatePending, true)
	s.expect(2, userData, 404, "has not started")
	for _, state := range []tinkv1.WorkflowState{tinkv1.WorkflowStateRunning, tinkv1.WorkflowStateSuccess} {
		if s.told("has fetched") != 0 {
			s.Error("the OS counts as up before the Workflow's success")
		}
		s.change(workflow, func(status *tinkv1.WorkflowStatus) { status.State, status.Tasks[0].Actions[0].State = state, state })
		s.expect(2, userData, 200, data)
		s.expect(2, userData+"/", 200, data)
		s.expect(9, userData, 404, "0 Hardware objects have the address 127.0.0.9")
	}
	s.change(workflow, func(status *tinkv1.WorkflowStatus) {
		status.Tasks[0].UserDataFetched.Time = status.Tasks[0].UserDataFetched.Add(-firstBootWindow - time.Second)
	})
	for range 2 {
		s.expect(2, userData, 404, "more than 10 minutes ago")
	}
	if s.told("has fetched") != 1 || s.told("minutes ago") != 1 || s.told("annotate hardware two ingot/user-data=always") == 0 || s.told("keys: of") != 0 {
		s.Errorf("got the events %v", s.events)
	}
	hardware.Annotations = map[string]string{tinkv1.UserDataAnnotation: tinkv1.UserDataAlways}
	s.ok(s.store.Update(s.Context(), hardware))
	s.expect(2, userData, 200, data)
}

func testUserDataIsRefused(s *site) {
	s.addMachine("three", 3, nil)
	s.addWorkflow("three-a", 3, tinkv1.WorkflowStateSuccess, false)
	s.expect(3, userData, 404, "nothing in Workflow three-a points at")
	s.addWorkflow("three-b", 3, tinkv1.WorkflowStateFailed, true)
	s.expect(3, userData, 404, "three-b ended as FAILED")
	workflow := s.addWorkflow("three-c", 3, tinkv1.WorkflowStateSuccess, true)
	s.expect(3, userData, 200, "#cloud-config\nkeys: of three")
	s.change(workflow, func(status *tinkv1.WorkflowStatus) {
		status.SetCondition(tinkv1.WorkflowCondition{Type: tinkv1.FirstBootSucceeded, Status: metav1.ConditionTrue, Time: new(metav1.Now())})
	})
	s.expect(3, userData, 404, "first boot after Workflow three-c is over")
	s.change(workflow, func(status *tinkv1.WorkflowStatus) {
		status.Tasks = append(status.Tasks, tinkv1.Task{AgentID: macOf(30), Actions: status.Tasks[0].Actions})
	})
	s.expect(3, userData, 200, "#cloud-config\nkeys: of three")
	endedAgo := func(age time.Duration) {
		s.change(workflow, func(status *tinkv1.WorkflowStatus) {
			status.Tasks[0].UserDataFetched, status.Tasks[0].Actions[0].ExecutionStop = nil, &metav1.Time{Time: time.Now().Add(-age)}
		})
	}
	endedAgo(rebootWindow + time.Minute)
	s.expect(3, userData, 404, "ended on this machine more than 60 minutes ago")
	endedAgo(rebootWindow / 2)
	s.expect(3, userData, 200, "#cloud-config\nkeys: of three")
	s.addMachine("twin", 3, nil)
	s.expect(3, userData, 404, "2 Hardware objects")
}

func testFacts(s *site) {
	s.addMachine("four", 4, &tinkv1.MetadataInstance{
		ID: macOf(4), Ips: []*tinkv1.MetadataInstanceIP{{Address: "127.0.0.4", Family: 4, Public: true}},
		Storage: &tinkv1.MetadataInstanceStorage{Filesystems: []*tinkv1.MetadataInstanceStorageFilesystem{
			{Mount: &tinkv1.MetadataInstanceStorageMount{Device: "/dev/sda1", Files: []*tinkv1.MetadataInstanceStorageFile{{Contents: "secret"}}}},
		}},
	})
	for path, want := range map[string]string{
		"/":                            "meta-data/\nuser-data",
		"/meta-data/instance-id":       macOf(4),
		"/meta-data/local-hostname":    "four",
		"/meta-data/public-ipv4":       "127.0.0.4",
		"/meta-data/public-keys":       "",
		"/meta-data/operating-system/": "distro\nimage_tag\nlicense_activation/\nslug\nversion",
	} {
		s.expect(4, version+path, 200, want)
	}
	s.expect(4, "/metadata", 200, `{"metadata":{"instance":{"storage":{"filesystems":[{"mount":{"device":"/dev/sda1"}}]}}}}`)
	s.expect(4, version+"/meta-data/host", 404, "no such entry")
	s.expect(4, "/2021-03-23/meta-data/instance-id", 404, "")
}
