package workflows

import (
	"slices"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/workflows/internal/protocol"
)

func TestEachInstallReportsItsHostKeysOnce(t *testing.T) {
	const (
		first  = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIF4bDEgCSl5M0RL5KdURjVIIZmjJeT+N2WD+FjyJRH+A"
		second = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIF4bDEgCSl5M0RL5KdURjVIIZmjJeT+N2WD+FjyJRH+B"
	)
	m := startSite(t).newMachine(t)
	expect := func(when string, want ...string) {
		var hardware tinkv1.Hardware
		m.ok(m.store.Get(m.ctx, client.ObjectKey{Namespace: "default", Name: m.name}, &hardware))
		if got := hardware.Status.SSHHostKeys; !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", when, got, want)
		}
	}
	for name, key := range map[string]string{"one": first, "another": second} {
		m.order(name, oneTask("nocloud-seed"))
		agent := m.boot()
		reporter := m.reporter(agent)
		expect("during the install")
		m.finish(agent, "1.1")
		verdict := protocol.FirstBoot{Outcome: protocol.Succeeded, HostKeys: []string{"no key", key + " root@node\n* " + first}}
		m.ok(reporter.FirstBoot(m.ctx, verdict))
		expect("after the first boot", key)

		verdict.HostKeys = []string{first, second}
		m.ok(reporter.FirstBoot(m.ctx, verdict))
		expect("after a later report", key)
	}
}
