package cluster

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	anywherev1 "github.com/ingot/ingot/api/anywhere/v1alpha1"
	"github.com/ingot/ingot/internal/cluster/render"
	"github.com/ingot/ingot/internal/input/clusterfile"
)

func TestWhatAnUpgradeDoes(t *testing.T) {
	const replaces = "md-0: install with a new %s from now on; md-0: drain and replace w-1, w-2 in turn; what is on their disks, local volumes too, is lost; md-0: erase, as needed, w-3"
	const patches = "update the OS's packages on %s in turn; each is drained if its pods have somewhere to go, and restarts if it must"
	const inPlace = "md-0: change %s in place, on w-1, w-2 in turn; only what uses them restarts"
	for name, test := range map[string]struct {
		before, changes, remove []string
		plan, refusal           string
	}{
		"nothing":         {},
		"only lines move": {changes: []string{"kind: Cluster\n", "kind: Cluster\n\n# A comment.\n"}},
		"grow":            {changes: []string{"count: 2", "count: 3"}, plan: "md-0: grow from 2 to 3; md-0: erase, as needed, w-3"},
		"shrink":          {changes: []string{"count: 2", "count: 1"}, plan: "md-0: shrink from 2 to 1; md-0: drain and release w-2"},
		"shrink by name":  {changes: []string{"count: 2", "count: 1"}, remove: []string{"w-1"}, plan: "md-0: shrink from 2 to 1; md-0: drain and release w-1"},
		"a named node is no spare": {
			changes: []string{"count: 2", "count: 1", "/w.img", "/w2.img"}, remove: []string{"w-1"},
			plan: "md-0: shrink from 2 to 1; md-0: drain and release w-1; " + strings.Replace(fmt.Sprintf(replaces, "osImageURL"), "w-1, ", "", 1),
		},
		"no worker is left": {
			changes: []string{"count: 2", "count: 0"},
			plan:    "md-0: shrink from 2 to 0; md-0: drain and release w-2, w-1; leave pods nowhere to run, until you run: kubectl taint nodes --all node-role.kubernetes.io/control-plane-",
		},
		"labels":            {changes: []string{"count: 2", "count: 2, labels: {a: b}"}, plan: "md-0: change the nodes' labels"},
		"workers' image":    {changes: []string{"/w.img", "/w2.img"}, plan: fmt.Sprintf(replaces, "osImageURL")},
		"workers' file":     {changes: []string{"hello", "goodbye"}, plan: fmt.Sprintf(inPlace, "files")},
		"a switch goes off": {changes: []string{"count: 2", "count: 2, kubeletConfiguration: {serializeImagePulls: false}"}, plan: fmt.Sprintf(inPlace, "kubeletConfiguration")},
		"no spare":          {changes: []string{"/w.img", "/w2.img", "count: 2", "count: 3"}, refusal: "no spare machine"},
		"another group": {
			changes: []string{"md-0, count: 2", "md-1, count: 1"},
			plan:    "md-1: add the group, with 1 node; md-0: remove the group; md-0: drain and release w-2, w-1; md-1: erase, as needed, w-1",
		},
		"the control plane's image": {changes: []string{"/cp.img", "/cp2.img"}, refusal: "osImageURL: has changed since the cluster was made: the only control plane node would have to be erased"},
		"the version": {
			changes: []string{`"1.34"`, `"1.35"`},
			plan: "control-plane: take a backup, and upgrade cp-1 from v1.34.3 to 1.35 in place; the API is down for a moment, and pods run on; " +
				"md-0: then drain and upgrade w-1, w-2 in turn, from v1.34.3 to 1.35, in place; they keep their volumes",
		},
		"a file and a command": {changes: []string{"hello}]", "goodbye}], preKubeadmCommands: [id]"}, plan: fmt.Sprintf(replaces, "files, preKubeadmCommands")},
		"an image for later": {
			changes: []string{"/cp.img", "/cp2.img", "count: 1", "count: 1, upgradeRolloutStrategy: {type: InPlace}"},
			plan:    "control-plane: use the new osImageURL for later installs; the nodes keep their OS",
		},
		"the pods' range": {changes: []string{"10.244.", "10.245."}, refusal: "clusterNetwork.pods: has changed"},
		"three for one": {changes: []string{"count: 1", "count: 3"}, plan: "control-plane: grow from 1 to 3; " +
			"control-plane: change what holds the endpoint in place, on cp-1 in turn; only what uses them restarts; control-plane: erase, as needed, cp-2, cp-3"},
		"three behind a balancer": {
			before: []string{"count: 1", "count: 1, skipLoadBalancerDeployment: true"}, changes: []string{"count: 1", "count: 3, skipLoadBalancerDeployment: true"},
			plan: "control-plane: grow from 1 to 3; " +
				"control-plane: change how further nodes join in place, on cp-1 in turn; only what uses them restarts; control-plane: erase, as needed, cp-2, cp-3",
		},
		"the OS's packages": {changes: []string{"  kubernetesVersion:", "  ingot: {osPackages: spring}\n  kubernetesVersion:"}, plan: "control-plane: " + fmt.Sprintf(patches, "cp-1") + "; md-0: " + fmt.Sprintf(patches, "w-1, w-2")},
	} {
		t.Run(name, func(t *testing.T) {
			u := planFor(t, running(t, test.before...), clusterfile.Choices{RemoveNodes: test.remove}, test.changes...)
			refusals := u.Decide(t.Context())
			if got := fmt.Sprint(refusals); !strings.Contains(got, test.refusal) || refusals.HasErrors() != (test.refusal != "") {
				t.Errorf("got the refusals %s, want %q", got, test.refusal)
			}
			if got := strings.Join(u.Steps(), "; "); test.refusal == "" && got != test.plan {
				t.Errorf("got the plan %q, want %q", got, test.plan)
			}
		})
	}
}

