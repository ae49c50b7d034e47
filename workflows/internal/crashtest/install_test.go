package crashtest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/workflows/internal/protocol"
	"github.com/ingot/ingot/workflows/internal/sitetest"
)

const fiveActions = `name: install
global_timeout: 3600
tasks:
- name: install
  worker: "{{ .device_1 }}"
  environment: {DEST_DISK: "{{ index .Hardware.Disks 0 }}"}
  actions:
  - {name: image, image: image2disk, timeout: 600, environment: {IMG_URL: "http://10.0.0.2/os.raw.gz"}}
  - {name: file, image: writefile, timeout: 90, environment: {DEST_PATH: /etc/motd, CONTENTS: hello}}
  - {name: seed, image: nocloud-seed, timeout: 90}
  - {name: table, image: commit-partitions, timeout: 90}
  - {name: reboot, image: reboot, timeout: 90}
`

func template(name, text string) *tinkv1.Template {
	return &tinkv1.Template{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: tinkv1.TemplateSpec{Data: &text}}
}

func (m *machine) workflow(template string, round int) *tinkv1.Workflow {
	return &tinkv1.Workflow{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(m.name, "-", round)}, Spec: tinkv1.WorkflowSpec{
		TemplateRef: template, HardwareRef: m.name, HardwareMap: map[string]string{"device_1": m.MAC.String()},
		BootOptions: tinkv1.BootOptions{ToggleAllowNetboot: true},
	}}
}

// install runs fiveActions. What befalls the server is no reason to run an
// action twice, or to boot again once the first has begun.
func (m *machine) install(ctx context.Context, onAction func()) error {
	ran, err := m.work(ctx, func(agent *protocol.Client, action protocol.Action) (err error) {
		onAction()
		if action.Builtin() == protocol.ActionSeed {
			_, err = agent.Seed(ctx)
		}
		return err
	})
	if want := []string{"1.1", "1.2", "1.3", "1.4", "1.5"}; err != nil || !slices.Equal(ran, want) {
		return errors.Join(fmt.Errorf("%s ran the actions %v, want %v", m.name, ran, want), err)
	}
	return nil
}

// load is machines that are installed over and over, whether or not the server is up.
type load struct {
	*site
	store              client.Client
	group              errgroup.Group
	actions, workflows atomic.Int64
	finishing, failed  atomic.Bool
}

func (s *site) startLoad() *load {
	l := &load{site: s, store: s.store()}
	s.must(l.store.Create(s.Context(), template("install", fiveActions)))
	for i, m := range s.machines {
		m.kernelTime = time.Duration(i) * 50 * time.Millisecond
		l.group.Go(func() (err error) {
			for round := 0; err == nil && !l.finishing.Load(); round++ {
				err = l.installOnce(m, round)
			}
			l.failed.CompareAndSwap(false, err != nil)
			return err
		})
	}
	return l
}

func (l *load) installOnce(m *machine, round int) error {
	ctx, cancel := context.WithTimeout(l.Context(), patience)
	defer cancel()
	err := sitetest.Persist(ctx, func() error { return client.IgnoreAlreadyExists(l.store.Create(ctx, m.workflow("install", round))) })
	if err != nil {
		return err
	}
	l.workflows.Add(1)
	return m.install(ctx, func() { l.actions.Add(1) })
}

// awaitActions returns when so many more actions have begun.
func (l *load) awaitActions(server *sitetest.Run, more int64) {
	goal := l.actions.Load() + more
	server.Await("the machines go on", func() bool { return l.actions.Load() >= goal || l.failed.Load() })
	if l.failed.Load() {
		l.finish()
	}
}

func (l *load) finish() {
	l.finishing.Store(true)
	l.must(l.group.Wait())
	l.wantInstalled(l.store, int(l.workflows.Load()))
}

// wantInstalled checks that the store has every step of so many Workflows.
func (s *site) wantInstalled(store client.Client, count int) {
	var workflows tinkv1.WorkflowList
	var hardware tinkv1.HardwareList
	s.must(errors.Join(store.List(s.Context(), &workflows), store.List(s.Context(), &hardware)))
	if len(workflows.Items) != count || len(hardware.Items) != len(s.machines) {
		s.Errorf("the store has %d Workflows and %d Hardware, want %d and %d", len(workflows.Items), len(hardware.Items), count, len(s.machines))
	}
	for _, workflow := range workflows.Items {
		undone := func(action tinkv1.Action) bool { return action.State != tinkv1.WorkflowStateSuccess }
		if status := workflow.Status; status.State != tinkv1.WorkflowStateSuccess || slices.ContainsFunc(status.Tasks[0].Actions, undone) {
			s.Errorf("Workflow %s: %+v", workflow.Name, status)
		}
	}
	for _, object := range hardware.Items {
		if *object.Spec.Interfaces[0].Netboot.AllowPXE {
			s.Errorf("%s may still netboot", object.Name)
		}
	}
}
