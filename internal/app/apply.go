package app

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	anywherev1 "github.com/ingot/ingot/api/anywhere/v1alpha1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/app/stack"
	"github.com/ingot/ingot/internal/base/conflict"
	"github.com/ingot/ingot/internal/cluster"
	"github.com/ingot/ingot/internal/cluster/nodesettings"
	"github.com/ingot/ingot/internal/cluster/render"
	"github.com/ingot/ingot/internal/input/clusterfile"
	"github.com/ingot/ingot/internal/machine/phase"
	"github.com/ingot/ingot/internal/store/inventory"
)

// apply stores the rows, the cluster file with what it refers to, and the user's consent.
func (s *session) apply(ctx context.Context, p *Plan) (*anywherev1.Cluster, error) {
	if err := s.storeRows(ctx, p); err != nil {
		return nil, err
	}
	if err := p.ensureSSHKey(s.progress.Say); err != nil {
		return nil, err
	}
	namespace := cmp.Or(p.seen.Object.Namespace, stack.Namespace)
	shared, err := sharedConfigs(ctx, s.store, namespace, p.Cluster.Name)
	if err != nil {
		return nil, err
	}
	documents, secrets, err := p.stored(shared.Has)
	if err != nil {
		return nil, err
	}

	// The controller must not act on a part of all this, so the Cluster is paused from its first write to its last.
	for i, document := range documents {
		if err := s.storeDocument(ctx, cluster.ObjectOf(document, namespace), i == 0); err != nil {
			return nil, fmt.Errorf("storing the %s %s: %w", document.Kind, document.Name, err)
		}
	}
	if err := s.storeAttachments(ctx, p.Cluster.Name, secrets); err != nil {
		return nil, fmt.Errorf("storing what the cluster file refers to: %w", err)
	}
	for _, document := range documents {
		shared.Insert(document.Reference)
	}
	if err := s.deleteConfigs(ctx, p.seen.State, shared); err != nil {
		return nil, err
	}
	object := &anywherev1.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: p.Cluster.Name}}
	err = s.refresh(ctx, object, func() error {
		stored, given := &object.Status.Consent, p.order.Consent()
		stored.Grants, stored.Requested, stored.Withdrawn, stored.Takeover = given.Grants, true, given.Withdrawn, given.Takeover
		return s.store.Status().Update(ctx, object)
	})
	if err != nil {
		return nil, err
	}
	return object, s.refresh(ctx, object, func() error {
		delete(object.Annotations, anywherev1.PausedAnnotation)
		return s.store.Update(ctx, object)
	})
}

// refresh reads object and writes it, until no other writer has come between the two.
func (s *session) refresh(ctx context.Context, object client.Object, write func() error) error {
	return conflict.Retry(retry.DefaultBackoff, func() error {
		if err := s.store.Get(ctx, client.ObjectKeyFromObject(object), object); err != nil {
			return err
		}
		return write()
	})
}

func (s *session) rowsOf(p *Plan) inventory.Rows {
	return inventory.Rows{Machines: p.Machines, KeepOthers: p.keepsOtherRows, Store: s.store, Cached: s.store, Secrets: s.store}
}

func (s *session) importRows(ctx context.Context, p *Plan) error {
	storeNew, err := s.rowsOf(p).Import(ctx)
	if err != nil {
		return err
	}
	return storeNew()
}

func (s *session) storeRows(ctx context.Context, p *Plan) error {
	if err := s.importRows(ctx, p); err != nil {
		return err
	}
	for _, n := range p.seen.Nodes {
		if row := p.changedRow(n); row != nil && p.isErased(n) {
			if err := s.rowsOf(p).Replace(ctx, *row); err != nil {
				return fmt.Errorf("correcting the row of %s: %w", row.Hostname, err)
			}
		}
	}
	return s.clearWay(ctx, p)
}

// clearWay ends the wipes that stand for the machines that are to be installed, and refuses those that are up.
func (s *session) clearWay(ctx context.Context, p *Plan) error {
	var free []*tinkv1.Hardware
	for _, grant := range p.order.Grants() {
		machine := &tinkv1.Hardware{}
		if err := s.store.Get(ctx, cluster.Key(grant.Machine), machine); err != nil {
			return err
		}
		if grant.Reimage {
			s.progress.Say("--reimage covers %s", grant.Machine)
		}
		if phase.IsClaimed(machine) || grant.AdoptInto != "" {
			continue
		}
		if err := s.withdrawWipe(ctx, machine, endRunning); err != nil {
			return err
		}
		// The provider looks too, but takes a while to give up.
		if !grant.Reimage && p.reachesMachines() {
			free = append(free, machine)
		}
	}
	return s.refuseRunning(ctx, free)
}

