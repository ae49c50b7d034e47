package cluster

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	anywherev1 "github.com/ingot/ingot/api/anywhere/v1alpha1"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/cluster/backup"
	"github.com/ingot/ingot/internal/cluster/nodesettings"
	"github.com/ingot/ingot/internal/input/clusterfile"
)

var ownEncryption = []string{"{count: 1,", "{count: 1, apiServerExtraArgs: {encryption-provider-config: /etc/own.yaml},"}

// takingOver is the plan of a recovery or a restore.
func takingOver(t *testing.T, takeover anywherev1.Takeover, changes ...string) *Plan {
	p := newPlan(t, changes...)
	p.TakeOver(takeover, nil, nil)
	for _, g := range p.groups {
		p.setImage(g, g.image)
	}
	return p
}

// ofAnEarlierRelease is a running cluster with none of today's defaults.
func ofAnEarlierRelease(t *testing.T) *State {
	s := running(t)
	earlier := ordered(t, takingOver(t, anywherev1.Takeover{}))
	s.controlPlane.Spec.KubeadmConfigSpec = earlier.controlPlane.Spec.KubeadmConfigSpec
	s.configs[0].Spec = earlier.configs[0].Spec
	return s
}

func TestNodesKeepTheDefaultsThatTheyWereInstalledWith(t *testing.T) {
	type defaults struct{ encrypts, hardensControlPlane, hardensWorkers bool }
	change := func(s *State, changes ...string) *Plan { return planFor(t, s, clusterfile.Choices{}, changes...) }
	newName := []string{"{count: 1,", "{count: 1, certSans: [api.example.com],"}
	for name, test := range map[string]struct {
		plan *Plan
		want defaults
	}{
		"a new cluster":                {newPlan(t), defaults{true, true, true}},
		"with the user's encryption":   {newPlan(t, ownEncryption...), defaults{false, true, true}},
		"that has left the file since": {change(running(t, ownEncryption...)), defaults{false, true, true}},
		"a change in place":            {change(running(t), newName...), defaults{true, true, true}},
		"the same on an older cluster": {change(ofAnEarlierRelease(t), newName...), defaults{}},
		"its workers installed anew":   {change(ofAnEarlierRelease(t), "/w.img", "/next.img"), defaults{false, false, true}},
		"a recovery":                   {takingOver(t, anywherev1.Takeover{HasEncryptionKey: true, IsHardened: true}), defaults{true, true, true}},
		"a recovery of an older one":   {takingOver(t, anywherev1.Takeover{}), defaults{}},
		"a restore of an older one":    {takingOver(t, anywherev1.Takeover{Data: "/data"}), defaults{true, true, false}},
		"a restore of the user's own":  {takingOver(t, anywherev1.Takeover{Data: "/data"}, ownEncryption...), defaults{false, true, false}},
	} {
		plane, planeErr := test.plan.groups[0].Objects(test.plan.File)
		workers, workersErr := test.plan.groups[1].Objects(test.plan.File)
		must(t, planeErr, workersErr)
		got := defaults{nodesettings.EncryptsSecrets(plane.Config), nodesettings.IsHardened(plane.Config), nodesettings.IsHardened(workers.Config)}
		if got != test.want || nodesettings.EncryptsSecrets(workers.Config) {
			t.Errorf("%s: got %+v, want %+v, and no key on a worker", name, got, test.want)
		}
	}
	if p := change(ofAnEarlierRelease(t)); p.ChangesNodes() {
		t.Errorf("an older cluster would be changed unasked: %q", p.Steps())
	}
}

func TestNoFileTakesTheKeyAway(t *testing.T) {
	for name, p := range map[string]*Plan{
		"a running cluster": planFor(t, running(t), clusterfile.Choices{}, ownEncryption...),
		"a restore":         takingOver(t, anywherev1.Takeover{Data: "/data", HasEncryptionKey: true}, ownEncryption...),
	} {
		atTheFlag := func(f finding.Finding) bool { return f.Line == 10 && f.Value == "/etc/own.yaml" }
		if findings := p.Decide(t.Context()); !findings.HasErrors() || !slices.ContainsFunc(findings, atTheFlag) {
			t.Errorf("%s: got %v, want an error at the flag", name, findings)
		}
	}
}

func TestTheKeyGoesFromTheStoreThroughABackupIntoAnother(t *testing.T) {
	r, ctx := newRound(t), t.Context()
	r.controlPlane = running(t).controlPlane
	for _, secret := range (backup.Keys{}).Secrets(Key(r.Name)) {
		must(t, r.store.Create(ctx, secret))
	}
	if _, err := r.storedKeys(ctx, r.store); !apierrors.IsNotFound(err) {
		t.Errorf("a backup with no key got %v", err)
	}

	must(t, r.addKeys(ctx, newPlan(t)))
	if err := r.addKeys(ctx, newPlan(t)); !apierrors.IsAlreadyExists(err) {
		t.Errorf("a second key got %v", err)
	}
	saved, err := r.storedKeys(ctx, r.store)
	if must(t, err); !saved.HasEncryption() {
		t.Fatal("the backup has no key")
	}

	must(t, r.store.Create(ctx, KeysSecret(r.Name, saved)))
	for isGone := false; !isGone; must(t, err) {
		isGone, err = Remove(ctx, r.store, r.store, r.Name)
	}
	stored := nodesettings.EncryptionSecret(r.Name, nil)
	if err := r.store.Get(ctx, Key(stored.Name), stored); client.IgnoreNotFound(err) != nil || err == nil {
		t.Fatalf("after the cluster's deletion, its key gives %v", err)
	}
	if err := r.addKeys(ctx, takingOver(t, anywherev1.Takeover{Data: "/data"})); !errors.As(err, new(rejection)) {
		t.Errorf("a restore that does not know of the key got %v", err)
	}
	must(t, r.addKeys(ctx, takingOver(t, anywherev1.Takeover{Data: "/data", HasEncryptionKey: true})))
	restored, err := r.storedKeys(ctx, r.store)
	if must(t, err); !bytes.Equal(restored[nodesettings.EncryptionEntry], saved[nodesettings.EncryptionEntry]) {
		t.Error("the restored cluster has another key")
	}
}
