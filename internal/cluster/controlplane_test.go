package cluster

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/cluster/nodesettings"
	"github.com/ingot/ingot/internal/input/clusterfile"
)

func runningThree(t *testing.T) *State {
	s := running(t, "count: 1", "count: 3")
	for _, name := range []string{"cp-2", "cp-3"} {
		s.addNode(name, 0).Owner.Status.NodeRef.Name = name
	}
	for _, n := range s.Nodes {
		n.Hardware.Spec.Interfaces = []tinkv1.Interface{{DHCP: &tinkv1.DHCP{MAC: "02:00:00:00:00:01", IP: &tinkv1.IP{Address: "192.0.2.99"}}}}
	}
	return s
}

func TestAControlPlaneNodeIsReplacedOnlyIfEtcdOutlivesThat(t *testing.T) {
	for _, test := range []struct{ replaced, ready, refusal string }{
		{"cp-2", "cp-1 cp-2 cp-3", ""},
		{"cp-2", "cp-1 cp-3", ""},
		{"cp-2", "cp-1 cp-2", "would not leave more than half"},
		{"w-1", "cp-1 cp-2 cp-3", "is not a control plane node"},
	} {
		p := planFor(t, runningThree(t), clusterfile.Choices{}, "count: 1", "count: 3")
		p.live = &liveNodes{volumes: map[string][]string{}}
		for name := range strings.FieldsSeq(test.ready) {
			ready := corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}}
			p.live.nodes = append(p.live.nodes, corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: ready})
		}
		findings := append(p.Replace(test.replaced), p.Decide(t.Context())...)
		if findings.HasErrors() != (test.refusal != "") || !strings.Contains(fmt.Sprint(findings), test.refusal) {
			t.Errorf("%+v: got %v", test, findings)
		}
		if losses := p.Losses(); test.refusal == "" && (len(losses) != 1 || losses[0].Machine != test.replaced || !p.Boots()) {
			t.Errorf("%+v: it would ask about %v", test, losses)
		}
	}
}

// Two kinds of holder would both take the address.
func TestARunningControlPlaneKeepsItsHolder(t *testing.T) {
	p := planFor(t, runningThree(t), clusterfile.Choices{}, "count: 1", "count: 3, upgradeRolloutStrategy: {type: InPlace}", "/cp.img", "/own.img")
	if holder := p.groups[0].Holder; holder != nodesettings.ByKubeVIP {
		t.Errorf("got %q", holder)
	}
}

func TestOnlyAClusterOfOneNodeGetsANewOS(t *testing.T) {
	alone := []string{"count: 2", "count: 0"}
	for name, test := range map[string]struct {
		changes []string
		want    bool
	}{
		"the image":                 {[]string{"/cp.img", "/cp2.img"}, true},
		"nothing":                   {nil, false},
		"the image for later":       {[]string{"/cp.img", "/cp2.img", "count: 1", "count: 1, upgradeRolloutStrategy: {type: InPlace}"}, false},
		"the image and version":     {[]string{"/cp.img", "/cp2.img", `"1.34"`, `"1.35"`}, false},
		"the image and pods' range": {[]string{"/cp.img", "/cp2.img", "10.244.", "10.245."}, false},
	} {
		s := running(t, alone...)
		s.Nodes = s.Nodes[:1]
		if got := planFor(t, s, clusterfile.Choices{}, append(test.changes, alone...)...).GetsNewOS(); got != test.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
	if planFor(t, running(t), clusterfile.Choices{}, "/cp.img", "/cp2.img").GetsNewOS() {
		t.Error("a cluster with workers gets a new OS")
	}
}

func TestARestoreLeavesAloneACoreDNSThatKubeadmDoesNotKnow(t *testing.T) {
	for data, skipped := range map[string][]string{"": nil, "/data.tar.zst": {"addon/coredns"}} {
		p := newPlan(t)
		g := p.groups[0]
		g.Data, g.Image.Manifest.CoreDNSImageTag = data, "v1.13.2"
		objects, err := g.Objects(p.File)
		if got := objects.Config.InitConfiguration.SkipPhases; err != nil || fmt.Sprint(got) != fmt.Sprint(skipped) {
			t.Errorf("with the data %q, got %v and %v", data, got, err)
		}
	}
}
