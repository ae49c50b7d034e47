package app

import (
	"fmt"
	"os"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/ingot/ingot/internal/input"
)

const fleetFile = `apiVersion: anywhere.eks.amazonaws.com/v1alpha1
kind: Cluster
metadata: {name: edge}
spec:
  kubernetesVersion: "1.34"
  datacenterRef: {name: edge}
  clusterNetwork:
    pods: {cidrBlocks: [10.244.0.0/16]}
    services: {cidrBlocks: [10.96.0.0/12]}
  controlPlaneConfiguration: {count: 1, endpoint: {host: 192.0.2.180}, machineGroupRef: {name: cp}}
  workerNodeGroupConfigurations:
  - {name: md-0, count: 2, machineGroupRef: {name: w}}
---
apiVersion: anywhere.eks.amazonaws.com/v1alpha1
kind: TinkerbellDatacenterConfig
metadata: {name: edge}
spec: {tinkerbellIP: 192.0.2.190}
---
apiVersion: anywhere.eks.amazonaws.com/v1alpha1
kind: TinkerbellMachineConfig
metadata: {name: cp}
spec: {hardwareSelector: {type: cp}, osImageURL: /cp.img, hostOSConfiguration: {ntpConfiguration: {servers: [192.0.2.1]}}}
---
apiVersion: anywhere.eks.amazonaws.com/v1alpha1
kind: TinkerbellMachineConfig
metadata: {name: w}
spec: {hardwareSelector: {type: w}, osImageURL: /w.img, files: [{path: /etc/motd, content: hello}]}
`

