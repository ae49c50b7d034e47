package bmc

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	bmcv1 "github.com/ingot/ingot/api/bmc/v1alpha1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/deploy"
	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/machine/timeline"
	"github.com/ingot/ingot/internal/store/apiserver"
	"github.com/ingot/ingot/internal/store/apiserver/apiservertest"
)

// site is a store, on which the controllers can be started and stopped.
type site struct {
	client.Client
	t      *testing.T
	config *rest.Config
	// events has a key "MACHINE KIND: DETAIL" for each.
	events sync.Map
}

func newSite(t *testing.T) *site {
	crds, err := deploy.CRDs()
	scheme := runtime.NewScheme()
	must(t, errors.Join(err, corev1.AddToScheme(scheme), bmcv1.AddToScheme(scheme), tinkv1.AddToScheme(scheme)))
	s := &site{t: t, config: apiservertest.Start(t, crds...)}
	s.Client, err = client.New(s.config, client.Options{Scheme: scheme})
	must(t, err)
	return s
}

func (s *site) run() (stop func()) {
	mgr, err := manager.New(s.config, manager.Options{
		Scheme: s.Scheme(), Logger: logr.Discard(), Metrics: metrics.Options{BindAddress: "0"},
		Controller: config.Controller{SkipNameValidation: new(true)},
	})
	must(s.t, err)
	must(s.t, Setup(mgr, timeline.RecorderFunc(func(e timeline.Event) { s.events.Store(fmt.Sprintf("%s %s: %s", e.Machine, e.Kind, e.Detail), true) }), WatchSecrets))
	ctx, cancel := context.WithCancel(s.t.Context())
	ended := make(chan error, 1)
	go func() { ended <- mgr.Start(ctx) }()
	stop = sync.OnceFunc(func() { cancel(); must(s.t, <-ended) })
	s.t.Cleanup(stop)
	return stop
}

func (s *site) add(row hardware.Machine) (*bmcv1.Machine, *corev1.Secret) {
	machine, secret := row.BMCObjects()
	for _, object := range []client.Object{row.Hardware(), secret, machine} {
		must(s.t, s.Create(s.t.Context(), object))
	}
	return machine, secret
}

func (s *site) order(name, host string, actions ...bmcv1.Action) *bmcv1.Job {
	job := &bmcv1.Job{
		ObjectMeta: metav1.ObjectMeta{Namespace: apiserver.Namespace, Name: name},
		Spec:       bmcv1.JobSpec{MachineRef: bmcv1.MachineRef{Name: "bmc-" + host}, Tasks: actions},
	}
	must(s.t, s.Create(s.t.Context(), job))
	return job
}

func (s *site) awaitJob(job *bmcv1.Job, outcome bmcv1.ConditionType, text string) {
	s.t.Helper()
	apiservertest.Eventually(s.t, func() error {
		if err := s.Get(s.t.Context(), client.ObjectKeyFromObject(job), job); err != nil || !job.Status.Finished() {
			return fmt.Errorf("%s has %+v: %w", job.Name, job.Status, err)
		}
		return nil
	})
	if c := job.Status.Conditions; !c.IsTrue(outcome) || c.IsTrue(bmcv1.Running) || !strings.Contains(c.Get(outcome).Message, text) {
		s.t.Errorf("%s has %+v, want %s with %q", job.Name, c, outcome, text)
	}
}

func (s *site) awaitMachine(machine *bmcv1.Machine, power bmcv1.PowerState, reason Reason) {
	s.t.Helper()
	apiservertest.Eventually(s.t, func() error {
		now := &bmcv1.Machine{}
		err := s.Get(s.t.Context(), client.ObjectKeyFromObject(machine), now)
		if c := now.Status.Conditions; now.Status.Power != power || c.Get(bmcv1.Contactable).Reason != string(reason) || c.IsTrue(bmcv1.Contactable) != (reason == "") {
			return fmt.Errorf("%s has %+v: %w", machine.Name, now.Status, err)
		}
		return nil
	})
}

func TestJobsTakeTurnsAndResume(t *testing.T) {
	s := newSite(t)
	var hangs atomic.Bool
	hangs.Store(true)
	hanging := make(chan struct{})
	slow, quick := newMock(t, func(_ http.ResponseWriter, r *http.Request, _ string) bool {
		if r.Method != http.MethodPatch || !hangs.Swap(false) {
			return false
		}
		close(hanging)
		<-r.Context().Done()
		return true
	}), newMock(t)
	machine, _ := s.add(row(t, "slow", "https", slow.port, password))
	s.add(row(t, "quick", "https", quick.port, password))
	// A cycle shows if it is repeated. The names sort against the order of making.
	first := s.order("z", "slow", append([]bmcv1.Action{{PowerAction: new(bmcv1.PowerCycle)}}, netboot[1], netboot[0], netboot[2])...)
	second := s.order("a", "slow", bmcv1.Action{PowerAction: new(bmcv1.PowerReset)})
	stop := s.run()
	<-hanging
	s.awaitJob(s.order("beside", "quick", netboot...), bmcv1.Completed, "power as on")
	stop()

	s.run()
	s.awaitJob(first, bmcv1.Completed, "")
	s.awaitJob(second, bmcv1.Completed, "")
	if got, want := slow.history("o"), "on, off, on Pxe, off, on"; got != want {
		t.Errorf("the machine went %s, want %s", got, want)
	}
	s.awaitMachine(machine, bmcv1.On, "")
	s.awaitJob(s.order("release", "slow", netboot[0]), bmcv1.Completed, "power as off")
	s.awaitMachine(machine, bmcv1.Off, "")
	if _, told := s.events.Load("quick offered: its BMC holds pxe for the next boot"); !told {
		t.Error("the timeline lacks the override")
	}
}

func TestAWrongPasswordIsNotTriedAgainUntilItChanges(t *testing.T) {
	s := newSite(t)
	m := newMock(t)
	machine, secret := s.add(row(t, "typo", "https", m.port, wrongPassword))
	s.add(row(t, "gone", "https", deadPort(t), password))
	amt, _ := s.add(row(t, "amt", "https", deadPort(t), password))
	amt.Spec.Connection.ProviderOptions.IntelAMT = &runtime.RawExtension{Raw: []byte(`{"port":16992}`)}
	must(t, s.Update(t.Context(), amt))
	s.run()
	s.awaitMachine(machine, bmcv1.Unknown, LoginRefused)
	s.awaitMachine(amt, bmcv1.Unknown, Unsupported)
	gone, unknown := s.order("gone", "gone", netboot...), s.order("unknown", "unknown", netboot...)
	s.awaitJob(s.order("typo", "typo", netboot...), bmcv1.Failed, "refused the login")
	s.awaitJob(s.order("amt", "amt", netboot...), bmcv1.Failed, "Intel AMT, which Ingot does not do")
	s.awaitJob(gone, bmcv1.Failed, "cannot be reached")
	s.awaitJob(unknown, bmcv1.Failed, "bmc-unknown does not exist")
	if got := m.history(""); got != "login, login" {
		t.Errorf("got %s, want one login for the Machine and one for the Job", got)
	}
	secret.Data[corev1.BasicAuthPasswordKey] = []byte(password)
	must(t, s.Update(t.Context(), secret))
	s.awaitMachine(machine, bmcv1.Off, "")
}
