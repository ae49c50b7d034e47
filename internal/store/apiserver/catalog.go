package apiserver

import (
	"context"
	"maps"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/cache"
)

const byOwner = "owner"

// servedKind is a kind, and where the server has it.
type servedKind struct {
	kind       schema.GroupKind
	resource   schema.GroupVersionResource
	namespaced bool
}

// objectID names an object of any kind.
type objectID struct {
	servedKind
	cache.ObjectName
}

// catalog follows who owns whom, across all kinds.
type catalog struct {
	etcd   *etcd
	client metadata.Interface
	// changed is told of every new, altered or deleted object.
	changed func(id objectID, object *metav1.PartialObjectMetadata, deleted bool)

	mu      sync.Mutex
	watches map[schema.GroupKind]*kindWatch
}

type kindWatch struct {
	servedKind
	informer cache.SharedIndexInformer
	stop     context.CancelFunc
}

// follow watches kind until ctx ends or forget is called.
func (c *catalog) follow(ctx context.Context, kind servedKind) error {
	if existing := c.watch(kind.kind); existing != nil && existing.servedKind == kind {
		return nil
	}
	c.forget(kind.kind)
	stored, err := openDirect(c.etcd, kind.resource.GroupResource(), &metav1.PartialObjectMetadata{}, &metav1.PartialObjectMetadataList{})
	if err != nil {
		return err
	}
	informer := cache.NewSharedIndexInformer(stored.listWatch(), &metav1.PartialObjectMetadata{}, 0, cache.Indexers{byOwner: ownerUIDs})
	if err := informer.SetTransform(keepOwnership); err != nil {
		return err
	}
	report := func(item any, deleted bool) {
		if missed, ok := item.(cache.DeletedFinalStateUnknown); ok {
			item = missed.Obj
		}
		if object, ok := item.(*metav1.PartialObjectMetadata); ok {
			c.changed(objectID{kind, cache.MetaObjectToName(object)}, object, deleted)
		}
	}
	if _, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: func(item any) { report(item, false) },
		UpdateFunc: func(old, item any) {
			// After a gap in the watch, a deletion and a creation can look like one update.
			if old.(metav1.Object).GetUID() != item.(metav1.Object).GetUID() {
				report(old, true)
			}
			report(item, false)
		},
		DeleteFunc: func(item any) { report(item, true) },
	}); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.watches[kind.kind] = &kindWatch{servedKind: kind, informer: informer, stop: stop}
	go informer.RunWithContext(ctx)
	return nil
}

func (c *catalog) forget(kind schema.GroupKind) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if watch := c.watches[kind]; watch != nil {
		watch.stop()
		delete(c.watches, kind)
	}
}

// watch returns nil for a kind that is not served.
func (c *catalog) watch(kind schema.GroupKind) *kindWatch {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.watches[kind]
}

func (c *catalog) all() []*kindWatch {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Values(c.watches))
}

func (c *catalog) dependents(owner types.UID) []objectID {
	var found []objectID
	for _, watch := range c.all() {
		items, _ := watch.informer.GetIndexer().ByIndex(byOwner, string(owner)) // Fails only for an unknown index.
		for _, item := range items {
			found = append(found, objectID{watch.servedKind, cache.MetaObjectToName(item.(metav1.Object))})
		}
	}
	return found
}

// search asks the server itself, and so misses nothing that the watches have
// yet to hear of. With no namespace, it looks everywhere.
func (c *catalog) search(ctx context.Context, namespace string, wanted func(metav1.Object) bool) ([]objectID, error) {
	var found []objectID
	for _, watch := range c.all() {
		if namespace != metav1.NamespaceAll && !watch.namespaced {
			continue
		}
		list, err := c.client.Resource(watch.resource).Namespace(namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, err
		}
		for i := range list.Items {
			if object := &list.Items[i]; wanted(object) {
				found = append(found, objectID{watch.servedKind, cache.MetaObjectToName(object)})
			}
		}
	}
	return found, nil
}

func ownerUIDs(item any) ([]string, error) {
	var uids []string
	for _, owner := range item.(metav1.Object).GetOwnerReferences() {
		uids = append(uids, string(owner.UID))
	}
	return uids, nil
}

// keepOwnership drops the bulk of an object's metadata.
func keepOwnership(item any) (any, error) {
	if object, ok := item.(*metav1.PartialObjectMetadata); ok {
		object.ManagedFields, object.Labels, object.Annotations = nil, nil, nil
	}
	return item, nil
}

// locateOwner returns a nil watch if the owner is of a kind that is not served,
// or that cannot own dependent.
func (c *catalog) locateOwner(dependent objectID, reference metav1.OwnerReference) (objectID, *kindWatch) {
	watch := c.watch(schema.FromAPIVersionAndKind(reference.APIVersion, reference.Kind).GroupKind())
	if watch == nil || watch.namespaced && !dependent.namespaced {
		return objectID{}, nil
	}
	id := objectID{watch.servedKind, cache.ObjectName{Name: reference.Name}}
	if watch.namespaced {
		id.Namespace = dependent.Namespace
	}
	return id, watch
}

// hasOwners tells whether every owner that object names is known to be alive.
func (c *catalog) hasOwners(id objectID, object metav1.Object) bool {
	for _, reference := range object.GetOwnerReferences() {
		ownerID, watch := c.locateOwner(id, reference)
		if watch == nil {
			return false
		}
		item, _, _ := watch.informer.GetStore().GetByKey(ownerID.String())
		if owner, ok := item.(metav1.Object); !ok || owner.GetUID() != reference.UID || owner.GetDeletionTimestamp() != nil {
			return false
		}
	}
	return true
}
