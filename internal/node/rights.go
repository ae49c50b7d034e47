package node

import (
	"context"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metaapply "k8s.io/client-go/applyconfigurations/meta/v1"
	rbacapply "k8s.io/client-go/applyconfigurations/rbac/v1"
	"k8s.io/client-go/kubernetes"
)

const (
	readerRole = "ingot-node"
	writerRole = "ingot-node-control-plane"
)

func rule(group string, resources []string, verbs ...string) *rbacapply.PolicyRuleApplyConfiguration {
	return rbacapply.PolicyRule().WithAPIGroups(group).WithResources(resources...).WithVerbs(verbs...)
}

// Grant lets every node read what the service follows, and this one write volumes and Services' addresses too.
// It is a process of its own, so that the service never sees the administrator's kubeconfig.
func Grant(ctx context.Context, config Config) error {
	cluster, err := config.connect("admin.conf")
	if err != nil {
		return err
	}
	return insist(ctx, "granting the service its rights", func(ctx context.Context) error {
		nodes := rbacapply.Subject().WithKind(rbacv1.GroupKind).WithName("system:nodes")
		err := bind(ctx, cluster, rbacapply.ClusterRoleBinding(readerRole).WithSubjects(nodes), rbacapply.ClusterRole(readerRole).WithRules(config.reads()...))
		if err != nil {
			return err
		}
		node, err := cluster.CoreV1().Nodes().Get(ctx, config.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		// The binding goes with the Node, since a worker may have this name one day.
		owner := metaapply.OwnerReference().WithAPIVersion("v1").WithKind("Node").WithName(node.Name).WithUID(node.UID)
		kubelet := rbacapply.Subject().WithKind(rbacv1.UserKind).WithName("system:node:" + node.Name)
		binding := rbacapply.ClusterRoleBinding(writerRole + ":" + node.Name).WithOwnerReferences(owner).WithSubjects(kubelet)
		return bind(ctx, cluster, binding, rbacapply.ClusterRole(writerRole).WithRules(config.writes()...))
	})
}

// reads depends only on what never changes in a cluster, since other nodes may have other settings for a while.
// It always has the policies, by which the service tells that it has been granted its rights.
func (c Config) reads() []*rbacapply.PolicyRuleApplyConfiguration {
	core := []string{"nodes"}
	if c.Pods.IsValid() {
		core = append(core, "pods", "namespaces")
	}
	if c.LocalStorage {
		core = append(core, "persistentvolumeclaims")
	}
	return []*rbacapply.PolicyRuleApplyConfiguration{
		rule("", core, "list", "watch"),
		rule("networking.k8s.io", []string{"networkpolicies"}, "list", "watch"),
		// A kubelet may read the Services themselves anyway.
		rule("discovery.k8s.io", []string{"endpointslices"}, "list", "watch"),
	}
}

func (c Config) writes() (rules []*rbacapply.PolicyRuleApplyConfiguration) {
	if c.LocalStorage {
		rules = append(rules, rule("", []string{"persistentvolumes"}, "create"))
	}
	if c.LoadBalancers {
		rules = append(rules, rule("", []string{"services/status"}, "update"))
	}
	return rules
}

func bind(ctx context.Context, cluster kubernetes.Interface, binding *rbacapply.ClusterRoleBindingApplyConfiguration, role *rbacapply.ClusterRoleApplyConfiguration) error {
	options := metav1.ApplyOptions{FieldManager: readerRole, Force: true}
	if _, err := cluster.RbacV1().ClusterRoles().Apply(ctx, role, options); err != nil {
		return err
	}
	binding.WithRoleRef(rbacapply.RoleRef().WithAPIGroup(rbacv1.GroupName).WithKind("ClusterRole").WithName(*role.Name))
	_, err := cluster.RbacV1().ClusterRoleBindings().Apply(ctx, binding, options)
	return err
}