func TestAResumedUpgradeLeavesOutTheNodesThatAreDone(t *testing.T) {
	s := running(t)
	s.Nodes[1].Owner.Name = "done"
	s.Object.Status.Nodes = map[string]anywherev1.NodeRecord{"done": {KubernetesVersion: "1.35"}}
	u := planFor(t, s, clusterfile.Choices{}, `"1.34"`, `"1.35"`)
	const want = "md-0: then drain and upgrade w-2 in turn"
	if refusals := u.Decide(t.Context()); refusals.HasErrors() || !strings.Contains(strings.Join(u.Steps(), "; "), want) {
		t.Errorf("got %v and %q, want %q", refusals, u.Steps(), want)
	}
}

func TestThePlanNamesEveryMachineThatItMayErase(t *testing.T) {
	const second = "machineGroupRef: {name: w}}\n  - {name: md-1, count: 1, machineGroupRef: {name: w}}"
	for want, test := range map[string]struct {
		changes []string
		earlier func(*State)
	}{
		"md-0: erase, as needed, cp-2; md-1: erase, as needed, cp-3": {
			[]string{"count: 2", "count: 3", "machineGroupRef: {name: w}}", second, "2.11,24,192.0.2.1,192.0.2.1,type=cp", "2.11,24,192.0.2.1,192.0.2.1,type=w", "2.12,24,192.0.2.1,192.0.2.1,type=cp", "2.12,24,192.0.2.1,192.0.2.1,type=w"},
			func(*State) {},
		},
		"md-0: erase, as needed, w-2":                            {nil, func(f *State) { f.Nodes = f.Nodes[:2] }},
		"md-0: erase, as needed, w-1":                            {nil, func(f *State) { f.Nodes[1].Owner.Status.NodeRef.Name = "" }},
		"md-0: go on replacing w-1; md-0: erase, as needed, w-3": {nil, func(f *State) { f.Nodes[1].Machine.Annotations[clusterv1.TemplateClonedFromNameAnnotation] = "older" }},
	} {
		s := running(t)
		test.earlier(s)
		u := planFor(t, s, clusterfile.Choices{}, test.changes...)
		if refusals := u.Decide(t.Context()); refusals != nil || !strings.HasSuffix(strings.Join(u.Steps(), "; "), want) {
			t.Errorf("got %v and %q, want %q last", refusals, u.Steps(), want)
		}
	}
}

