package workflows

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
)

// noteIgnored adds fields to the condition that lists what has no effect.
func noteIgnored(status *tinkv1.WorkflowStatus, fields []string) {
	if len(fields) == 0 {
		return
	}
	lead := "Ingot does not act on "
	if earlier := status.Condition(tinkv1.FieldsIgnored); earlier != nil {
		lead = earlier.Message + "; "
	}
	setCondition(status, tinkv1.FieldsIgnored, metav1.ConditionTrue, "NoEffect", lead+strings.Join(fields, "; "))
}

// fieldsSet returns the keys whose value is true, in order.
func fieldsSet(isSet map[string]bool) (fields []string) {
	for field, set := range isSet {
		if set {
			fields = append(fields, field)
		}
	}
	slices.Sort(fields)
	return fields
}

func ignoredBootOptions(workflow *tinkv1.Workflow) []string {
	options := workflow.Spec.BootOptions
	customActions := len(options.CustombootConfig.PreparingActions) + len(options.CustombootConfig.PostActions)
	return fieldsSet(map[string]bool{
		"bootOptions.isoURL without bootMode isoboot":              options.ISOURL != "" && !options.BootMode.MountsISO(),
		"bootOptions.custombootConfig without bootMode customboot": customActions > 0 && options.BootMode != tinkv1.BootModeCustomboot,
		"bootOptions.toggleAllowNetboot without hardwareRef":       options.ToggleAllowNetboot && workflow.Spec.HardwareRef == "",
	})
}
