package workflows

import (
	"net/http"
	"path"
	"sync"
	"sync/atomic"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
)

// tap lets tests hear of the Engine's requests to the store.
type tap struct {
	// listeners has a func() for the name of an object.
	listeners sync.Map
}

type roundTripper func(*http.Request) (*http.Response, error)

func (r roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return r(request) }

func (t *tap) wrap(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(request *http.Request) (*http.Response, error) {
		if listener, ok := t.listeners.Load(path.Base(request.URL.Path)); ok {
			listener.(func())()
		}
		return next.RoundTrip(request)
	})
}

func testIdleWaiting(m *machine) {
	held := m.newMachine(m.T)
	held.claim()
	held.orderBoot(held.name, netbootOptions)
	m.orderBoot(m.name, tinkv1.BootOptions{BootMode: tinkv1.BootModeNetboot})
	noTemplate := &tinkv1.Workflow{ObjectMeta: meta(m.name + "-a"), Spec: tinkv1.WorkflowSpec{TemplateRef: "missing"}}
	noHardware := &tinkv1.Workflow{ObjectMeta: meta(m.name + "-b"), Spec: tinkv1.WorkflowSpec{HardwareRef: "missing"}}
	m.create(noTemplate)
	m.create(noHardware)
	var requests atomic.Int32
	for _, workflow := range []*tinkv1.Workflow{held.workflow(), m.workflow(), noTemplate, noHardware} {
		m.eventually("a condition of "+workflow.Name, func() bool {
			m.ok(m.store.Get(m.ctx, client.ObjectKeyFromObject(workflow), workflow))
			return len(workflow.Status.Conditions) > 0
		})
		m.tap.listeners.Store(workflow.Name, func() { requests.Add(1) })
	}
	m.eventually("five seconds without a request", func() bool {
		before := requests.Load()
		time.Sleep(5 * time.Second)
		return requests.Load() == before
	})
}

func testStuckWorkflow(m *machine) {
	stuck, reached, release := m.name+"-stuck", make(chan struct{}), make(chan struct{})
	defer close(release)
	m.tap.listeners.Store(stuck, sync.OnceFunc(func() {
		close(reached)
		<-release
	}))
	m.create(&tinkv1.Workflow{ObjectMeta: meta(stuck)})
	select {
	case <-reached:
	case <-m.ctx.Done():
		m.Fatal("the Workflow was never read")
	}
	m.order(m.name, oneTask("reboot"))
	m.await(tinkv1.WorkflowStatePending)
}