// ensureSSHKey makes a key for the users who have none.
func (p *Plan) ensureSSHKey(say func(string, ...any)) (err error) {
	if !slices.ContainsFunc(p.Cluster.Groups(), nodesettings.LacksSSHKey) {
		return nil
	}
	path := filepath.Join(p.Cluster.Name, nodesettings.SSHKeyFile)
	if _, err := os.Stat(path); err != nil && p.Cluster.Choices.SSHKey != "" {
		// The key was made on another host, and the nodes have it.
		return nil
	}
	if p.Cluster.Choices.SSHKey, err = nodesettings.EnsureSSHKey(path); err != nil {
		return err
	}
	GiveToSudoUser(path, path+".pub")
	say("the users who have no SSH key in the cluster file log in with %s", path)
	return nil
}

// stored returns the cluster file as the store takes it. A config whose name is taken, or is none that an object may have, gets another.
func (p *Plan) stored(isTaken func(clusterfile.Reference) bool) ([]clusterfile.Document, []*corev1.Secret, error) {
	p.Cluster.Choices.Machines = p.order.Listing()
	documents, err := p.Cluster.Documents()
	if err != nil {
		return nil, nil, err
	}
	for _, document := range documents[1:] {
		switch own := p.Cluster.Name + "." + document.Name; {
		case validation.IsDNS1123Subdomain(own) != nil:
			clusterfile.Rename(documents, document.Reference, p.Cluster.Name+"."+render.Digest(document.Name))
		case isTaken(document.Reference):
			clusterfile.Rename(documents, document.Reference, own)
		}
	}
	secrets, err := cluster.AttachmentSecrets(p.Cluster)
	return documents, secrets, err
}

// sharedConfigs returns the configs to which the namespace's other Clusters refer.
func sharedConfigs(ctx context.Context, store client.Reader, namespace, own string) (sets.Set[clusterfile.Reference], error) {
	var all anywherev1.ClusterList
	if err := store.List(ctx, &all, client.InNamespace(namespace)); err != nil {
		return nil, err
	}
	shared := sets.New[clusterfile.Reference]()
	for i := range all.Items {
		if all.Items[i].Name == own {
			continue
		}
		documents, _, err := cluster.ReadDocuments(ctx, store, &all.Items[i])
		if err != nil {
			return nil, err
		}
		for _, document := range documents {
			shared.Insert(document.References()...)
		}
	}
	return shared, nil
}

func (s *session) storeDocument(ctx context.Context, wanted *unstructured.Unstructured, pause bool) error {
	spec := wanted.Object["spec"]
	prepare := func() {
		wanted.Object["spec"] = spec
		if pause {
			wanted.SetAnnotations(labels.Merge(wanted.GetAnnotations(), labels.Set{anywherev1.PausedAnnotation: anywherev1.PausedByCommand}))
		}
	}
	prepare()
	if err := s.store.Create(ctx, wanted); !apierrors.IsAlreadyExists(err) {
		return err
	}
	return s.refresh(ctx, wanted, func() error {
		prepare()
		return s.store.Update(ctx, wanted)
	})
}

func (s *session) storeSecret(ctx context.Context, secret *corev1.Secret) error {
	if err := s.store.Create(ctx, secret); !apierrors.IsAlreadyExists(err) {
		return err
	}
	return s.store.Update(ctx, secret)
}

func (s *session) storeAttachments(ctx context.Context, name string, secrets []*corev1.Secret) error {
	for _, secret := range secrets {
		if err := s.storeSecret(ctx, secret); err != nil {
			return err
		}
	}
	return cluster.DeleteAttachments(ctx, s.store, name, len(secrets))
}

// deleteConfigs deletes those to which a Cluster referred, but for the ones to keep.
func (s *session) deleteConfigs(ctx context.Context, before *cluster.State, keep sets.Set[clusterfile.Reference]) error {
	for i, document := range before.Documents {
		if i == 0 || keep.Has(document.Reference) {
			continue
		}
		if err := s.store.Delete(ctx, cluster.ObjectOf(document, before.Object.Namespace)); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}
