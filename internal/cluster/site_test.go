package cluster

import (
	_ "embed"
	"errors"
	"os"
	"strings"
	"testing"

	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/ingot/ingot/api/infrastructure/v1beta1"
	"github.com/ingot/ingot/internal/input"
	"github.com/ingot/ingot/internal/input/clusterfile"
	"github.com/ingot/ingot/workflows"
)

// The file has one control plane node and two workers. The rows are three machines of each type.
var (
	//go:embed testdata/cluster.yaml
	clusterText string
	//go:embed testdata/hardware.csv
	rowsText string
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// planFor is a command's plan for the files, with pairs of old and new text changed. An image counts as another if its name is,
// and only own.img is one that Ingot has built.
func planFor(t *testing.T, s *State, flags clusterfile.Choices, changes ...string) *Plan {
	t.Helper()
	t.Chdir(t.TempDir())
	change := strings.NewReplacer(changes...).Replace
	must(t, os.WriteFile("c.yaml", []byte(change(clusterText)), 0o600), os.WriteFile("h.csv", []byte(change(rowsText)), 0o600))
	file, findings := clusterfile.ReadFile("c.yaml")
	files, findings := input.Check(file, findings, "h.csv", input.Options{Flags: flags, Preview: workflows.Preview})
	if findings.HasErrors() {
		t.Fatal(findings)
	}
	p, _ := NewPlan(s, files)
	p.Ask(nil)
	for _, g := range p.groups {
		g.image = groupImage{isOther: !g.isNew() && !g.hasImageName()}
		g.image.ready.Manifest.KubernetesVersion = "v1.34.3"
		g.image.ready.Manifest.HasKeepalived = strings.HasSuffix(g.OSImageURL, "/own.img")
		if findings := p.findUpgrade(Sources{}, g); findings.HasErrors() {
			t.Fatal(findings)
		}
		p.setImage(g, g.image)
	}
	return p
}

func newPlan(t *testing.T, changes ...string) *Plan {
	return planFor(t, &State{Name: "edge"}, clusterfile.Choices{}, changes...)
}

// ordered is the store once Cluster API has been told of a plan, and has no Machine yet.
func ordered(t *testing.T, p *Plan) *State {
	s := &State{Name: "edge"}
	s.CAPI.UID = "uid"
	for _, g := range p.groups {
		objects, err := g.Objects(p.File)
		must(t, err)
		s.templates = append(s.templates, *objects.Templates[0].(*infrav1.TinkerbellMachineTemplate))
		switch owner := objects.Owner.(type) {
		case *controlplanev1.KubeadmControlPlane:
			s.controlPlane = *owner
		case *clusterv1.MachineDeployment:
			s.workers = append(s.workers, *owner)
			s.configs = append(s.configs, *objects.Templates[1].(*bootstrapv1.KubeadmConfigTemplate))
		}
	}
	return s
}

// running is the store once the files have become a cluster of cp-1, w-1 and w-2.
func running(t *testing.T, changes ...string) *State {
	s := ordered(t, newPlan(t, changes...))
	s.CAPI.Status.Initialization.ControlPlaneInitialized = new(true)
	s.addNode("cp-1", 0).Owner.Status.NodeRef.Name = "cp-1"
	s.addNode("w-1", 1).Owner.Status.NodeRef.Name = "w-1"
	s.addNode("w-2", 1).Owner.Status.NodeRef.Name = "w-2"
	return s
}

// addNode has the group at an index choose a machine.
func (s *State) addNode(name string, group int) *Node {
	n := &Node{}
	n.Hardware.Name = name
	n.Owner.Labels = map[string]string{clusterv1.MachineControlPlaneLabel: ""}
	if group > 0 {
		n.Owner.Labels = map[string]string{clusterv1.MachineDeploymentNameLabel: s.workers[group-1].Name}
	}
	n.Machine.Annotations = map[string]string{clusterv1.TemplateClonedFromNameAnnotation: s.templates[group].Name}
	s.Nodes = append(s.Nodes, n)
	return n
}
