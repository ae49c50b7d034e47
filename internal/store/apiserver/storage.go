package apiserver

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/etcd3"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/apiserver/pkg/storage/storagebackend/factory"
	plaintext "k8s.io/apiserver/pkg/storage/value/encrypt/identity"
	"k8s.io/client-go/tools/cache"
)

// etcdStorage stores resources in etcd with one codec. It has no watch cache,
// which would hold a second, decoded copy of every object.
type etcdStorage struct {
	etcd  *etcd
	codec runtime.Codec
}

func (s etcdStorage) GetRESTOptions(resource schema.GroupResource, _ runtime.Object) (generic.RESTOptions, error) {
	return generic.RESTOptions{
		StorageConfig:           storagebackend.NewDefaultConfig("/registry", s.codec).ForResource(resource),
		ResourcePrefix:          "/" + resource.String(),
		Decorator:               s.open,
		EnableGarbageCollection: true,
		DeleteCollectionWorkers: 4,
	}, nil
}

func (s etcdStorage) open(config *storagebackend.ConfigForResource, resourcePrefix string,
	_ func(runtime.Object) (string, error), newObject, newList func() runtime.Object,
	_ storage.AttrFunc, _ storage.IndexerFuncs, _ *cache.Indexers,
) (storage.Interface, factory.DestroyFunc, error) {
	versioner := storage.APIObjectVersioner{}
	store, err := etcd3.New(s.etcd.client, nil, config.Codec, newObject, newList, config.Prefix, resourcePrefix, config.GroupResource,
		plaintext.NewEncryptCheckTransformer(), config.LeaseManagerConfig, etcd3.NewDefaultDecoder(config.Codec, versioner), versioner)
	if err != nil {
		return nil, nil, err
	}
	return bookmarking{store}, store.Close, nil
}

// bookmarking tells idle watchers how far the store has moved. Without that,
// each would fall behind compaction and list everything again.
type bookmarking struct{ storage.Interface }

func (b bookmarking) Watch(ctx context.Context, key string, options storage.ListOptions) (watch.Interface, error) {
	options.ProgressNotify = options.Predicate.AllowWatchBookmarks
	return b.Interface.Watch(ctx, key, options)
}
