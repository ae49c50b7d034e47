package apiserver

import (
	"context"
	"errors"
	"io"
	"path"
	"reflect"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/storage"
	storageerrors "k8s.io/apiserver/pkg/storage/errors"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
)

// Direct is for controllers in this process. It reads the kinds of which there is an object for each machine straight from
// etcd into their Go types. The API gives the same, but decodes each object three times on the way.
type Direct struct {
	kinds map[reflect.Type]*directKind
}

// Direct returns a way to read for as long as the server runs.
func (s *Server) Direct() (*Direct, error) {
	resource := func(name string) schema.GroupResource { return tinkv1.GroupVersion.WithResource(name).GroupResource() }
	hardware, hardwareErr := openDirect(s.store, resource("hardware"), &tinkv1.Hardware{}, &tinkv1.HardwareList{})
	workflows, workflowsErr := openDirect(s.store, resource("workflows"), &tinkv1.Workflow{}, &tinkv1.WorkflowList{})
	kinds := map[reflect.Type]*directKind{reflect.TypeFor[*tinkv1.Hardware](): hardware, reflect.TypeFor[*tinkv1.Workflow](): workflows}
	return &Direct{kinds}, errors.Join(hardwareErr, workflowsErr)
}

// NewInformer is for a cache of all namespaces with no selectors. It leaves other kinds to api.
func (d *Direct) NewInformer(api cache.ListerWatcher, sample runtime.Object, resync time.Duration, indexers cache.Indexers) cache.SharedIndexInformer {
	if kind := d.kinds[reflect.TypeOf(sample)]; kind != nil {
		api = kind.listWatch()
	}
	return cache.NewSharedIndexInformer(api, sample, resync, indexers)
}

// Reader leaves lists and other kinds to api. What it gets is as fresh as what api would.
func (d *Direct) Reader(api client.Reader) client.Reader { return directReader{api, d} }

type directReader struct {
	client.Reader
	*Direct
}

func (r directReader) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	kind := r.kinds[reflect.TypeOf(object)]
	// Names come from users' objects too, and the API knows what to say to one that would lead to another key.
	if kind == nil || len(validation.IsDNS1123Label(key.Namespace))+len(validation.IsDNS1123Subdomain(key.Name)) > 0 {
		return r.Reader.Get(ctx, key, object, options...)
	}
	return kind.etcd.read(func() error {
		err := kind.storage.Get(ctx, path.Join(kind.prefix, key.String()), storage.GetOptions{}, object)
		return storageerrors.InterpretGetError(err, kind.resource, key.Name)
	})
}

// directKind is one resource in etcd, with the Go type into which it is read.
type directKind struct {
	etcd     *etcd
	storage  storage.Interface
	resource schema.GroupResource
	prefix   string
	newList  func() runtime.Object
}

func openDirect(store *etcd, resource schema.GroupResource, empty, emptyList runtime.Object) (*directKind, error) {
	options, err := etcdStorage{store, typedCodec{empty}}.GetRESTOptions(resource, empty)
	if err != nil {
		return nil, err
	}
	kind := &directKind{etcd: store, resource: resource, prefix: options.ResourcePrefix, newList: emptyList.DeepCopyObject}
	kind.storage, _, err = options.Decorator(options.StorageConfig, kind.prefix, nil, empty.DeepCopyObject, kind.newList, nil, nil, nil)
	return kind, err
}

// IsWatchListSemanticsUnSupported has an informer list first, and then watch.
func (*directKind) IsWatchListSemanticsUnSupported() bool { return true }

func (k *directKind) listWatch() cache.ListerWatcher {
	return cache.ToListWatcherWithWatchListSemantics(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			page, list := storage.Everything, k.newList()
			page.Limit, page.Continue = options.Limit, options.Continue
			return list, k.etcd.read(func() error {
				return k.storage.GetList(ctx, k.prefix, storage.ListOptions{Predicate: page, Recursive: true}, list)
			})
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			all := storage.Everything
			all.AllowWatchBookmarks = options.AllowWatchBookmarks
			return k.storage.Watch(ctx, k.prefix, storage.ListOptions{ResourceVersion: options.ResourceVersion, Predicate: all, Recursive: true})
		},
	}, k)
}

// typedCodec decodes stored JSON as a client would after the API.
type typedCodec struct{ empty runtime.Object }

func (c typedCodec) Decode(data []byte, _ *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	if into == nil {
		into = c.empty.DeepCopyObject()
	}
	reflect.ValueOf(into).Elem().SetZero()
	err := json.Unmarshal(data, into)
	into.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{})
	// This is the only default in these kinds' schemas.
	if hardware, isHardware := into.(*tinkv1.Hardware); isHardware && hardware.Status.Phase == "" {
		hardware.Status.Phase = tinkv1.PhaseAvailable
	}
	return into, nil, err
}

func (typedCodec) Encode(runtime.Object, io.Writer) error { return errors.ErrUnsupported }
func (typedCodec) Identifier() runtime.Identifier         { return "typed" }
