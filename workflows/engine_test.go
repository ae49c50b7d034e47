package workflows

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/deploy"
	"github.com/ingot/ingot/internal/machine/timeline"
	"github.com/ingot/ingot/internal/store/apiserver/apiservertest"
	"github.com/ingot/ingot/workflows/internal/protocol"
)

// TestEngine shares one API server and one Engine among its cases, each of
// which has machines of its own.
func TestEngine(t *testing.T) {
	s := startSite(t)
	for name, test := range map[string]func(*machine){
		"a fault in the template is in the status":                           testRenderFaultInStatus,
		"a Workflow waits for its Template":                                  testLateTemplate,
		"an idle agent is told of once":                                      testIdleAgent,
		"a whole install with every call repeated":                           testInstall,
		"a new boot restarts the task":                                       testNewBoot,
		"a restart of Ingot keeps the token":                                 testEngineRestart,
		"the last result is answered though its Workflow is deleted at once": testDeletionAtSuccess,
		"a stop of Ingot fails no image":                                     testImageErrors,
		"a second attempt erases the same drive":                             testSameDriveAgain,
		"only a finished install is remembered":                              testKnownInstalls,
		"a later Workflow erases the disk it names":                          testNameInALaterWorkflow,
		"the Hardware lists what is on its disks":                            testInstallRecords,
		"a disk is recorded at its first write":                              testRecordAtTheFirstWrite,
		"each disk of a mirror has a record":                                 testRecordsOfAMirror,
		"an image comes with the programs after it":                          testLaterPrograms,
		"containers install a node too":                                      testInstallByContainers,
		"consent is for one machine":                                         testReimageNamesItsMachine,
		"copied annotations vouch for nothing":                               testCopiedInstalls,
		"the disk proves its install":                                        testDiskAsProof,
		"the booted OS proves its install":                                   testBootAsProof,
		"time-outs":                                                          testTimeouts,
		"a nonce is good once":                                               testNonce,
		"a token is good for one workflow":                                   testTokenScope,
		"a token dies with its workflow":                                     testTokenDies,
		"secret values stay out of the status":                               testHiddenValues,
		"an action does not run without its secrets":                         testHiddenValuesLost,
		"two machines in one workflow":                                       testTwoMachines,
		"the first boot's token":                                             testFirstBootToken,
		"secrets are hidden on every route":                                  testSecretsHidden,
		"oversize requests":                                                  testOversize,
		"the agent reboots after success is stored":                          testAgentReboots,
		"the agent reports a failure with its log":                           testAgentFails,
		"the agent times an action out":                                      testAgentTimesOut,
		"the agent refuses another server":                                   testAgentWrongKey,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(s.newMachine(t))
		})
	}
}

type site struct {
	// dir has the kubeconfig of the store.
	dir      string
	store    client.Client
	engine   *Engine
	address  netip.AddrPort
	machines atomic.Int32
	tap      tap
	// starts has the last announcement of each machine.
	starts sync.Map

	mu     sync.Mutex
	events []timeline.Event
}

func startSite(t *testing.T, moreKinds ...func(*runtime.Scheme) error) *site {
	return startSiteWith(t, Supplies{}, moreKinds...)
}

func startSiteWith(t *testing.T, supplies Supplies, moreKinds ...func(*runtime.Scheme) error) *site {
	log.SetLogger(logr.Discard())
	scheme := runtime.NewScheme()
	crds, err := deploy.CRDs()
	kinds := runtime.NewSchemeBuilder(append(moreKinds, tinkv1.AddToScheme)...)
	must(t, errors.Join(err, kinds.AddToScheme(scheme)))
	s := &site{dir: t.TempDir()}
	if scheme.IsGroupRegistered(clusterv1.GroupVersion.Group) {
		upstream, err := deploy.ClusterAPICRDs()
		must(t, err)
		crds = append(crds, upstream...)
	}
	store := apiservertest.StartIn(t, s.dir, crds...)
	tapped := rest.CopyConfig(store)
	tapped.Wrap(s.tap.wrap)
	mgr, err := manager.New(tapped, manager.Options{
		Scheme: scheme, Metrics: metrics.Options{BindAddress: "0"}, Controller: config.Controller{SkipNameValidation: new(true)},
	})
	must(t, err)
	s.store, err = client.New(store, client.Options{Scheme: scheme})
	must(t, err)
	s.engine, err = NewEngine(t.Context(), mgr, Options{
		KeyFile: filepath.Join(t.TempDir(), "agents.key"), Events: s, Log: zap.NewNop(), Supplies: supplies,
		Images: func(_ context.Context, source string) (string, string, error) {
			return "served/" + source, "digest", nil
		},
	})
	must(t, err)
	background(t, mgr.Start)
	s.address = serve(t, s.engine)
	return s
}

func (s *site) Record(event timeline.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.events = append(s.events, event)
}

func (s *site) Expect(start timeline.Event) { s.starts.Store(start.MachineID(), start.Detail) }

func serve(t *testing.T, engine *Engine) netip.AddrPort {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	background(t, func(ctx context.Context) error { return engine.Serve(ctx, listener) })
	return netip.MustParseAddrPort(listener.Addr().String())
}

