package clusterfile

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	infrav1 "github.com/ingot/ingot/api/infrastructure/v1beta1"
	"github.com/ingot/ingot/internal/base/finding"
)

const labelRule = "in the key and the value use up to 63 letters, digits, '-', '_' and '.', with a letter or digit at each end"

func isLabelName(name string) bool {
	return validation.IsDNS1123Subdomain(name) == nil && validation.IsValidLabelValue(name) == nil
}

// labels reads a block of labels. allow may refuse a well-formed one; it may be nil.
func (n node) labels(allow func(entry) bool) map[string]string {
	var set map[string]string
	for _, e := range n.entries() {
		value := e.text()
		if validation.IsQualifiedName(e.key) != nil || validation.IsValidLabelValue(value) != nil {
			fix := labelRule
			if strings.ContainsAny(e.key, ":=") {
				fix = "write the key, a colon, a space and the value, as in type: cp"
			}
			e.fail("is not a Kubernetes label", fix)
		} else if allow == nil || allow(e) {
			if set == nil {
				set = map[string]string{}
			}
			set[e.key] = value
		}
	}
	return set
}

// nodeLabels refuses the labels with which the kubelet would not start.
func (n node) nodeLabels() map[string]string {
	return n.labels(func(e entry) bool {
		domain, _, prefixed := strings.Cut(e.key, "/")
		under := func(parent string) bool { return prefixed && strings.HasSuffix("."+domain, "."+parent) }
		if !under("kubernetes.io") && !under("k8s.io") || under("node.kubernetes.io") || under("kubelet.kubernetes.io") ||
			slices.Contains(kubeletOwnLabels, e.key) {
			return true
		}
		e.fail("has a prefix that Kubernetes keeps for itself, and a node with it would not start", "use a prefix of your own, or add the label later with `kubectl label node`")
		return false
	})
}

var kubeletOwnLabels = []string{
	"kubernetes.io/hostname", "kubernetes.io/arch", "kubernetes.io/os",
	"beta.kubernetes.io/arch", "beta.kubernetes.io/os", "beta.kubernetes.io/instance-type",
	"topology.kubernetes.io/region", "topology.kubernetes.io/zone",
	"failure-domain.beta.kubernetes.io/region", "failure-domain.beta.kubernetes.io/zone",
}

// affinity reads hardwareSelector or hardwareAffinity. It returns nil after an error.
func (o object) affinity() (*infrav1.HardwareAffinity, finding.Place) {
	before := len(o.findings)
	selector, block := o.get("hardwareSelector"), o.get("hardwareAffinity")
	affinity, at := &infrav1.HardwareAffinity{}, block.place()
	switch {
	case selector.blank() && block.blank():
		selector.report(selector.placeShowing("").Error("is missing, so nothing says which machines may be erased", "give a label from the labels column of hardware.csv, as in hardwareSelector: {type: cp}"))
		return nil, selector.place()
	case block.blank():
		set := selector.labels(nil)
		o.conditions += len(set)
		affinity.Required = []infrav1.HardwareAffinityTerm{{LabelSelector: metav1.LabelSelector{MatchLabels: set}}}
		at = selector.placeShowing(labels.Set(set).String())
	case selector.blank():
		fields := block.object(nil, "required", "preferred")
		if required := fields.get("required"); required.blank() {
			required.fail("is missing, so nothing says which machines may be erased", "add an item with a labelSelector")
		}
		for _, item := range fields.get("required").items() {
			affinity.Required = append(affinity.Required, item.term())
		}
		for _, item := range fields.get("preferred").items() {
			preference := item.object(nil, "weight", "hardwareAffinityTerm")
			weight, ok := preference.get("weight").number(0, 1, 100)
			if ok && weight == 0 {
				preference.get("weight").fail("is missing", "give a whole number from 1 to 100")
			}
			affinity.Preferred = append(affinity.Preferred, infrav1.WeightedHardwareAffinityTerm{
				Weight: int32(weight), HardwareAffinityTerm: preference.get("hardwareAffinityTerm").term(),
			})
		}
	default:
		block.fail("is given together with hardwareSelector", "keep one of them")
	}
	if o.conditions > maxConditions {
		o.report(at.Error(fmt.Sprintf("takes the file past the limit of %d selector terms, labels and values", maxConditions), "give the machines of a group one label in common"))
	}
	if o.findings[before:].HasErrors() {
		return nil, at
	}
	return affinity, at
}

func (n node) term() infrav1.HardwareAffinityTerm {
	// A slip in here would widen the choice of machines to erase.
	n.lenient = false
	block := n.object(nil, "labelSelector").get("labelSelector")
	if block.yaml == nil {
		block.fail("is missing", "give matchLabels or matchExpressions below it, or write labelSelector: {} for any machine")
	}
	fields := block.object(nil, "matchLabels", "matchExpressions")
	selector := metav1.LabelSelector{MatchLabels: fields.get("matchLabels").labels(nil)}
	n.conditions += 1 + len(selector.MatchLabels)
	for _, item := range fields.get("matchExpressions").items() {
		parts := item.object(nil, "key", "operator", "values")
		expression := metav1.LabelSelectorRequirement{Key: parts.get("key").text(), Operator: metav1.LabelSelectorOperator(parts.get("operator").text())}
		for _, value := range parts.get("values").items() {
			expression.Values = append(expression.Values, value.text())
		}
		n.conditions += 1 + len(expression.Values)
		alone := metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{expression}}
		if _, err := metav1.LabelSelectorAsSelector(&alone); err != nil {
			item.fail("is not a label expression: "+err.Error(), "give a key with In or NotIn and values, or with Exists or DoesNotExist and none")
		}
		selector.MatchExpressions = append(selector.MatchExpressions, expression)
	}
	return infrav1.HardwareAffinityTerm{LabelSelector: selector}
}
