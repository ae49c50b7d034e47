package clusterfile

import (
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/ingot/ingot/internal/base/finding"
)

const maxTaints = 50

// Rollout says how many of a worker group's machines are replaced at once.
type Rollout struct {
	MaxSurge, MaxUnavailable int
	// InPlace says that the nodes keep their OS when the image changes.
	InPlace bool
}

var taintEffects = []string{string(corev1.TaintEffectNoSchedule), string(corev1.TaintEffectPreferNoSchedule), string(corev1.TaintEffectNoExecute)}

func (n node) taints() []corev1.Taint {
	if !n.expect(yaml.SequenceNode) {
		return nil
	}
	taints := []corev1.Taint{}
	lines := map[corev1.Taint]int{}
	for _, item := range n.itemsUpTo(maxTaints, "keep the taints that pods tolerate") {
		fields := item.object(nil, "key", "value", "effect", "timeAdded")
		keyAt, valueAt := fields.get("key"), fields.get("value")
		taint := corev1.Taint{Key: keyAt.requiredText("give the taint a key, such as dedicated"), Value: valueAt.text(), Effect: fields.get("effect").taintEffect()}
		identity := corev1.Taint{Key: taint.Key, Effect: taint.Effect}
		if validation.IsValidLabelValue(taint.Value) != nil {
			valueAt.fail("is not a taint's value", labelRule)
		}
		switch {
		case taint.Key == "":
		case validation.IsQualifiedName(taint.Key) != nil:
			keyAt.fail("is not a taint's key", labelRule)
		case taint.Effect == "":
		case lines[identity] != 0:
			keyAt.fail(fmt.Sprintf("repeats the key and effect on line %d", lines[identity]), "keep one of them")
		default:
			lines[identity] = keyAt.line
			taints = append(taints, taint)
		}
	}
	return taints
}

func (n node) taintEffect() corev1.TaintEffect {
	fix := "write NoSchedule, PreferNoSchedule or NoExecute"
	effect := n.requiredText(fix)
	if effect == "" || slices.Contains(taintEffects, effect) {
		return corev1.TaintEffect(effect)
	}
	if meant, near := finding.Nearest(effect, taintEffects); near {
		fix = "did you mean " + meant + "?"
	}
	n.fail("is not a taint's effect", fix)
	return ""
}

// checkTaints finds a cluster in which an ordinary pod has nowhere to run.
func (c *Cluster) checkTaints(r *reader, workers node) {
	repels := func(g NodeGroup) bool {
		return slices.ContainsFunc(g.Taints, func(t corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule })
	}
	switch plane := c.ControlPlane; {
	case workers.blank() && len(plane.Taints) > 0:
		r.findings.Add(plane.At.Taints.Error("are not possible with no worker group, since every pod runs on the control plane", "delete them, or add a worker group"))
	case len(c.Workers) == 0 || c.ManagementCluster != "" || plane.Taints != nil && !repels(plane.NodeGroup):
	case !slices.ContainsFunc(c.Workers, func(g NodeGroup) bool { return !repels(g) }):
		r.findings.Add(c.Workers[0].At.Taints.Error("every worker group has a NoSchedule or NoExecute taint, so ordinary pods have nowhere to run",
			"leave one group without, or write taints: [] in controlPlaneConfiguration"))
	}
}

func (n node) rollout() Rollout {
	fields := n.object(nil, "type", "rollingUpdate")
	block := fields.get("rollingUpdate")
	kind := fields.get("type")
	inPlace := kind.text() == "InPlace"
	if !inPlace && kind.text() != "" && kind.text() != "RollingUpdate" {
		kind.fail("is not a way to upgrade", "write InPlace or RollingUpdate")
	}
	limits := block.object(nil, "maxSurge", "maxUnavailable")
	unavailable, unavailableOK := limits.get("maxUnavailable").number(0, 0, maxCount)
	// A group that can do without a worker needs no spare machine.
	usualSurge := max(0, 1-unavailable)
	surge, surgeOK := limits.get("maxSurge").number(usualSurge, 0, maxCount)
	if surgeOK && unavailableOK && surge+unavailable == 0 {
		block.fail("has maxSurge and maxUnavailable both at 0, so no worker could ever be replaced", "write maxSurge: 1 if there is a spare machine, or else maxUnavailable: 1")
	}
	return Rollout{surge, unavailable, inPlace}
}
