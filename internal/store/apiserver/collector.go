package apiserver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/client/informers/externalversions"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

// errPending means that an object must be looked at again later.
var errPending = errors.New("waiting for other objects")

// collector does what kube-controller-manager does for deletion: it removes
// objects whose owners are gone, honours the orphan and foreground policies,
// and empties deleted namespaces. The catalog only tells it where to look;
// whatever leads to a deletion is read from the server.
type collector struct {
	catalog *catalog
	client  metadata.Interface
	queue   workqueue.TypedRateLimitingInterface[objectID]
	log     *zap.Logger
}

func startCollector(config *rest.Config, store *etcd, informers externalversions.SharedInformerFactory, log *zap.Logger) (stop func(), err error) {
	client, err := metadata.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	c := &collector{client: client, log: log, queue: workqueue.NewTypedRateLimitingQueue(
		workqueue.NewTypedItemExponentialFailureRateLimiter[objectID](20*time.Millisecond, 5*time.Second))}
	c.catalog = &catalog{etcd: store, client: client, changed: c.notice, watches: map[schema.GroupKind]*kindWatch{}}

	ctx, cancel := context.WithCancel(context.Background())
	var worker sync.WaitGroup
	stop = func() {
		cancel()
		c.queue.ShutDown()
		worker.Wait()
	}
	for _, kind := range builtinKinds() {
		c.follow(ctx, servedKind{kind.groupVersionKind().GroupKind(), kind.resource, !kind.clusterScoped})
	}
	crds, err := informers.Apiextensions().V1().CustomResourceDefinitions().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(crd any) { c.followCRD(ctx, crd) },
		UpdateFunc: func(_, crd any) { c.followCRD(ctx, crd) },
		DeleteFunc: c.forgetCRD,
	})
	if err != nil {
		stop()
		return nil, err
	}
	worker.Go(func() {
		if cache.WaitForCacheSync(ctx.Done(), crds.HasSynced) {
			c.work(ctx)
		}
	})
	return stop, nil
}

func (c *collector) follow(ctx context.Context, kind servedKind) {
	if err := c.catalog.follow(ctx, kind); err != nil {
		c.log.Error("Cannot watch a kind", zap.Stringer("kind", kind.kind), zap.Error(err))
	}
}

func (c *collector) followCRD(ctx context.Context, item any) {
	crd := item.(*apiextensionsv1.CustomResourceDefinition)
	served := slices.IndexFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return v.Served })
	if served < 0 || !apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established) {
		c.forgetCRD(crd)
		return
	}
	c.follow(ctx, servedKind{
		kind:       schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Status.AcceptedNames.Kind},
		resource:   schema.GroupVersionResource{Group: crd.Spec.Group, Version: crd.Spec.Versions[served].Name, Resource: crd.Spec.Names.Plural},
		namespaced: crd.Spec.Scope == apiextensionsv1.NamespaceScoped,
	})
}

func (c *collector) forgetCRD(item any) {
	if missed, ok := item.(cache.DeletedFinalStateUnknown); ok {
		item = missed.Obj
	}
	if crd, ok := item.(*apiextensionsv1.CustomResourceDefinition); ok {
		c.catalog.forget(schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Status.AcceptedNames.Kind})
	}
}

func (c *collector) notice(id objectID, object *metav1.PartialObjectMetadata, deleted bool) {
	concerned := awaitedUID(id.kind.Kind, id.Name)
	if deleted {
		concerned = object.UID
	} else if object.DeletionTimestamp != nil || !c.catalog.hasOwners(id, object) {
		c.queue.Add(id)
	}
	for _, dependent := range c.catalog.dependents(concerned) {
		c.queue.Add(dependent)
	}
}

func (c *collector) work(ctx context.Context) {
	for {
		id, shutDown := c.queue.Get()
		if shutDown || ctx.Err() != nil {
			return
		}
		if err := c.collect(ctx, id); err == nil || apierrors.IsNotFound(err) {
			c.queue.Forget(id)
		} else {
			c.log.Debug("Will collect later", zap.Stringer("kind", id.kind), zap.Stringer("object", id.ObjectName), zap.Error(err))
			c.queue.AddRateLimited(id)
		}
		c.queue.Done(id)
	}
}

