package bmc

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	bmcv1 "github.com/ingot/ingot/api/bmc/v1alpha1"
	"github.com/ingot/ingot/internal/store/apiserver/apiservertest"
)

func TestAJobAsksTheOSBeforeItCuts(t *testing.T) {
	s := newSite(t)
	willing, deaf, off := newMock(t), newMock(t), newMock(t)
	blunt := newMock(t, answers("GracefulShutdown", 400, ""))
	deaf.deaf.Store(true)
	cases := map[string]struct {
		*mock
		outcome, presses string
	}{
		"willing": {willing, "its BMC reports the power as off", "button"},
		"deaf":    {deaf, "its OS did not shut down in 3s, so the power was cut", "button"},
		"blunt":   {blunt, "would not ask the OS to shut down, so the power was cut", ""},
		"off":     {off, "its BMC reports the power as off", ""},
	}
	jobs := map[string]*bmcv1.Job{}
	for name, c := range cases {
		if c.mock != off {
			must(t, c.PowerOn())
		}
		s.add(row(t, name, "https", c.port, password))
		jobs[name] = s.order(name, name, ShutDown()...)
	}
	s.run()
	for name, c := range cases {
		s.awaitJob(jobs[name], bmcv1.Completed, c.outcome)
		message := jobs[name].Status.Conditions.Get(bmcv1.Completed).Message
		if c.IsOn() || c.history("button") != c.presses || strings.Contains(message, "cut") != strings.Contains(c.outcome, "cut") {
			t.Errorf("%s went %s, and its Job says %q", name, c.history(""), message)
		}
	}
}

func TestTheWaitForTheOSOutlastsARestart(t *testing.T) {
	usual := usualPatience.grace
	usualPatience.grace = time.Hour
	t.Cleanup(func() { usualPatience.grace = usual })
	s, m := newSite(t), newMock(t)
	m.deaf.Store(true)
	must(t, m.PowerOn())
	s.add(row(t, "a", "https", m.port, password))
	job, task := s.order("release", "a", ShutDown()...), &bmcv1.Task{}
	key := client.ObjectKey{Namespace: job.Namespace, Name: "release-task-0"}
	stop := s.run()
	apiservertest.Eventually(t, func() error {
		if err := s.Get(t.Context(), key, task); err != nil || !task.Status.Conditions.IsTrue(bmcv1.ShutdownRequested) {
			return fmt.Errorf("the Task has %+v: %w", task.Status, err)
		}
		return nil
	})
	stop()

	looks := strings.Count(m.history("login"), "login")
	stop = s.run()
	apiservertest.Eventually(t, func() error {
		if strings.Count(m.history("login"), "login") < looks+4 {
			return errors.New("the Task has not looked again")
		}
		return nil
	})
	stop()
	if !m.IsOn() || m.history("button") != "button" {
		t.Fatalf("the machine went %s, want it asked once and left on", m.history(""))
	}

	must(t, s.Get(t.Context(), key, task))
	task.Status.Conditions[0].LastUpdateTime.Time = time.Now().Add(-time.Hour)
	must(t, s.Status().Update(t.Context(), task))
	s.run()
	s.awaitJob(job, bmcv1.Completed, "the power was cut")
}

func TestIPMIAsksTheOS(t *testing.T) {
	port, dir := startIPMISim(t)
	b := bmcAt(t, "ipmi", port, password)
	_, err := b.SetPower(t.Context(), bmcv1.PowerOn)
	must(t, err)
	if err := b.AskToShutDown(t.Context(), 200*time.Millisecond, func() {}); !errors.Is(err, ErrStillOn) {
		t.Errorf("got %v, want the machine still on", err)
	}
	if _, err := os.Stat(filepath.Join(dir, "shutdown")); err != nil {
		t.Errorf("the simulator's OS was not asked: %v", err)
	}
	must(t, b.AskToShutDown(t.Context(), time.Minute, func() {
		must(t, os.WriteFile(filepath.Join(dir, "power"), []byte("0\n"), 0o600))
	}))
}