// planFor reads fleetFile, with pairs of old and new text changed, beside three machines of each type.
func planFor(t *testing.T, without []string, changes ...string) *Plan {
	t.Helper()
	csv := "hostname,mac,ip_address,netmask,gateway,nameservers,labels,disk\n"
	for i, name := range []string{"cp-1", "cp-2", "cp-3", "w-1", "w-2", "w-3"} {
		csv += fmt.Sprintf("%s,02:00:00:00:00:0%d,192.0.2.1%[2]d,24,192.0.2.1,192.0.2.1,type=%s,auto\n", name, i, name[:len(name)-2])
	}
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{"c.yaml": fleetFile, "h.csv": csv} {
		if err := os.WriteFile(name, []byte(strings.NewReplacer(changes...).Replace(text)), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	plan, findings := load(Request{ClusterFile: "c.yaml", HardwareFile: "h.csv"}, input.Options{Without: without}, nil)
	if findings.HasErrors() {
		t.Fatal(findings)
	}
	return plan
}

// runningFleet is the store once fleetFile has become a cluster of cp-1, w-1 and w-2.
func runningFleet(t *testing.T) *fleet {
	plan := planFor(t, nil)
	objects, err := plan.objects()
	if err != nil {
		t.Fatal(err)
	}
	f := &fleet{}
	add := func(name, label, value, template string) {
		n := &node{}
		n.hardware.Name, n.owner.Status.NodeRef.Name, n.owner.Labels = name, name, map[string]string{label: value}
		n.machine.Annotations = map[string]string{clusterv1.TemplateClonedFromNameAnnotation: template}
		f.nodes = append(f.nodes, n)
	}
	for _, object := range objects {
		switch object := object.(type) {
		case *controlplanev1.KubeadmControlPlane:
			f.controlPlane = *object
			add("cp-1", clusterv1.MachineControlPlaneLabel, "", object.Spec.MachineTemplate.Spec.InfrastructureRef.Name)
		case *clusterv1.MachineDeployment:
			f.workers = append(f.workers, *object)
			add("w-1", clusterv1.MachineDeploymentNameLabel, object.Name, object.Spec.Template.Spec.InfrastructureRef.Name)
			add("w-2", clusterv1.MachineDeploymentNameLabel, object.Name, object.Spec.Template.Spec.InfrastructureRef.Name)
		}
	}
	return f
}

func TestWhatAnUpgradeDoes(t *testing.T) {
	const replaces = "md-0: install with a new %s from now on; md-0: drain and replace w-1, w-2 in turn; what is on their disks, local volumes too, is lost; md-0: erase, as needed, w-3"
	for name, test := range map[string]struct {
		changes, remove []string
		plan, refusal   string
	}{
		"nothing":         {},
		"only lines move": {changes: []string{"kind: Cluster\n", "kind: Cluster\n\n# A comment.\n"}},
		"grow":            {changes: []string{"count: 2", "count: 3"}, plan: "md-0: grow from 2 to 3; md-0: erase, as needed, w-3"},
		"shrink":          {changes: []string{"count: 2", "count: 1"}, plan: "md-0: shrink from 2 to 1; md-0: drain and release w-2"},
		"shrink by name":  {changes: []string{"count: 2", "count: 1"}, remove: []string{"w-1"}, plan: "md-0: shrink from 2 to 1; md-0: drain and release w-1"},
		"name, no shrink": {remove: []string{"cp-1"}, refusal: "is not a worker of a group that shrinks"},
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
		"workers' file":     {changes: []string{"hello", "goodbye"}, plan: fmt.Sprintf(replaces, "files")},
		"a switch goes off": {changes: []string{"count: 2", "count: 2, kubeletConfiguration: {serializeImagePulls: false}"}, plan: fmt.Sprintf(replaces, "kubeletConfiguration")},
		"no spare":          {changes: []string{"/w.img", "/w2.img", "count: 2", "count: 3"}, refusal: "no spare machine"},
		"another group": {
			changes: []string{"md-0, count: 2", "md-1, count: 1"},
			plan:    "md-1: add the group, with 1 node; md-0: remove the group; md-0: drain and release w-2, w-1; md-1: erase, as needed, w-1",
		},
		"the control plane's image": {changes: []string{"/cp.img", "/cp2.img"}, refusal: "osImageURL: has changed since the cluster was made: the only control plane node would have to be erased"},
		"the version":               {changes: []string{`"1.34"`, `"1.35"`}, refusal: "kubernetesVersion: has changed"},
		"the pods' range":           {changes: []string{"10.244.", "10.245."}, refusal: "clusterNetwork.pods: has changed"},
		"three for one":             {changes: []string{"count: 1", "count: 3"}, refusal: "holds the endpoint's address for good"},
	} {
		t.Run(name, func(t *testing.T) {
			u := &Upgrade{fleet: runningFleet(t), Plan: planFor(t, test.remove, test.changes...)}
			refusals := append(u.compare(test.remove, nil), u.planErasures()...)
			if got := fmt.Sprint(refusals); !strings.Contains(got, test.refusal) || refusals.HasErrors() != (test.refusal != "") {
				t.Errorf("got the refusals %s, want %q", got, test.refusal)
			}
			if got := strings.Join(u.Steps(), "; "); test.refusal == "" && got != test.plan {
				t.Errorf("got the plan %q, want %q", got, test.plan)
			}
		})
	}
}

func TestThePlanNamesEveryMachineThatItMayErase(t *testing.T) {
	const second = "machineGroupRef: {name: w}}\n  - {name: md-1, count: 1, machineGroupRef: {name: w}}"
	for want, test := range map[string]struct {
		changes []string
		earlier func(*fleet)
	}{
		"md-0: erase, as needed, cp-2; md-1: erase, as needed, cp-3": {
			[]string{"count: 2", "count: 3", "machineGroupRef: {name: w}}", second, "2.11,24,192.0.2.1,192.0.2.1,type=cp", "2.11,24,192.0.2.1,192.0.2.1,type=w", "2.12,24,192.0.2.1,192.0.2.1,type=cp", "2.12,24,192.0.2.1,192.0.2.1,type=w"},
			func(*fleet) {},
		},
		"md-0: erase, as needed, w-2":                            {nil, func(f *fleet) { f.nodes = f.nodes[:2] }},
		"md-0: erase, as needed, w-1":                            {nil, func(f *fleet) { f.nodes[1].owner.Status.NodeRef.Name = "" }},
		"md-0: go on replacing w-1; md-0: erase, as needed, w-3": {nil, func(f *fleet) { f.nodes[1].machine.Annotations[clusterv1.TemplateClonedFromNameAnnotation] = "older" }},
	} {
		u := &Upgrade{fleet: runningFleet(t), Plan: planFor(t, nil, test.changes...)}
		test.earlier(u.fleet)
		if refusals := append(u.compare(nil, nil), u.planErasures()...); refusals != nil || !strings.HasSuffix(strings.Join(u.Steps(), "; "), want) {
			t.Errorf("got %v and %q, want %q last", refusals, u.Steps(), want)
		}
	}
}

// A newer Ingot that took other digests of the same file would replace every worker.
func TestTheSettingsDigestsNeverChange(t *testing.T) {
	plan := planFor(t, nil)
	const want = `[{"clusterNetwork.nodes":"c2356069e9","clusterNetwork.pods":"9b8392f8b8","clusterNetwork.services":"07b6bc1105","cniConfig":"5b3f874c3d",` +
		`"endpoint":"222a12abd2","hardwareSelector":"e57523b66c","hostOSConfiguration":"9c1bf5700c","kubernetesVersion":"1af974ca1e","osImageURL":"d352ecfbb7"},` +
		`{"clusterNetwork.nodes":"c2356069e9","clusterNetwork.pods":"9b8392f8b8","clusterNetwork.services":"07b6bc1105","cniConfig":"5b3f874c3d",` +
		`"endpoint":"222a12abd2","files":"d45ee713c8","hardwareSelector":"233fdf8f08","kubernetesVersion":"1af974ca1e","osImageURL":"9f1906e528"}]`
	if got := jsonOf([]settings{plan.groups[0].settings, plan.groups[1].settings}); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestWhenAClusterHasItsShape(t *testing.T) {
	for name, spoil := range map[string]func(*fleet){
		"a node is missing":   func(f *fleet) { f.nodes = f.nodes[:2] },
		"a node is leaving":   func(f *fleet) { f.nodes[1].owner.DeletionTimestamp = new(metav1.Now()) },
		"a node is outdated":  func(f *fleet) { f.workers[0].Spec.Template.Spec.InfrastructureRef.Name = "newer" },
		"a group is to go":    func(f *fleet) { f.workers = nil },
		"a group is to halve": func(f *fleet) { f.workers[0].Spec.Replicas = new(int32(1)) },
	} {
		f := runningFleet(t)
		before := f.hasItsShape()
		if spoil(f); !before || f.hasItsShape() {
			t.Errorf("%s: got %t and then %t, want true and then false", name, before, f.hasItsShape())
		}
	}
}

func TestWhoHoldsTheEndpoint(t *testing.T) {
	const ownTemplate = "{type: cp}, templateOverride: 'tasks: [{name: a, worker: w, actions: [{name: a, image: reboot}]}]',"
	holders := map[string]string{"NIC": `EXTRA_ADDRESS: \"192.0.2.180\"`, "kube-vip": "kube-vip.yaml", "lo": "192.0.2.180/32 dev lo"}
	for want, changes := range map[string][]string{
		"NIC":      nil,
		"kube-vip": {"count: 1", "count: 3"},
		"lo":       {"{type: cp},", ownTemplate},
		"balancer": {"count: 1", "count: 3, skipLoadBalancerDeployment: true"},
	} {
		plan := planFor(t, nil, changes...)
		objects, err := plan.objects()
		for holder, sign := range holders {
			if strings.Contains(jsonOf(objects), sign) != (holder == want) || err != nil {
				t.Errorf("want the endpoint held by the %s, and the objects say otherwise of the %s: %v", want, holder, err)
			}
		}
	}
}
