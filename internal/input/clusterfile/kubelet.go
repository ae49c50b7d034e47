package clusterfile

import (
	"encoding/json"
	"reflect"
	"strings"

	kubeletv1 "k8s.io/kubelet/config/v1beta1"
)

const maxKubeletBytes = 32 << 10

// kubelet returns the fields that a kubeletConfiguration sets, as a JSON object with sorted keys.
func (n node) kubelet() json.RawMessage {
	fields, settings := n.typedFields(reflect.TypeFor[kubeletv1.KubeletConfiguration]())
	for _, fixed := range [][2]string{{"apiVersion", kubeletv1.SchemeGroupVersion.String()}, {"kind", "KubeletConfiguration"}} {
		if given, _ := settings[fixed[0]].(string); given != "" && given != fixed[1] {
			fields.get(fixed[0]).fail("is not that of the kubelet's configuration", "write "+fixed[0]+": "+fixed[1])
		}
		delete(settings, fixed[0])
	}
	if id, _ := settings["providerID"].(string); id != "" {
		fields.get("providerID").fail("differs from node to node, and Ingot sets it", "delete it")
	}
	delete(settings, "providerID")
	if len(settings) == 0 {
		return nil
	}
	text, _ := json.Marshal(settings) // typed returns only what JSON can hold.
	if !n.fits(len(text), maxKubeletBytes, "keep only the settings that differ from the kubelet's defaults") {
		return nil
	}
	return text
}

// typed reads a value that must fit a Kubernetes type. A decoder would stop at
// the first fault, name no line, and forget which fields were left out.
func (n node) typed(t reflect.Type) any {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch kind := t.Kind(); {
	case reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()):
		return n.typedScalar(t)
	case kind == reflect.Struct:
		_, values := n.typedFields(t)
		return values
	case kind == reflect.Map:
		values := map[string]any{}
		for _, e := range n.entries() {
			values[e.key] = e.typed(t.Elem())
		}
		return values
	case kind == reflect.Slice:
		values := []any{}
		for _, item := range n.items() {
			values = append(values, item.typed(t.Elem()))
		}
		return values
	case kind == reflect.String:
		return n.verbatim()
	case kind == reflect.Bool:
		return n.flag()
	}
	return n.typedScalar(t)
}

func (n node) typedFields(t reflect.Type) (object, map[string]any) {
	var names []string
	types := map[string]reflect.Type{}
	for _, field := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			names, types[name] = append(names, name), field.Type
		}
	}
	fields, values := n.object(nil, names...), map[string]any{}
	for _, name := range names {
		if field := fields.get(name); field.yaml != nil {
			values[name] = field.typed(types[name])
		}
	}
	return fields, values
}

// typedScalar reads a number, a duration, a quantity or a time.
func (n node) typedScalar(t reflect.Type) any {
	text := n.requiredText("give a value, or delete it")
	if text == "" {
		return nil
	}
	quoted, _ := json.Marshal(text) // Strings always marshal.
	for _, form := range []json.RawMessage{quoted, json.RawMessage(text)} {
		if json.Unmarshal(form, reflect.New(t).Interface()) == nil {
			return form
		}
	}
	fix := "give a whole number"
	switch name := t.Name(); {
	case strings.HasSuffix(name, "Duration"):
		fix = "give a number with a unit, such as 30s or 5m"
	case strings.HasPrefix(name, "Quantity"):
		fix = "give an amount, such as 500Mi"
	case name == "Time":
		fix = "give a time, such as 2026-01-31T12:00:00Z"
	case t.Kind() == reflect.Float64:
		fix = "give a number, such as 0.9"
	}
	n.fail("is not a value that this field allows", fix)
	return nil
}
