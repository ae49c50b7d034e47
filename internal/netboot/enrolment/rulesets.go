package enrolment

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/machine/timeline"
	"github.com/ingot/ingot/internal/netboot/boots"
)

// enrol tells whether it has made a Workflow that is to run now. A machine gets one only once, for as long as that is kept.
func (k *Keeper) enrol(ctx context.Context, report boots.Report, hardware *tinkv1.Hardware) (isOrdered bool, err error) {
	attributes, err := json.Marshal(report.Facts)
	if err != nil {
		return false, err
	}
	best, err := k.bestRuleSet(ctx, report, attributes)
	if best == nil {
		return false, err
	}
	wanted := best.Spec.Workflow
	if report.Facts.HoldsData() && !wanted.EraseData {
		k.tellOnce(report, fmt.Sprintf("the WorkflowRuleSet %s matches it, but it has a disk that holds data, and so gets no Workflow; "+
			"to erase such machines, set spec.workflow.eraseData", client.ObjectKeyFromObject(best)))
		return false, nil
	}
	workflow := &tinkv1.Workflow{
		ObjectMeta: metav1.ObjectMeta{Namespace: cmp.Or(wanted.Namespace, best.Namespace), Name: nameFor("enrollment", report.MAC)},
		Spec:       tinkv1.WorkflowSpec{TemplateRef: wanted.Template.Ref, Disabled: wanted.Disabled, HardwareMap: map[string]string{}},
	}
	maps.Copy(workflow.Spec.HardwareMap, wanted.Template.KVs)
	workflow.Spec.HardwareMap[cmp.Or(wanted.Template.AgentValue, "device_1")] = report.MAC.String()
	if hardware.Namespace == workflow.Namespace {
		workflow.Spec.HardwareRef, workflow.Spec.BootOptions.ToggleAllowNetboot = hardware.Name, true
	}
	if wanted.AddAttributes {
		metav1.SetMetaDataAnnotation(&workflow.ObjectMeta, tinkv1.AttributesAnnotation, string(attributes))
	}
	switch err := k.Store.Create(ctx, workflow); {
	case apierrors.IsAlreadyExists(err):
		return false, nil
	case err != nil:
		return false, err
	}
	k.tellOnce(report, fmt.Sprintf("the WorkflowRuleSet %s gives it the Workflow %s", client.ObjectKeyFromObject(best), client.ObjectKeyFromObject(workflow)))
	return !ptr.Deref(wanted.Disabled, false), nil
}

// bestRuleSet returns nil if none matches. Of equals it takes the first by namespace and name, in which order the store lists them.
func (k *Keeper) bestRuleSet(ctx context.Context, report boots.Report, attributes []byte) (best *tinkv1.WorkflowRuleSet, err error) {
	var all tinkv1.WorkflowRuleSetList
	if err := k.Store.List(ctx, &all); err != nil {
		return nil, err
	}
	var tree value
	if err := json.Unmarshal(attributes, &tree); err != nil {
		return nil, err
	}
	most := 0
	for i := range all.Items {
		set, matches := &all.Items[i], 0
		for number, text := range set.Spec.Rules {
			if rule, err := parseRule(text); err != nil {
				k.tellOnce(report, fmt.Sprintf("rule %d of the WorkflowRuleSet %s matches nothing: %v", number+1, client.ObjectKeyFromObject(set), err))
			} else if rule(tree) {
				matches++
			}
		}
		if matches > most {
			best, most = set, matches
		}
	}
	return best, nil
}

// tellOnce is for a machine that reports again and again while it waits.
func (k *Keeper) tellOnce(report boots.Report, detail string) {
	if _, isOld := k.told.LoadOrStore(report.MAC.String()+detail, true); !isOld {
		k.Events.Record(timeline.Event{
			Namespace: report.Namespace, Machine: report.Name, MAC: report.MAC, Stage: timeline.Agent, Kind: timeline.Warning, Detail: detail,
		})
	}
}
