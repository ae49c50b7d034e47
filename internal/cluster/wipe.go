package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/ingot/ingot/api/infrastructure/v1beta1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/provider"
	"github.com/ingot/ingot/internal/stack"
)

// wipeTemplate has no time-out, since a large disk may take a day.
const wipeTemplate = `version: "0.1"
name: wipe
tasks:
- name: wipe
  worker: "{{ .device_1 }}"
  actions:
  - name: erase the disk
    image: wipe-disk
    environment:
      DEST_DISK: "{{ index .Hardware.Disks 0 | js }}"
      INSTALLED_BY: "{{ .installed_by }}"
  - name: switch off
    image: poweroff
`

// wipeAnnotation on Hardware names the owner for which it is to be erased. It means nothing under a later one.
const wipeAnnotation = "ingot/wipe-for"

// KeepsItsInstall tells whether a machine is a node that nobody has ordered to be erased, and so has no reason to netboot.
func KeepsItsInstall(hardware *tinkv1.Hardware) bool {
	owner, ordered := hardware.Annotations[wipeAnnotation]
	return provider.Installed(hardware) && (!ordered || owner != hardware.Labels[tinkv1.OwnerNameLabel])
}

// wipe erases the machines while the cluster still claims them, so that nothing
// else can take one meanwhile, and a second run finds which are done.
func (o *operation) wipe(ctx context.Context, nodes []*node) (err error) {
	nodes = slices.DeleteFunc(slices.Clone(nodes), func(n *node) bool { return !n.wasWritten() })
	if len(nodes) == 0 {
		return nil
	}
	// An order that is left behind would erase its machine at some later netboot.
	defer func() {
		if err == nil {
			return
		}
		f, left := o.readFleet(context.WithoutCancel(ctx))
		if left == nil {
			left = o.withdrawWipe(context.WithoutCancel(ctx), f)
		}
		if left != nil {
			o.progress.Say("warning: an order to erase stands: %v", left)
		}
	}()
	if err := o.stopInstalls(ctx); err != nil {
		return err
	}
	if err := o.serveMachines(ctx, func() bool { return true }); err != nil {
		return err
	}
	for _, n := range nodes {
		if err := o.orderWipe(ctx, n); err != nil {
			return err
		}
	}
	var failures []error
	err = o.awaitMachines(ctx, 0, "", func(ctx context.Context, _ *fleet) (bool, error) {
		nodes = slices.DeleteFunc(nodes, func(n *node) bool {
			var workflow tinkv1.Workflow
			err := o.stack.Client.Get(ctx, key(wipeName(n)), &workflow)
			if err == nil && hasFailed(&workflow) {
				err = errors.New(provider.FailureOf(&workflow))
			}
			if err != nil {
				failures = append(failures, fmt.Errorf("%s was not erased: %w", n.hardware.Name, err))
			} else if workflow.Status.State != tinkv1.WorkflowStateSuccess {
				return false
			}
			o.stack.Tracker.Forget(n.hardware.Name)
			return true
		})
		return len(nodes) == 0, nil
	})
	if len(failures) > 0 {
		failures = append(failures, errors.New("the cluster is not deleted yet: run the same command to try again, or leave out --wipe"))
	}
	return errors.Join(append(failures, err)...)
}

// stopInstalls keeps a machine that netboots to be erased from being installed instead.
func (o *operation) stopInstalls(ctx context.Context) error {
	// With no machine listed, the cluster claims no more.
	if err := o.annotate(ctx, map[string]string{provider.ListedAnnotation: ""}); err != nil {
		return err
	}
	f, err := o.readFleet(ctx)
	for _, n := range f.where(func(n *node) bool { return n.workflow.UID != "" && !n.installed() }) {
		err = errors.Join(err, update(ctx, o.stack.Client, &n.workflow, func() { n.workflow.Spec.Disabled = new(true) }))
	}
	return err
}

// withdrawWipe takes back the orders of a `delete cluster --wipe` that no machine has begun
// to carry out. It fails if one has, since the cluster is then past saving.
func (o *operation) withdrawWipe(ctx context.Context, f *fleet) (err error) {
	store := o.stack.Client
	for _, n := range f.where((*node).chosen) {
		order := &tinkv1.Workflow{}
		switch getErr := store.Get(ctx, key(wipeName(n)), order); {
		case getErr != nil:
			err = errors.Join(err, client.IgnoreNotFound(getErr))
		case order.Status.State == tinkv1.WorkflowStateRunning || order.Status.State == tinkv1.WorkflowStateSuccess:
			err = errors.Join(err, fmt.Errorf("%s is erased, or partly so: finish with `ingot delete cluster %s --wipe`", n.hardware.Name, o.name))
		default:
			err = errors.Join(err, store.Delete(ctx, order), update(ctx, store, &n.hardware, func() {
				delete(n.hardware.Annotations, wipeAnnotation)
				for _, nic := range n.hardware.Spec.Interfaces {
					if nic.Netboot != nil {
						nic.Netboot.AllowPXE = new(!n.installed())
					}
				}
			}))
		}
		if ptr.Deref(n.workflow.Spec.Disabled, false) {
			err = errors.Join(err, update(ctx, store, &n.workflow, func() { n.workflow.Spec.Disabled = nil }))
		}
	}
	return err
}

func wipeName(n *node) string { return n.machine.Name + "-wipe" }

func (o *operation) orderWipe(ctx context.Context, n *node) error {
	meta := metav1.ObjectMeta{
		Namespace: stack.Namespace, Name: wipeName(n),
		OwnerReferences: []metav1.OwnerReference{{
			APIVersion: infrav1.GroupVersion.String(), Kind: "TinkerbellMachine", Name: n.machine.Name, UID: n.machine.UID,
		}},
	}
	earlier := &tinkv1.Workflow{}
	err := o.stack.Client.Get(ctx, key(meta.Name), earlier)
	if err == nil && hasFailed(earlier) {
		err = o.stack.Client.Delete(ctx, earlier)
	}
	if client.IgnoreNotFound(err) != nil || earlier.Status.State == tinkv1.WorkflowStateSuccess {
		return err
	}
	o.stack.Tracker.Expect(n.summons(earlier))
	workflow := &tinkv1.Workflow{ObjectMeta: *meta.DeepCopy(), Spec: provider.WorkflowSpec(meta.Name, &n.hardware, n.machine.Spec.BootOptions)}
	workflow.Spec.HardwareMap["installed_by"] = string(n.workflow.UID)
	err = update(ctx, o.stack.Client, &n.hardware, func() { metav1.SetMetaDataAnnotation(&n.hardware.ObjectMeta, wipeAnnotation, n.machine.Name) })
	if err != nil {
		return err
	}
	return o.store(ctx, []client.Object{&tinkv1.Template{ObjectMeta: meta, Spec: tinkv1.TemplateSpec{Data: new(wipeTemplate)}}, workflow})
}