func background(t *testing.T, run func(context.Context) error) {
	done := make(chan error, 1)
	go func() { done <- run(t.Context()) }()
	t.Cleanup(func() {
		if err := <-done; err != nil && !errors.Is(err, context.Canceled) {
			t.Error(err)
		}
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// machine is a Hardware, and the test that it belongs to.
type machine struct {
	*testing.T
	*site
	ctx  context.Context
	name string
	mac  net.HardwareAddr
}

func (s *site) newMachine(t *testing.T) *machine {
	n := s.machines.Add(1)
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	m := &machine{t, s, ctx, fmt.Sprintf("node%d", n), net.HardwareAddr{2, 0, 0, 0, 0xab, byte(n)}}
	m.create(&tinkv1.Hardware{ObjectMeta: meta(m.name), Spec: tinkv1.HardwareSpec{
		UserData: new("keys of " + m.name),
		Interfaces: []tinkv1.Interface{{DHCP: &tinkv1.DHCP{
			MAC: m.mac.String(), IP: &tinkv1.IP{Address: fmt.Sprintf("192.0.2.%d", n), Netmask: "255.255.255.0"},
		}}},
	}})
	return m
}

func meta(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: "default", Name: name} }

func (m *machine) ok(err error) {
	m.Helper()
	must(m.T, err)
}

func (m *machine) refused(what string, err error, want string) {
	m.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		m.Errorf("%s: got %v, want an error with %q", what, err, want)
	}
}

func (m *machine) rejected(what string, err error) {
	m.Helper()
	m.refused(what, err, protocol.ErrRejected.Error())
}

// errOf drops a call's answer.
func errOf[T any](_ T, err error) error { return err }

func (m *machine) create(object client.Object) {
	m.Helper()
	m.ok(m.store.Create(m.ctx, object))
}

func (m *machine) eventually(what string, done func() bool) {
	m.Helper()
	for !done() {
		if m.ctx.Err() != nil {
			m.Fatalf("never saw %s", what)
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// oneTask returns a template with an action for each image, which further fields may follow.
func oneTask(actions ...string) string {
	text := "tasks:\n- worker: '{{.device_1}}'\n  actions:\n"
	for i, action := range actions {
		text += fmt.Sprintf("  - {name: step%d, image: %s}\n", i+1, action)
	}
	return text
}

func (m *machine) order(name, template string) {
	m.create(&tinkv1.Template{ObjectMeta: meta(name), Spec: tinkv1.TemplateSpec{Data: &template}})
	m.createWorkflow(name)
}

func (m *machine) createWorkflow(name string) {
	m.create(&tinkv1.Workflow{ObjectMeta: meta(name), Spec: tinkv1.WorkflowSpec{
		TemplateRef: name, HardwareRef: m.name, HardwareMap: map[string]string{"device_1": m.mac.String()},
		BootOptions: tinkv1.BootOptions{ToggleAllowNetboot: true},
	}})
}

func (m *machine) status() *tinkv1.WorkflowStatus {
	var workflow tinkv1.Workflow
	m.ok(m.store.Get(m.ctx, client.ObjectKey{Namespace: "default", Name: m.name}, &workflow))
	return &workflow.Status
}

func (m *machine) await(state tinkv1.WorkflowState) *tinkv1.WorkflowStatus {
	m.Helper()
	m.eventually(string(state), func() bool { return m.status().State == state })
	return m.status()
}

func (m *machine) allowsPXE() bool {
	var hardware tinkv1.Hardware
	m.ok(m.store.Get(m.ctx, client.ObjectKey{Namespace: "default", Name: m.name}, &hardware))
	netboot := hardware.Spec.Interfaces[0].Netboot
	return netboot != nil && *netboot.AllowPXE
}

func (m *machine) newClient() *protocol.Client {
	return protocol.NewClient(m.address, m.engine.Fingerprint())
}

// enroll returns when the server has work for the machine, or rejects it.
func (m *machine) enroll(agent *protocol.Client, nonce string) (err error) {
	m.eventually("an assignment", func() bool {
		var assignment protocol.Assignment
		assignment, err = agent.Enroll(m.ctx, m.mac, nonce)
		return err != nil || assignment.Workflow != ""
	})
	return err
}

func (m *machine) boot() *protocol.Client {
	agent := m.newClient()
	m.ok(m.enroll(agent, m.engine.IssueNonce(m.mac)))
	return agent
}

func (m *machine) begin(agent *protocol.Client, id string) {
	m.Helper()
	if step, err := agent.Next(m.ctx); err != nil || step.Action == nil || step.Action.ID != id {
		m.Fatalf("got the action %+v, %v, want %s", step.Action, err, id)
	}
}

func (m *machine) finish(agent *protocol.Client, id string) {
	m.Helper()
	m.begin(agent, id)
	m.ok(agent.Result(m.ctx, protocol.Result{ActionID: id}))
}

// story returns the machine's events as lines of stage, kind and detail. It leaves out that
// the agent is idle, since that depends on whether it calls before its Workflow has opened.
func (m *machine) story() []string {
	return slices.DeleteFunc(m.wholeStory(), func(line string) bool { return strings.HasPrefix(line, "agent idle") })
}

func (m *machine) wholeStory() (lines []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, event := range m.events {
		if slices.Equal(event.MAC, m.mac) {
			lines = append(lines, fmt.Sprintf("%s %s %s", event.Stage, event.Kind, event.Detail))
		}
	}
	return lines
}
