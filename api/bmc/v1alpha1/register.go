// Package v1alpha1 holds Machine, Job and Task, which describe and steer BMCs, with
// Tinkerbell's field names.
//
// +kubebuilder:object:generate=true
// +groupName=bmc.tinkerbell.org
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the API group and version of this package's kinds.
var GroupVersion = schema.GroupVersion{Group: "bmc.tinkerbell.org", Version: "v1alpha1"}

// AddToScheme registers this package's kinds.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&Machine{}, &MachineList{},
		&Job{}, &JobList{},
		&Task{}, &TaskList{},
	)
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
