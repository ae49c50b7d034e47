package cluster

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	anywherev1 "github.com/ingot/ingot/api/anywhere/v1alpha1"
	infrav1 "github.com/ingot/ingot/api/infrastructure/v1beta1"
	"github.com/ingot/ingot/internal/cluster/render"
	"github.com/ingot/ingot/internal/input/clusterfile"
)

// storedGroup is a node group as it was last ordered. It is zero for one that is new.
type storedGroup struct {
	// owner is the name of its KubeadmControlPlane or MachineDeployment, which is object, and workers is the latter.
	owner   string
	object  client.Object
	workers *clusterv1.MachineDeployment
	name    string
	count   int
	// template, config and version are those of its up-to-date nodes.
	template infrav1.TinkerbellMachineTemplate
	config   bootstrapv1.KubeadmConfigSpec
	version  string
	nodes    []*Node
}

func (g storedGroup) isOutdated(n *Node) bool {
	template, isCloned := n.Machine.Annotations[clusterv1.TemplateClonedFromNameAnnotation]
	return isCloned && template != g.template.Name
}

// hasItsShape tells whether the group has its count of up-to-date nodes, and no others.
func (g storedGroup) hasItsShape() bool {
	return len(g.nodes) == g.count && !slices.ContainsFunc(g.nodes, func(n *Node) bool { return n.Leaving() || g.isOutdated(n) })
}

// groups returns the control plane, and then the worker groups that are not being removed.
func (s *State) groups() []storedGroup {
	if !s.Exists() {
		return nil
	}
	groups := []storedGroup{{
		owner:    s.Name,
		object:   &s.controlPlane,
		config:   s.controlPlane.Spec.KubeadmConfigSpec,
		version:  s.controlPlane.Spec.Version,
		name:     clusterfile.ControlPlaneName,
		count:    int(ptr.Deref(s.controlPlane.Spec.Replicas, 1)),
		template: s.templateNamed(s.controlPlane.Spec.MachineTemplate.Spec.InfrastructureRef.Name),
		nodes:    s.Where((*Node).IsControlPlane),
	}}
	for i := range s.workers {
		workers := &s.workers[i]
		if !workers.DeletionTimestamp.IsZero() {
			continue
		}
		groups = append(groups, storedGroup{
			owner:    workers.Name,
			workers:  workers,
			object:   workers,
			config:   s.configNamed(workers.Spec.Template.Spec.Bootstrap.ConfigRef.Name).Spec.Template.Spec,
			version:  workers.Spec.Template.Spec.Version,
			name:     workers.Labels[render.PoolLabel],
			count:    int(ptr.Deref(workers.Spec.Replicas, 1)),
			template: s.templateNamed(workers.Spec.Template.Spec.InfrastructureRef.Name),
			nodes:    s.Where(func(n *Node) bool { return n.Owner.Labels[clusterv1.MachineDeploymentNameLabel] == workers.Name }),
		})
	}
	return groups
}

// templateNamed returns only the name of one that is missing.
func (s *State) templateNamed(name string) infrav1.TinkerbellMachineTemplate {
	for _, template := range s.templates {
		if template.Name == name {
			return template
		}
	}
	return infrav1.TinkerbellMachineTemplate{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

// configNamed returns only the name of one that is missing.
func (s *State) configNamed(name string) *bootstrapv1.KubeadmConfigTemplate {
	for i := range s.configs {
		if s.configs[i].Name == name {
			return &s.configs[i]
		}
	}
	return &bootstrapv1.KubeadmConfigTemplate{ObjectMeta: metav1.ObjectMeta{Namespace: anywherev1.SystemNamespace, Name: name}}
}

// IsToGo tells whether Cluster API is removing a node or is yet to: it is outdated, or its group is too large or gone.
func (s *State) IsToGo(n *Node) bool {
	for _, group := range s.groups() {
		if slices.Contains(group.nodes, n) {
			return group.isToGo(n)
		}
	}
	return true
}

func (g storedGroup) isToGo(n *Node) bool {
	isSurplus := len(g.nodes) > g.count && metav1.HasAnnotation(n.Owner.ObjectMeta, clusterv1.DeleteMachineAnnotation)
	return n.Leaving() || g.isOutdated(n) || isSurplus
}

// HasItsShape tells whether every group has its count of up-to-date nodes, and there are no others.
func (s *State) HasItsShape() bool {
	total := 0
	for _, group := range s.groups() {
		if !group.hasItsShape() {
			return false
		}
		total += group.count
	}
	return s.Exists() && len(s.Nodes) == total
}

// UsersOf returns a node's logins: those of its group, which may have changed in place, unless it is outdated.
func (s *State) UsersOf(ctx context.Context, store client.Reader, n *Node) ([]bootstrapv1.User, error) {
	for _, g := range s.groups() {
		if slices.Contains(g.nodes, n) && !g.isOutdated(n) && len(g.config.Users) > 0 {
			return g.config.Users, nil
		}
	}
	var config bootstrapv1.KubeadmConfig
	err := store.Get(ctx, Key(n.Owner.Spec.Bootstrap.ConfigRef.Name), &config)
	return config.Spec.Users, err
}
