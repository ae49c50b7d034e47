package app

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/ingot/ingot/api/infrastructure/v1beta1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/cluster/provider"
	"github.com/ingot/ingot/internal/installer/installtemplate"
	"github.com/ingot/ingot/internal/machine/phase"
)

// wipe erases machines that no cluster has. One that is refused or fails does not hold up the others.
func (s *session) wipe(ctx context.Context, holdings []holding, reimage Reimage) (err error) {
	if err := s.serveMachines(ctx, func() bool { return true }); err != nil {
		return err
	}
	// An order that is left behind would erase its machine at some later netboot.
	defer func() {
		ending, cancel := context.WithTimeout(context.WithoutCancel(ctx), tidyingPatience)
		defer cancel()
		for _, h := range holdings {
			if left := s.withdrawWipe(ending, h.hardware, keepRunning); left != nil {
				s.progress.Say("warning: the order to erase %s stands: %v", h.hardware.Name, left)
			}
		}
	}()
	var failures []error
	var ordered []*tinkv1.Hardware
	for _, h := range holdings {
		if err := s.orderWipe(ctx, h, reimage.covers(h.hardware)); err != nil {
			failures = append(failures, err)
		} else {
			ordered = append(ordered, h.hardware)
		}
	}
	err = await(ctx, func(ctx context.Context) (bool, error) {
		ordered = slices.DeleteFunc(ordered, func(machine *tinkv1.Hardware) bool {
			over, err := s.wipeIsOver(ctx, machine)
			if over {
				failures = append(failures, err)
			}
			return over
		})
		return len(ordered) == 0, nil
	})
	return errors.Join(append(failures, err)...)
}

// wipeIsOver returns why the machine was not erased, if it was not.
func (s *session) wipeIsOver(ctx context.Context, machine *tinkv1.Hardware) (bool, error) {
	var order tinkv1.Workflow
	if err := s.store.Get(ctx, phase.WipeOrder(machine), &order); err != nil {
		return true, fmt.Errorf("%s may not be erased: %w", machine.Name, err)
	}
	var unfound error
	if missing := order.Status.Condition(tinkv1.DiskMissing); missing != nil {
		unfound = &missingDiskError{machine: machine.Name, disks: missing.Message}
	}
	if order.Status.State == tinkv1.WorkflowStateSuccess {
		return true, unfound
	}
	if !provider.HasFailed(&order) {
		return false, nil
	}
	failure := fmt.Errorf("%s was not erased: %s", machine.Name, provider.FailureOf(&order))
	if provider.WasRefused(&order) {
		failure = s.leaveAlone(ctx, machine, failure)
	}
	return true, errors.Join(failure, unfound)
}

// missingDiskError is for installed drives that a wipe has not found. Their records are gone, so it is told only once.
type missingDiskError struct{ machine, disks string }

func (e *missingDiskError) Error() string {
	return fmt.Sprintf("%s of %s was not found, and so was not erased: it keeps its data wherever it is now, and Ingot has forgotten it",
		e.disks, e.machine)
}

// orderWipe lets an order that is under way go on.
func (s *session) orderWipe(ctx context.Context, h holding, reimage bool) error {
	store, machine := s.store, &tinkv1.Hardware{}
	if err := store.Get(ctx, client.ObjectKeyFromObject(h.hardware), machine); err != nil {
		return err
	}
	// An `ingot serve` was at work while the question stood.
	isNew := func(install tinkv1.Install) bool {
		return install.ID != "" && !slices.ContainsFunc(h.hardware.Status.Installs, sameInstall(install))
	}
	if machine.UID != h.hardware.UID || phase.IsClaimed(machine) || slices.ContainsFunc(machine.Status.Installs, isNew) {
		return fmt.Errorf("%s has been put to another use since the steps were listed, and is not erased", machine.Name)
	}
	if err := s.withdrawWipe(ctx, machine, keepRunning); err != nil {
		return err
	}
	if !reimage {
		if err := s.refuseRunning(ctx, []*tinkv1.Hardware{machine}); err != nil {
			return err
		}
	}
	if err := s.changeStatus(ctx, machine, func(fresh *tinkv1.Hardware) { fresh.Status.Refused = false }); err != nil {
		return err
	}
	template, order := wipeObjects(h, reimage)
	for _, object := range []client.Object{template, order} {
		err := store.Create(ctx, object)
		if apierrors.IsAlreadyExists(err) {
			err = store.Get(ctx, client.ObjectKeyFromObject(object), object)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func sameInstall(install tinkv1.Install) func(tinkv1.Install) bool {
	return func(other tinkv1.Install) bool { return other.ID == install.ID }
}

func wipeObjects(h holding, reimage bool) (*tinkv1.Template, *tinkv1.Workflow) {
	name := phase.WipeOrder(h.hardware)
	meta := metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name}
	template := &tinkv1.Template{ObjectMeta: meta, Spec: tinkv1.TemplateSpec{Data: new(installtemplate.Wipe(h.installs))}}
	order := &tinkv1.Workflow{ObjectMeta: meta, Spec: provider.WorkflowSpec(name.Name, h.hardware, infrav1.BootBy(h.hardware.Status.BootsFromISO))}
	if reimage {
		metav1.SetMetaDataAnnotation(&order.ObjectMeta, tinkv1.ReimageAnnotation, string(h.hardware.UID))
	}
	return template, order
}

// withdrawal says what becomes of a wipe that its machine has begun.
type withdrawal bool

const (
	keepRunning withdrawal = true
	endRunning  withdrawal = false
)

// withdrawWipe deletes the machine's order, and takes back the leave to netboot that it gave.
func (s *session) withdrawWipe(ctx context.Context, machine *tinkv1.Hardware, mode withdrawal) error {
	store, name := s.store, phase.WipeOrder(machine)
	order := &tinkv1.Workflow{}
	err := store.Get(ctx, name, order)
	switch {
	case client.IgnoreNotFound(err) != nil:
		return err
	case order.Status.State == tinkv1.WorkflowStateRunning && mode == keepRunning:
		return nil
	case err == nil:
		fresh := &tinkv1.Hardware{ObjectMeta: metav1.ObjectMeta{Namespace: machine.Namespace, Name: machine.Name}}
		err := errors.Join(store.Delete(ctx, order), s.refresh(ctx, fresh, func() error {
			forbidNetboot(fresh)
			return store.Update(ctx, fresh)
		}))
		if err != nil {
			return err
		}
	}
	template := &tinkv1.Template{ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name}}
	return client.IgnoreNotFound(store.Delete(ctx, template))
}

func forbidNetboot(machine *tinkv1.Hardware) {
	for _, nic := range machine.Spec.Interfaces {
		if nic.Netboot != nil && !phase.IsClaimed(machine) {
			nic.Netboot.AllowPXE = new(false)
		}
	}
}
