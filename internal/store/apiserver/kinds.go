package apiserver

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta/table"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	textvalidation "k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
)

// builtinKind is all that sets one built-in kind apart. The functions after
// cells are optional.
type builtinKind struct {
	resource      schema.GroupVersionResource
	object, list  runtime.Object
	shortNames    []string
	clusterScoped bool
	lifetime      time.Duration
	validName     validation.ValidateNameFunc
	// columns go between Name and Age in kubectl's tables, filled by cells.
	columns []string
	cells   func(runtime.Object) []any
	// selectable returns the fields that a selector may name, besides metadata's.
	selectable func(runtime.Object) fields.Set
	// normalize runs on each write, before validate. old is nil on creation.
	normalize func(runtime.Object)
	validate  func(object, old runtime.Object) field.ErrorList
	// decorate runs on what is read.
	decorate func(runtime.Object)
}

func builtinKinds() []builtinKind {
	return []builtinKind{namespaceKind(), secretKind(), configMapKind(), eventKind(), leaseKind()}
}

func (k builtinKind) groupVersionKind() schema.GroupVersionKind {
	return k.resource.GroupVersion().WithKind(reflect.TypeOf(k.object).Elem().Name())
}

func secretKind() builtinKind {
	return builtinKind{
		resource: corev1.SchemeGroupVersion.WithResource("secrets"),
		object:   &corev1.Secret{}, list: &corev1.SecretList{},
		validName: validation.NameIsDNSSubdomain,
		columns:   []string{"Type", "Data"},
		cells: func(object runtime.Object) []any {
			secret := object.(*corev1.Secret)
			return []any{string(secret.Type), int64(len(secret.Data))}
		},
		selectable: func(object runtime.Object) fields.Set {
			return fields.Set{"type": string(object.(*corev1.Secret).Type)}
		},
		normalize: func(object runtime.Object) {
			secret := object.(*corev1.Secret)
			secret.Type = cmp.Or(secret.Type, corev1.SecretTypeOpaque)
			if secret.Data == nil {
				secret.Data = map[string][]byte{}
			}
			for key, text := range secret.StringData {
				secret.Data[key] = []byte(text)
			}
			secret.StringData = nil
		},
		validate: func(object, old runtime.Object) field.ErrorList {
			secret := object.(*corev1.Secret)
			before, _ := cmp.Or(old, object).(*corev1.Secret)
			return slices.Concat(
				validateData("data", secret.Data, before.Data, before.Immutable),
				validateStaysImmutable(secret.Immutable, before.Immutable),
				validation.ValidateImmutableField(secret.Type, before.Type, field.NewPath("type")))
		},
	}
}

func configMapKind() builtinKind {
	return builtinKind{
		resource: corev1.SchemeGroupVersion.WithResource("configmaps"),
		object:   &corev1.ConfigMap{}, list: &corev1.ConfigMapList{},
		shortNames: []string{"cm"},
		validName:  validation.NameIsDNSSubdomain,
		columns:    []string{"Data"},
		cells: func(object runtime.Object) []any {
			configMap := object.(*corev1.ConfigMap)
			return []any{int64(len(configMap.Data) + len(configMap.BinaryData))}
		},
		validate: func(object, old runtime.Object) field.ErrorList {
			configMap := object.(*corev1.ConfigMap)
			before, _ := cmp.Or(old, object).(*corev1.ConfigMap)
			return slices.Concat(
				validateData("data", configMap.Data, before.Data, before.Immutable),
				validateData("binaryData", configMap.BinaryData, before.BinaryData, before.Immutable),
				validateStaysImmutable(configMap.Immutable, before.Immutable))
		},
	}
}

// validateData checks the keys and size of data. It never quotes a value.
func validateData[V string | []byte](name string, data, before map[string]V, immutable *bool) field.ErrorList {
	var faults field.ErrorList
	at, size := field.NewPath(name), 0
	for _, key := range slices.Sorted(maps.Keys(data)) {
		for _, fault := range textvalidation.IsConfigMapKey(key) {
			faults = append(faults, field.Invalid(at.Key(key), key, fault))
		}
		size += len(data[key])
	}
	if size > corev1.MaxSecretSize {
		faults = append(faults, field.TooLong(at, "", corev1.MaxSecretSize))
	}
	if ptr.Deref(immutable, false) && !maps.EqualFunc(data, before, func(a, b V) bool { return string(a) == string(b) }) {
		faults = append(faults, field.Forbidden(at, "cannot change while immutable is set"))
	}
	return faults
}

func validateStaysImmutable(now, before *bool) field.ErrorList {
	if ptr.Deref(before, false) && !ptr.Deref(now, false) {
		return field.ErrorList{field.Forbidden(field.NewPath("immutable"), "cannot be unset")}
	}
	return nil
}

func eventKind() builtinKind {
	return builtinKind{
		resource: corev1.SchemeGroupVersion.WithResource("events"),
		object:   &corev1.Event{}, list: &corev1.EventList{},
		shortNames: []string{"ev"},
		lifetime:   time.Hour,
		validName:  func(name string, _ bool) []string { return content.IsPathSegmentName(name) },
		columns:    []string{"Last Seen", "Type", "Reason", "Object", "Message"},
		cells: func(object runtime.Object) []any {
			event := object.(*corev1.Event)
			seen := cmp.Or(event.LastTimestamp, metav1.Time(event.EventTime), event.CreationTimestamp)
			about := strings.ToLower(event.InvolvedObject.Kind) + "/" + event.InvolvedObject.Name
			return []any{table.ConvertToHumanReadableDateType(seen), event.Type, event.Reason, about, event.Message}
		},
		selectable: func(object runtime.Object) fields.Set {
			event := object.(*corev1.Event)
			return fields.Set{
				"involvedObject.apiVersion": event.InvolvedObject.APIVersion,
				"involvedObject.kind":       event.InvolvedObject.Kind,
				"involvedObject.namespace":  event.InvolvedObject.Namespace,
				"involvedObject.name":       event.InvolvedObject.Name,
				"involvedObject.uid":        string(event.InvolvedObject.UID),
				"reason":                    event.Reason,
				"source":                    event.Source.Component,
				"type":                      event.Type,
			}
		},
	}
}

func leaseKind() builtinKind {
	return builtinKind{
		resource: coordinationv1.SchemeGroupVersion.WithResource("leases"),
		object:   &coordinationv1.Lease{}, list: &coordinationv1.LeaseList{},
		validName: validation.NameIsDNSSubdomain,
		columns:   []string{"Holder"},
		cells: func(object runtime.Object) []any {
			return []any{ptr.Deref(object.(*coordinationv1.Lease).Spec.HolderIdentity, "")}
		},
	}
}
