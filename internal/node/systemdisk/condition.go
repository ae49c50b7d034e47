package systemdisk

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Degraded is the condition of a Node whose system disk is mirrored. It is true while one disk could not fail.
const Degraded corev1.NodeConditionType = "MirrorDegraded"

// Condition describes the mirror of the node whose root is at root. It has no times.
func Condition(root string) corev1.NodeCondition {
	condition := corev1.NodeCondition{Type: Degraded, Status: corev1.ConditionTrue}
	a, err := rootArray(root)
	if err != nil {
		condition.Reason, condition.Message = "NotStarted", err.Error()
		return condition
	}
	switch disks := strings.Join(a.goodDisks(), " and "); {
	case a.isWhole():
		condition.Status, condition.Reason, condition.Message = corev1.ConditionFalse, "Whole", "it is on "+disks
	case a.isRebuilding():
		condition.Reason, condition.Message = "Rebuilding", fmt.Sprintf("%s is being copied to the new disk", disks)
	default:
		condition.Reason = "DiskMissing"
		condition.Message = fmt.Sprintf("only %s is left; take a new disk in with `sudo ingot-node add-disk DISK` on the node", disks)
	}
	return condition
}

// Problem returns what a Node says is wrong with its mirror, or "".
func Problem(node *corev1.Node) string {
	for _, condition := range node.Status.Conditions {
		if condition.Type == Degraded && condition.Status == corev1.ConditionTrue {
			return "its mirror is degraded: " + condition.Message
		}
	}
	return ""
}
