package apiserver

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/client-go/rest"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// awaitedPrefix starts the UID in a reference to an owner that has yet to be copied into this store.
	awaitedPrefix = "awaited:"
	// A controller may make a dependent for an owner that it has not yet seen go. So many deletions are
	// remembered for so long, which tells such an owner from one that this store never had.
	rememberedDeletions = 10_000
	deletionMemory      = time.Minute
	// adoptionPatience is within the time that a request may take.
	adoptionPatience = 20 * time.Second
)

// awaitedUID stands for the object of that kind and name, whatever UID it will get.
func awaitedUID(kind, name string) types.UID { return types.UID(awaitedPrefix + kind + "/" + name) }

func isAwaited(reference metav1.OwnerReference) bool {
	return strings.HasPrefix(string(reference.UID), awaitedPrefix)
}

// ownerCheck finds the owner references that were made in another store. To the collector, their owners would look
// deleted. As an admission plugin it only hears of deletions.
type ownerCheck struct {
	*admission.Handler
	store   client.Client
	deleted *cache.LRUExpireCache
}

func newOwnerCheck(loopback *rest.Config) (*ownerCheck, error) {
	store, err := client.New(loopback, client.Options{})
	handler := admission.NewHandler(admission.Update, admission.Delete)
	return &ownerCheck{handler, store, cache.NewLRUExpireCache(rememberedDeletions)}, err
}

func (o *ownerCheck) Validate(_ context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
	// An object with finalizers goes by an update.
	stored, ok := a.GetOldObject().(metav1.Object)
	if ok && (a.GetOperation() == admission.Delete || stored.GetDeletionTimestamp() != nil) {
		o.deleted.Add(stored.GetUID(), nil, deletionMemory)
	}
	return nil
}

// translate points each new reference with a UID that this store never had at the owner's copy, or has it await one.
// stored is nil for a new object.
func (o *ownerCheck) translate(ctx context.Context, namespace string, object, stored metav1.Object) (translated bool, err error) {
	references := object.GetOwnerReferences()
	for i, reference := range references {
		isSame := func(old metav1.OwnerReference) bool { return old.UID == reference.UID }
		if reference.UID == "" || stored != nil && slices.ContainsFunc(stored.GetOwnerReferences(), isSame) {
			continue
		}
		uid, err := o.localUID(ctx, namespace, reference)
		if err != nil {
			return false, err
		}
		if _, wasHere := o.deleted.Get(reference.UID); isAwaited(reference) || uid != reference.UID && !wasHere {
			references[i].UID, translated = uid, true
		}
	}
	if translated {
		object.SetOwnerReferences(references)
	}
	return translated, nil
}

// localUID returns the UID of the object that has the reference's kind and name, or the one that awaits it.
func (o *ownerCheck) localUID(ctx context.Context, namespace string, reference metav1.OwnerReference) (types.UID, error) {
	owner := &metav1.PartialObjectMetadata{}
	mapping, err := o.store.RESTMapper().RESTMapping(schema.FromAPIVersionAndKind(reference.APIVersion, reference.Kind).GroupKind())
	if err == nil {
		owner.SetGroupVersionKind(mapping.GroupVersionKind)
		err = o.store.Get(ctx, client.ObjectKey{Namespace: namespace, Name: reference.Name}, owner)
	}
	if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		return awaitedUID(reference.Kind, reference.Name), nil
	}
	return owner.UID, err
}

// awaitOwners holds up the end of a Cluster's pause until its machines have their owners again. To Cluster API
// they would look missing, and it would make others in their place.
func (o *ownerCheck) awaitOwners(ctx context.Context, cluster metav1.Object) error {
	var orphan error
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, adoptionPatience, true, func(ctx context.Context) (bool, error) {
		for _, kind := range []string{"MachineSet", "Machine"} {
			list := &metav1.PartialObjectMetadataList{}
			list.SetGroupVersionKind(clusterv1.GroupVersion.WithKind(kind + "List"))
			ofCluster := client.MatchingLabels{clusterv1.ClusterNameLabel: cluster.GetName()}
			if err := o.store.List(ctx, list, client.InNamespace(cluster.GetNamespace()), ofCluster); err != nil {
				return false, err
			}
			for _, object := range list.Items {
				if i := slices.IndexFunc(object.OwnerReferences, isAwaited); i >= 0 {
					owner := object.OwnerReferences[i]
					orphan = fmt.Errorf("the %s %s lacks its owner, the %s %s: apply that first", kind, object.Name, owner.Kind, owner.Name)
					return false, nil
				}
			}
		}
		return true, nil
	})
	if err != nil && orphan != nil {
		return apierrors.NewBadRequest(orphan.Error())
	}
	return err
}

// adopt gives object the UIDs of its awaited owners that have arrived, and tells whether there were any.
func (c *collector) adopt(ctx context.Context, id objectID, object *metav1.PartialObjectMetadata) (adopted bool, err error) {
	for i, reference := range object.OwnerReferences {
		ownerID, watch := c.catalog.locateOwner(id, reference)
		if !isAwaited(reference) || watch == nil {
			continue
		}
		owner, err := c.at(ownerID).Get(ctx, ownerID.Name, metav1.GetOptions{})
		if client.IgnoreNotFound(err) != nil {
			return false, err
		}
		if err == nil {
			object.OwnerReferences[i].UID, adopted = owner.UID, true
		}
	}
	if !adopted {
		return false, nil
	}
	return true, c.patch(ctx, id, object, "ownerReferences", object.OwnerReferences)
}
