package cluster

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	anywherev1 "github.com/ingot/ingot/api/anywhere/v1alpha1"
	"github.com/ingot/ingot/internal/cluster/render"
	"github.com/ingot/ingot/internal/input/clusterfile"
)

func withCilium(fields string) []string {
	return []string{"    pods:", "    cniConfig: {cilium: {" + fields + "}}\n    pods:"}
}

func TestSkipUpgradeInstallsCiliumOnlyAtCreation(t *testing.T) {
	skipping := withCilium("skipUpgrade: true")
	installed := func(status metav1.ConditionStatus) *State {
		s := running(t, skipping...)
		s.Object.Status.Conditions = []metav1.Condition{{Type: anywherev1.CiliumInstalled, Status: status}}
		return s
	}
	recovered := &State{Name: "edge"}
	for name, test := range map[string]struct {
		state      *State
		flag, want clusterfile.CNI
	}{
		"a new cluster":             {&State{Name: "edge"}, "", clusterfile.CNICilium},
		"with --cni none":           {&State{Name: "edge"}, clusterfile.CNINone, clusterfile.CNINone},
		"before the install":        {installed(metav1.ConditionFalse), "", clusterfile.CNICilium},
		"one that is recovered":     {recovered, "", clusterfile.CNINone},
		"after it":                  {installed(metav1.ConditionTrue), "", clusterfile.CNINone},
		"one that was made without": {running(t, skipping...), "", clusterfile.CNINone},
		"one that is taken over":    {running(t, withCilium("")...), "", clusterfile.CNINone},
	} {
		p := planFor(t, test.state, clusterfile.Choices{CNI: test.flag}, skipping...)
		if test.state == recovered {
			p.TakeOver(anywherev1.Takeover{}, nil, nil)
		}
		if got := p.fileForAddOns().CNI; got != test.want || p.Exists() && p.ChangesNodes() {
			t.Errorf("%s: got %s and the steps %q, want %s and none", name, got, p.Steps(), test.want)
		}
		// Stores hold this digest for such a file.
		if got := p.groups[0].Origin.Settings[render.CNISetting]; got != "30a0924a33" {
			t.Errorf("%s: got the digest %s", name, got)
		}
	}
}

func TestKubeVIPsImageIsResolvedWhereItIsUsed(t *testing.T) {
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/v2/" {
			http.NotFound(w, r)
		}
	}))
	defer registry.Close()
	image := registry.Listener.Addr().String() + "/kube-vip:v1"
	for count, isUsed := range map[string]bool{"count: 1": false, "count: 3": true, "count: 3, skipLoadBalancerDeployment: true": false} {
		p := planFor(t, &State{Name: "edge"}, clusterfile.Choices{KubeVIPImage: image}, "count: 1", count)
		findings := p.CheckAddOns(t.Context(), Sources{CacheDir: t.TempDir()})
		if findings.HasErrors() != isUsed || strings.Contains(fmt.Sprint(findings), image) != isUsed {
			t.Errorf("%s: got %v", count, findings)
		}
	}
}