// A newer Ingot that took other digests of the same file would replace every worker.
func TestTheSettingsDigestsNeverChange(t *testing.T) {
	plan := newPlan(t)
	const want = `[{"clusterNetwork.nodes":"c2356069e9","clusterNetwork.pods":"9b8392f8b8","clusterNetwork.services":"07b6bc1105","cniConfig":"5b3f874c3d",` +
		`"endpoint":"222a12abd2","hardwareSelector":"e57523b66c","hostOSConfiguration":"9c1bf5700c","kubernetesVersion":"1af974ca1e","osImageURL":"d352ecfbb7"},` +
		`{"clusterNetwork.nodes":"c2356069e9","clusterNetwork.pods":"9b8392f8b8","clusterNetwork.services":"07b6bc1105","cniConfig":"5b3f874c3d",` +
		`"endpoint":"222a12abd2","files":"d45ee713c8","hardwareSelector":"233fdf8f08","kubernetesVersion":"1af974ca1e","osImageURL":"9f1906e528"}]`
	if got := jsonOf(t, []map[string]string{plan.groups[0].Origin.Settings, plan.groups[1].Origin.Settings}); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestWhenAClusterHasItsShape(t *testing.T) {
	for name, spoil := range map[string]func(*State){
		"a node is missing":   func(f *State) { f.Nodes = f.Nodes[:2] },
		"a node is leaving":   func(f *State) { f.Nodes[1].Owner.DeletionTimestamp = new(metav1.Now()) },
		"a node is outdated":  func(f *State) { f.workers[0].Spec.Template.Spec.InfrastructureRef.Name = "newer" },
		"a group is to go":    func(f *State) { f.workers = nil },
		"a group is to halve": func(f *State) { f.workers[0].Spec.Replicas = new(int32(1)) },
	} {
		f := running(t)
		before := f.HasItsShape()
		if spoil(f); !before || f.HasItsShape() {
			t.Errorf("%s: got %t and then %t, want true and then false", name, before, f.HasItsShape())
		}
	}
}

func TestWhoHoldsTheEndpoint(t *testing.T) {
	const ownTemplate = "{type: cp}, templateOverride: 'tasks: [{name: a, worker: \"{{.device_1}}\", actions: [{name: a, image: reboot}]}]',"
	holders := map[string]string{"NIC": `EXTRA_ADDRESS: \"192.0.2.180\"`, "kube-vip": "kube-vip.yaml", "lo": "192.0.2.180/32 dev lo", "keepalived": "keepalived.sh"}
	for want, changes := range map[string][]string{
		"NIC":        nil,
		"kube-vip":   {"count: 1", "count: 3"},
		"keepalived": {"count: 1", "count: 3", "/cp.img", "/own.img"},
		"lo":         {"{type: cp},", ownTemplate},
		"balancer":   {"count: 1", "count: 3, skipLoadBalancerDeployment: true"},
	} {
		plan := newPlan(t, changes...)
		objects, err := plan.groups[0].Objects(plan.File)
		for holder, sign := range holders {
			if strings.Contains(jsonOf(t, objects), sign) != (holder == want) || err != nil {
				t.Errorf("want the endpoint held by the %s, and the objects say otherwise of the %s: %v", want, holder, err)
			}
		}
	}
}

func jsonOf[T any](t *testing.T, value T) string {
	text, err := json.Marshal(value)
	must(t, err)
	return string(text)
}

// Another machine would have none of the cluster's data.
func TestTheOnlyControlPlaneNodeIsNeverReplaced(t *testing.T) {
	s := running(t)
	s.Nodes = s.Nodes[1:]
	p := planFor(t, s, clusterfile.Choices{})
	if findings := p.Decide(t.Context()); findings != nil || p.StartsAgain || p.Erased() != nil {
		t.Errorf("got %v; it starts again: %t, and erases %v", findings, p.StartsAgain, p.Erased())
	}
}

func TestARunningClusterCannotGainIPv6(t *testing.T) {
	p := planFor(t, running(t), clusterfile.Choices{})
	file := *p.Inputs.Cluster
	file.IPv6 = clusterfile.IPv6{Pods: netip.MustParsePrefix("fd00:a::/56"), Services: netip.MustParsePrefix("fd00:b::/112")}
	g := p.groups[0]
	g.Origin.Settings = render.Settings(&file, g.NodeGroup, true)
	if refused, _ := g.sortChanges(); !slices.Equal(refused, []string{"clusterNetwork.pods", "clusterNetwork.services"}) {
		t.Errorf("got %q as what needs a new install, want both ranges", refused)
	}
}