func (c *collector) at(id objectID) metadata.ResourceInterface {
	return c.client.Resource(id.resource).Namespace(id.Namespace)
}

func (c *collector) collect(ctx context.Context, id objectID) error {
	object, err := c.at(id).Get(ctx, id.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if object.DeletionTimestamp != nil {
		return c.finalize(ctx, id, object)
	}
	// The change brings the object here again.
	if adopted, err := c.adopt(ctx, id, object); adopted || err != nil {
		return err
	}
	var lost []types.UID
	for _, owner := range object.OwnerReferences {
		gone, err := c.isGone(ctx, id, owner)
		if err != nil {
			return err
		}
		if gone {
			lost = append(lost, owner.UID)
		}
	}
	switch len(lost) {
	case 0:
		return nil
	case len(object.OwnerReferences):
		return c.at(id).Delete(ctx, id.Name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &object.ResourceVersion}})
	default:
		return c.disown(ctx, id, object, lost...)
	}
}

// isGone tells whether dependent's owner is deleted, or waits for its dependents
// to go first. An owner of a kind that is not served is never gone, nor is one that is awaited.
func (c *collector) isGone(ctx context.Context, dependent objectID, reference metav1.OwnerReference) (bool, error) {
	id, watch := c.catalog.locateOwner(dependent, reference)
	if watch == nil || isAwaited(reference) {
		return false, nil
	}
	owner, err := c.at(id).Get(ctx, id.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return true, nil
	}
	if err != nil {
		return false, err
	}
	return owner.UID != reference.UID || awaitsDependents(owner), nil
}

func awaitsDependents(object metav1.Object) bool {
	return object.GetDeletionTimestamp() != nil && slices.Contains(object.GetFinalizers(), metav1.FinalizerDeleteDependents)
}

// finalize does the work behind one of the finalizers that are the collector's, and removes it.
func (c *collector) finalize(ctx context.Context, id objectID, object *metav1.PartialObjectMetadata) error {
	for i, finalizer := range object.Finalizers {
		namespace, waitsFor := id.Namespace, func(other metav1.Object) bool {
			return slices.ContainsFunc(other.GetOwnerReferences(), func(owner metav1.OwnerReference) bool { return owner.UID == object.UID })
		}
		var settle func(objectID) error
		switch {
		case finalizer == metav1.FinalizerOrphanDependents:
			settle = func(other objectID) error { return c.orphan(ctx, other, object.UID) }
		case finalizer == metav1.FinalizerDeleteDependents:
			settle = func(other objectID) error { return c.collect(ctx, other) }
		case finalizer == contentsFinalizer && id.resource == namespaceKind().resource:
			namespace, waitsFor = id.Name, func(metav1.Object) bool { return true }
			settle = func(other objectID) error { return c.at(other).Delete(ctx, other.Name, metav1.DeleteOptions{}) }
		default:
			continue
		}
		remaining, err := c.catalog.search(ctx, namespace, waitsFor)
		if err != nil {
			// A kind that has just gone is no reason to forget object.
			return fmt.Errorf("%w: %s", errPending, err.Error())
		}
		for _, other := range remaining {
			if err := settle(other); err != nil && !apierrors.IsNotFound(err) {
				return err
			}
		}
		if len(remaining) > 0 {
			return errPending
		}
		return c.patch(ctx, id, object, "finalizers", slices.Delete(object.Finalizers, i, i+1))
	}
	return nil
}

func (c *collector) orphan(ctx context.Context, id objectID, owner types.UID) error {
	object, err := c.at(id).Get(ctx, id.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	return c.disown(ctx, id, object, owner)
}

func (c *collector) disown(ctx context.Context, id objectID, object *metav1.PartialObjectMetadata, owners ...types.UID) error {
	return c.patch(ctx, id, object, "ownerReferences", slices.DeleteFunc(object.OwnerReferences, func(reference metav1.OwnerReference) bool {
		return slices.Contains(owners, reference.UID)
	}))
}

// patch replaces one field of object's metadata, unless object has changed since it was read.
func (c *collector) patch(ctx context.Context, id objectID, object metav1.Object, field string, value any) error {
	patch, err := json.Marshal(map[string]map[string]any{"metadata": {"resourceVersion": object.GetResourceVersion(), field: value}})
	if err != nil {
		return err
	}
	_, err = c.at(id).Patch(ctx, id.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}
