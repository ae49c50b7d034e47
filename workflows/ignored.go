package workflows

import (
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/cache"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/machine/timeline"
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
		"bootOptions.isoURL": options.ISOURL != "",
		"bootOptions.custombootConfig without bootMode customboot": customActions > 0 && options.BootMode != tinkv1.BootModeCustomboot,
		"bootOptions.toggleAllowNetboot without hardwareRef":       options.ToggleAllowNetboot && workflow.Spec.HardwareRef == "",
	})
}

func ignoredOfHardware(hardware *tinkv1.Hardware) []string {
	isSet := map[string]bool{
		"auto.enrollmentEnabled": hardware.Spec.Auto.EnrollmentEnabled,
		"references":             len(hardware.Spec.References) > 0,
	}
	for _, nic := range hardware.Spec.Interfaces {
		netboot := ptr.Deref(nic.Netboot, tinkv1.Netboot{})
		for field, set := range map[string]bool{
			"isoboot": nic.Isoboot != nil, "netboot.pxelinux": netboot.PXELINUX != nil, "netboot.rpi": netboot.RPI != nil,
		} {
			isSet[field] = isSet[field] || set
		}
	}
	return fieldsSet(isSet)
}

// warnOfIgnoredHardware speaks up when a Hardware arrives, since it may never get a Workflow.
func (r *reconciler) warnOfIgnoredHardware(ctx context.Context, informers cache.Informers) error {
	informer, err := informers.GetInformer(ctx, &tinkv1.Hardware{})
	if err != nil {
		return err
	}
	warn := func(hardware *tinkv1.Hardware, known []string) {
		if fields := ignoredOfHardware(hardware); len(fields) > 0 && !slices.Equal(fields, known) {
			r.signs.Record(timeline.Event{
				Namespace: hardware.Namespace, Machine: hardware.Name, MAC: bootMAC(hardware), Stage: timeline.Power, Kind: timeline.Warning,
				Detail: "Ingot does not act on this Hardware's " + strings.Join(fields, "; "),
			})
		}
	}
	_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc: func(object any) { warn(object.(*tinkv1.Hardware), nil) },
		UpdateFunc: func(old, object any) {
			warn(object.(*tinkv1.Hardware), ignoredOfHardware(old.(*tinkv1.Hardware)))
		},
	})
	return err
}
