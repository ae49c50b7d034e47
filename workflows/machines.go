package workflows

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/machine/phase"
)

// hardwareByMAC indexes Hardware by the MAC of each interface.
const hardwareByMAC = "hardwareByMAC"

func macsOf(object client.Object) []string { return phase.MACs(object.(*tinkv1.Hardware)) }

// hardwareName returns the name of the Hardware that a session's machine is, or "".
// A Workflow's hardwareRef names one machine at most, and its tasks may name several.
func (e *Engine) hardwareName(s session) string {
	var listed tinkv1.HardwareList
	// The cache fails only while the manager stops.
	_ = e.client.List(context.Background(), &listed, client.InNamespace(s.workflow.Namespace),
		client.MatchingFields{hardwareByMAC: s.mac.String()}, client.UnsafeDisableDeepCopy)
	switch len(listed.Items) {
	case 0:
		return ""
	case 1:
		return listed.Items[0].Name
	}
	return s.workflow.Spec.HardwareRef
}

// listedHardware returns the cached Hardware on whose timeline the session's news belongs. That may be in another
// namespace than the Workflow, since the boot services go by the MAC alone. A machine with none is named by its MAC.
func (e *Engine) listedHardware(s session) *tinkv1.Hardware {
	var listed tinkv1.HardwareList
	// The cache fails only while the manager stops.
	_ = e.client.List(context.Background(), &listed, client.MatchingFields{hardwareByMAC: s.mac.String()}, client.UnsafeDisableDeepCopy)
	for i, hardware := range listed.Items {
		if len(listed.Items) == 1 || hardware.Namespace == s.workflow.Namespace && hardware.Name == e.hardwareName(s) {
			return &listed.Items[i]
		}
	}
	return &tinkv1.Hardware{ObjectMeta: metav1.ObjectMeta{Name: s.mac.String()}}
}

func (e *Engine) machineName(s session) string { return e.listedHardware(s).Name }

// hardwareOfAgent returns Hardware that has the session's MAC, or empty Hardware and an error.
func (e *Engine) hardwareOfAgent(ctx context.Context, s session) (*tinkv1.Hardware, error) {
	// The cache may not have seen new Hardware yet.
	if name := cmp.Or(e.hardwareName(s), s.workflow.Spec.HardwareRef); name != "" {
		hardware := &tinkv1.Hardware{}
		err := e.live.Get(ctx, client.ObjectKey{Namespace: s.workflow.Namespace, Name: name}, hardware)
		if err != nil || slices.Contains(macsOf(hardware), s.mac.String()) {
			return hardware, err
		}
	}
	return &tinkv1.Hardware{}, apierrors.NewNotFound(tinkv1.GroupVersion.WithResource("hardware").GroupResource(), s.mac.String())
}

// hardwareOf returns empty Hardware for a Workflow that names none.
func hardwareOf(ctx context.Context, from client.Reader, workflow *tinkv1.Workflow) (*tinkv1.Hardware, error) {
	hardware := &tinkv1.Hardware{}
	if workflow.Spec.HardwareRef == "" {
		return hardware, nil
	}
	return hardware, from.Get(ctx, client.ObjectKey{Namespace: workflow.Namespace, Name: workflow.Spec.HardwareRef}, hardware)
}

// hardwareWithMAC returns the Hardware of every namespace that has mac, as from has it now.
// own has just been read, and the cache may not have it yet.
func (e *Engine) hardwareWithMAC(ctx context.Context, from client.Reader, mac string, own *tinkv1.Hardware) ([]*tinkv1.Hardware, error) {
	var cached tinkv1.HardwareList
	if err := e.client.List(ctx, &cached, client.MatchingFields{hardwareByMAC: mac}, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	found := []*tinkv1.Hardware{own}
	for _, listed := range cached.Items {
		if listed.UID == own.UID {
			continue
		}
		hardware := &tinkv1.Hardware{}
		if err := from.Get(ctx, client.ObjectKeyFromObject(&listed), hardware); client.IgnoreNotFound(err) != nil {
			return nil, err
		}
		found = append(found, hardware)
	}
	// The cache lists in any order, and a message that names one of them must not change for that.
	slices.SortFunc(found, func(a, b *tinkv1.Hardware) int { return cmp.Compare(a.UID, b.UID) })
	return slices.DeleteFunc(found, func(hardware *tinkv1.Hardware) bool { return !slices.Contains(macsOf(hardware), mac) }), nil
}

// checkHardwareRef refuses tasks of which none runs on the Workflow's own Hardware. That is a copy
// of another machine's Workflow in which the MAC was not changed, and it would erase that machine.
func (e *Engine) checkHardwareRef(ctx context.Context, status *tinkv1.WorkflowStatus, own *tinkv1.Hardware) error {
	macs := macsOf(own)
	runsOnOwn := func(task tinkv1.Task) bool { return slices.Contains(macs, task.AgentID) }
	if own.Name == "" || len(status.Tasks) == 0 || slices.ContainsFunc(status.Tasks, runsOnOwn) {
		return nil
	}
	other := status.Tasks[0].AgentID
	// The cache fails only while the manager stops.
	if listed, _ := e.hardwareWithMAC(ctx, e.client, other, own); len(listed) > 0 {
		other = fmt.Sprintf("%s (%s)", listed[0].Name, other)
	}
	return fmt.Errorf("hardwareRef is %s (%s), and no task runs on it: the first would run on %s. "+
		"Correct the hardwareRef, or the worker's MAC in the hardwareMap, and make the Workflow again",
		own.Name, cmp.Or(strings.Join(macs, ", "), "no MAC"), other)
}
