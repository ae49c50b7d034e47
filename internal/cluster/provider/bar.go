package provider

import (
	"context"
	"fmt"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
)

func (w worker) policyName() string { return "ingot-released-" + w.nodeName() }

// bar keeps a kubelet that still has its certificate, which Kubernetes cannot revoke, from creating
// anything. With no Node it gets no pod and so no Secret, and it cannot have the certificate renewed.
func (w worker) bar(ctx context.Context) error {
	named := metav1.ObjectMeta{Name: w.policyName()}
	creations := admissionv1.RuleWithOperations{
		Operations: []admissionv1.OperationType{admissionv1.Create},
		Rule:       admissionv1.Rule{APIGroups: []string{"*"}, APIVersions: []string{"*"}, Resources: []string{"*/*"}},
	}
	policy := &admissionv1.ValidatingAdmissionPolicy{ObjectMeta: named, Spec: admissionv1.ValidatingAdmissionPolicySpec{
		// A fault in this policy must not stop everyone else.
		FailurePolicy: new(admissionv1.Ignore),
		MatchConstraints: &admissionv1.MatchResources{
			ResourceRules: []admissionv1.NamedRuleWithOperations{{RuleWithOperations: creations}},
		},
		Validations: []admissionv1.Validation{{
			Expression: fmt.Sprintf("request.userInfo.username != %q", "system:node:"+w.nodeName()),
			Message:    "this node was released: have Ingot install it again, or delete this policy",
		}},
	}}
	binding := &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: named, Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
		PolicyName: policy.Name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
	}}
	admission := w.cluster.AdmissionregistrationV1()
	_, err := admission.ValidatingAdmissionPolicies().Create(ctx, policy, metav1.CreateOptions{})
	if client.IgnoreAlreadyExists(err) == nil {
		_, err = admission.ValidatingAdmissionPolicyBindings().Create(ctx, binding, metav1.CreateOptions{})
	}
	return client.IgnoreAlreadyExists(err)
}

// readmit lifts the bar from a machine that has just been installed. It always asks the
// cluster, since the store may be older than the bar.
func (p *provider) readmit(ctx context.Context, cluster *clusterv1.Cluster, hardware *tinkv1.Hardware) (err error) {
	if !lives(cluster) {
		return nil
	}
	w := worker{hardware: hardware}
	if w.cluster, err = p.connect(ctx, cluster); err != nil {
		return client.IgnoreNotFound(err)
	}
	admission := w.cluster.AdmissionregistrationV1()
	err = admission.ValidatingAdmissionPolicyBindings().Delete(ctx, w.policyName(), metav1.DeleteOptions{})
	if client.IgnoreNotFound(err) == nil {
		err = admission.ValidatingAdmissionPolicies().Delete(ctx, w.policyName(), metav1.DeleteOptions{})
	}
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("letting %s join %s: %w", hardware.Name, cluster.Name, err)
	}
	return nil
}
