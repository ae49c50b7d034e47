// Package v1alpha1 holds Hardware, Template and Workflow. JSON names match
// Tinkerbell's so that its manifests apply unchanged, and Go names match because
// users' templates address fields by them.
//
// +kubebuilder:object:generate=true
// +groupName=tinkerbell.org
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the API group and version of this package's kinds.
var GroupVersion = schema.GroupVersion{Group: "tinkerbell.org", Version: "v1alpha1"}

// AddToScheme registers this package's kinds.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&Hardware{}, &HardwareList{},
		&Template{}, &TemplateList{},
		&Workflow{}, &WorkflowList{},
		&WorkflowRuleSet{}, &WorkflowRuleSetList{},
	)
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
