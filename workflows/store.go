package workflows

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/base/conflict"
	"github.com/ingot/ingot/internal/machine/phase"
	"github.com/ingot/ingot/internal/machine/timeline"
)

// store is what the engine's parts share: the Workflows with their machines, and the timeline.
type store struct {
	// client reads from the manager's cache, and live from the API server.
	client    client.Client
	live      client.Reader
	signs     lifeSigns
	netbooted netbooted
	// reporting has the UID of each Workflow whose agent waits for the answer to a result.
	reporting sync.Map
}

// hardwareByMAC indexes Hardware by the MAC of each interface.
const hardwareByMAC = "hardwareByMAC"

func macsOf(object client.Object) []string { return phase.MACs(object.(*tinkv1.Hardware)) }

// listedHardware returns the cached Hardware on whose timeline the session's news belongs. That may be in another
// namespace than the Workflow, since the boot services go by the MAC alone. A machine with none is named by its MAC.
func (st *store) listedHardware(s session) *tinkv1.Hardware {
	var all tinkv1.HardwareList
	// The cache fails only while the manager stops.
	_ = st.client.List(context.Background(), &all, client.MatchingFields{hardwareByMAC: s.mac.String()}, client.UnsafeDisableDeepCopy)
	listed := all.Items
	if len(listed) > 1 {
		listed = slices.DeleteFunc(listed, func(h tinkv1.Hardware) bool { return h.Namespace != s.workflow.Namespace })
	}
	for i := range listed {
		if len(listed) == 1 || listed[i].Name == s.workflow.Spec.HardwareRef {
			return &listed[i]
		}
	}
	return &tinkv1.Hardware{ObjectMeta: metav1.ObjectMeta{Name: s.mac.String()}}
}

func (st *store) machineName(s session) string { return st.listedHardware(s).Name }

// hardwareOfAgent returns Hardware that has the session's MAC, or empty Hardware and an error.
func (st *store) hardwareOfAgent(ctx context.Context, s session) (*tinkv1.Hardware, error) {
	// The cache may not have seen new Hardware yet.
	name := s.workflow.Spec.HardwareRef
	if listed := st.listedHardware(s); listed.Namespace == s.workflow.Namespace {
		name = listed.Name
	}
	if name != "" {
		hardware := &tinkv1.Hardware{}
		err := st.live.Get(ctx, client.ObjectKey{Namespace: s.workflow.Namespace, Name: name}, hardware)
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
func (st *store) hardwareWithMAC(ctx context.Context, from client.Reader, mac string, own *tinkv1.Hardware) ([]*tinkv1.Hardware, error) {
	var cached tinkv1.HardwareList
	if err := st.client.List(ctx, &cached, client.MatchingFields{hardwareByMAC: mac}, client.UnsafeDisableDeepCopy); err != nil {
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
func (st *store) checkHardwareRef(ctx context.Context, status *tinkv1.WorkflowStatus, own *tinkv1.Hardware) error {
	macs := macsOf(own)
	runsOnOwn := func(task tinkv1.Task) bool { return slices.Contains(macs, task.AgentID) }
	if own.Name == "" || len(status.Tasks) == 0 || slices.ContainsFunc(status.Tasks, runsOnOwn) {
		return nil
	}
	mac := status.Tasks[0].AgentID
	other := "an unlisted machine, since no Hardware has " + mac
	// The cache fails only while the manager stops.
	if listed, _ := st.hardwareWithMAC(ctx, st.client, mac, own); len(listed) > 0 {
		other = fmt.Sprintf("%s (%s)", listed[0].Name, mac)
	}
	return fmt.Errorf("hardwareRef is %s (%s), and no task runs on it: the first would run on %s. "+
		"Correct the hardwareRef, or the worker's MAC in the hardwareMap, and make the Workflow again",
		own.Name, cmp.Or(strings.Join(macs, ", "), "no MAC"), other)
}

func (st *store) record(s session, event timeline.Event) {
	hardware := st.listedHardware(s)
	event.Namespace, event.Machine, event.MAC = hardware.Namespace, hardware.Name, s.mac
	event.Detail = s.presentable(event.Detail)
	st.signs.Record(event)
}

// storeAndTell stores the status, and then puts event on the timeline of the machine whose turn it is.
func (st *store) storeAndTell(ctx context.Context, workflow *tinkv1.Workflow, event timeline.Event) error {
	if err := st.client.Status().Update(ctx, workflow); err != nil {
		return err
	}
	if mac, err := net.ParseMAC(workflow.Status.AgentID); err == nil {
		st.record(session{mac: mac, workflow: workflow}, event)
	}
	return nil
}

// endNetboot lets a machine whose actions have succeeded boot from its disk.
func (st *store) endNetboot(ctx context.Context, workflow *tinkv1.Workflow) error {
	if !mustEndNetboot(workflow) {
		return nil
	}
	if err := st.setAllowPXE(ctx, workflow, false); err != nil {
		return client.IgnoreNotFound(err)
	}
	workflow.Status.BootOptions.AllowNetboot.ToggledFalse = true
	setCondition(&workflow.Status, tinkv1.AllowNetbootFalse, metav1.ConditionTrue, "Complete", "")
	return st.client.Status().Update(ctx, workflow)
}

func mustEndNetboot(workflow *tinkv1.Workflow) bool {
	state, toggles := workflow.Status.State, workflow.Status.BootOptions.AllowNetboot
	hasSucceeded := state == tinkv1.WorkflowStateSuccess || state == tinkv1.WorkflowStatePost
	return hasSucceeded && togglesNetboot(workflow) && toggles.ToggledTrue && !toggles.ToggledFalse
}

func togglesNetboot(workflow *tinkv1.Workflow) bool {
	return workflow.Spec.BootOptions.ToggleAllowNetboot && workflow.Spec.HardwareRef != ""
}

// setAllowPXE leaves alone Hardware that a cluster has claimed since, whose own install may need to netboot.
func (st *store) setAllowPXE(ctx context.Context, workflow *tinkv1.Workflow, allow bool) error {
	return conflict.Retry(retry.DefaultRetry, func() error {
		hardware, err := hardwareOf(ctx, st.live, workflow)
		if err != nil {
			return err
		}
		if machine, err := st.claimant(ctx, st.live, hardware); err != nil || machine != nil && !metav1.IsControlledBy(workflow, machine) {
			return err
		}
		for i := range hardware.Spec.Interfaces {
			nic := &hardware.Spec.Interfaces[i]
			if nic.Netboot == nil {
				nic.Netboot = &tinkv1.Netboot{}
			}
			nic.Netboot.AllowPXE = &allow
		}
		return st.client.Update(ctx, hardware)
	})
}
