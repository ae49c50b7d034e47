package consenttest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// apiServer puts Kubernetes' HTTP API in front of controller-runtime's fake client.
type apiServer struct {
	*cluster
	address netip.Addr
}

// servedKinds has the resources of each group, all of which are at v1.
var servedKinds = map[string][]metav1.APIResource{
	"": {
		{Name: "namespaces", Kind: "Namespace"},
		{Name: "nodes", Kind: "Node"},
		{Name: "persistentvolumes", Kind: "PersistentVolume"},
		{Name: "persistentvolumeclaims", Kind: "PersistentVolumeClaim", Namespaced: true},
		{Name: "pods", Kind: "Pod", Namespaced: true},
		{Name: "secrets", Kind: "Secret", Namespaced: true},
		{Name: "configmaps", Kind: "ConfigMap", Namespaced: true},
	},
	"apps":                      {{Name: "daemonsets", Kind: "DaemonSet", Namespaced: true}},
	"rbac.authorization.k8s.io": {{Name: "clusterrolebindings", Kind: "ClusterRoleBinding"}},
	"storage.k8s.io":            {{Name: "volumeattachments", Kind: "VolumeAttachment"}},
}

func (a *apiServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	paths := request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}
	info, err := paths.NewRequestInfo(r)
	if err != nil {
		answer(w, nil, err)
		return
	}
	i := slices.IndexFunc(servedKinds[info.APIGroup], func(k metav1.APIResource) bool { return k.Name == info.Resource })
	switch {
	case !info.IsResourceRequest:
		answer(w, discover(r.URL.Path), nil)
	case info.Subresource == "portforward":
		a.forwardPort(w, r)
	case info.Subresource == "exec":
		a.exec(w, r, info.Name)
	case i < 0 || info.Subresource != "":
		answer(w, nil, apierrors.NewNotFound(schema.GroupResource{Group: info.APIGroup, Resource: info.Resource}, info.Name))
	case info.Resource == "nodes" && info.Verb == "patch" && a.nodesAreBusy.Load():
		answer(w, nil, apierrors.NewConflict(corev1.Resource(info.Resource), info.Name, errors.New("it has been changed meanwhile")))
	default:
		kind := schema.GroupVersionKind{Group: info.APIGroup, Version: "v1", Kind: servedKinds[info.APIGroup][i].Kind}
		(&call{a.objects, r, info, kind}).serve(w)
	}
}

func answer(w http.ResponseWriter, body any, err error) {
	if err != nil {
		status := responsewriters.ErrorToAPIStatus(err)
		responsewriters.WriteRawJSON(int(status.Code), status, w)
		return
	}
	responsewriters.WriteRawJSON(http.StatusOK, body, w)
}

// discover answers every other path, such as that of a health check, with the version.
func discover(path string) any {
	var groups metav1.APIGroupList
	for group, resources := range servedKinds {
		name := schema.GroupVersion{Group: group, Version: "v1"}.String()
		if path == "/api/"+name || path == "/apis/"+name {
			return metav1.APIResourceList{GroupVersion: name, APIResources: resources}
		}
		if group != "" {
			versions := []metav1.GroupVersionForDiscovery{{GroupVersion: name, Version: "v1"}}
			groups.Groups = append(groups.Groups, metav1.APIGroup{Name: group, Versions: versions, PreferredVersion: versions[0]})
		}
	}
	switch path {
	case "/api":
		return metav1.APIVersions{Versions: []string{"v1"}}
	case "/apis":
		return groups
	}
	return version.Info{GitVersion: kubernetesVersion}
}

// call is one request for objects of a kind.
type call struct {
	objects client.WithWatch
	http    *http.Request
	*request.RequestInfo
	kind schema.GroupVersionKind
}

func (c *call) serve(w http.ResponseWriter) {
	ctx := c.http.Context()
	switch c.Verb {
	case "watch":
		c.watch(ctx, w)
	case "list":
		list, err := c.list(ctx)
		answer(w, list, err)
	case "deletecollection":
		list, err := c.list(ctx)
		for i := range list.Items {
			err = cmp.Or(err, c.objects.Delete(ctx, &list.Items[i]))
		}
		answer(w, list, err)
	default:
		object, err := c.one(ctx)
		answer(w, object, err)
	}
}

func (c *call) blank() *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(c.kind)
	object.SetNamespace(c.Namespace)
	object.SetName(c.Name)
	if c.Resource == "namespaces" {
		object.SetNamespace("")
	}
	return object
}

func (c *call) blankList() *unstructured.UnstructuredList {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(c.kind.GroupVersion().WithKind(c.kind.Kind + "List"))
	return list
}

// plain returns a typed object as it is sent, with its kind.
func (c *call) plain(typed runtime.Object) (*unstructured.Unstructured, error) {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	if err != nil {
		return nil, err
	}
	object := &unstructured.Unstructured{Object: content}
	object.SetGroupVersionKind(c.kind)
	return object, nil
}

func (c *call) one(ctx context.Context) (*unstructured.Unstructured, error) {
	body, err := io.ReadAll(c.http.Body)
	if err != nil {
		return nil, err
	}
	object := c.blank()
	switch c.Verb {
	case "create", "update":
		return c.store(ctx, body)
	case "delete":
		return object, c.objects.Delete(ctx, object)
	}
	// The fake would make a missing object from an apply that names its UID.
	err = c.objects.Get(ctx, client.ObjectKeyFromObject(object), object)
	if c.Verb == "get" || err != nil && bytes.Contains(body, []byte(`"uid"`)) {
		return object, err
	}
	patch := client.RawPatch(types.PatchType(c.http.Header.Get("Content-Type")), body)
	options := []client.PatchOption{client.FieldOwner(cmp.Or(c.http.FormValue("fieldManager"), "client"))}
	if patch.Type() == types.ApplyPatchType {
		options = append(options, client.ForceOwnership)
	}
	return object, c.objects.Patch(ctx, object, patch, options...)
}

func (c *call) store(ctx context.Context, body []byte) (*unstructured.Unstructured, error) {
	typed, _, err := scheme.Codecs.UniversalDeserializer().Decode(body, &c.kind, nil)
	if err != nil {
		return nil, err
	}
	object, err := c.plain(typed)
	if err != nil {
		return nil, err
	}
	object.SetNamespace(c.Namespace)
	if c.Verb == "update" {
		return object, c.objects.Update(ctx, object)
	}
	object.SetUID(uuid.NewUUID())
	// A shell's pod runs at once, and any other has done its work.
	if phase := corev1.PodSucceeded; c.Resource == "pods" {
		if strings.HasPrefix(object.GetName(), "ingot-shell-") {
			phase = corev1.PodRunning
		}
		object.Object["status"] = map[string]any{"phase": string(phase)}
	}
	return object, c.objects.Create(ctx, object)
}

// selects tells whether the request's selectors match. Those that do not parse match nothing.
func (c *call) selects(object *unstructured.Unstructured) bool {
	byLabel, labelErr := labels.Parse(c.http.FormValue("labelSelector"))
	byField, fieldErr := fields.ParseSelector(c.http.FormValue("fieldSelector"))
	if errors.Join(labelErr, fieldErr) != nil {
		return false
	}
	values := fields.Set{}
	for _, wanted := range byField.Requirements() {
		values[wanted.Field], _, _ = unstructured.NestedString(object.Object, strings.Split(wanted.Field, ".")...)
	}
	return byLabel.Matches(labels.Set(object.GetLabels())) && byField.Matches(values)
}

func (c *call) list(ctx context.Context) (*unstructured.UnstructuredList, error) {
	list := c.blankList()
	err := c.objects.List(ctx, list, client.InNamespace(c.Namespace))
	list.Items = slices.DeleteFunc(list.Items, func(item unstructured.Unstructured) bool { return !c.selects(&item) })
	return list, err
}

// watch always begins with the objects that exist, as an informer asks it to.
func (c *call) watch(ctx context.Context, w http.ResponseWriter) {
	changes, err := c.objects.Watch(ctx, c.blankList(), client.InNamespace(c.Namespace))
	if err != nil {
		answer(w, nil, err)
		return
	}
	defer changes.Stop()
	defer context.AfterFunc(ctx, changes.Stop)()
	existing, err := c.list(ctx)
	if err != nil {
		answer(w, nil, err)
		return
	}
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	send := func(change watch.EventType, object runtime.Object) error {
		event := metav1.WatchEvent{Type: string(change), Object: runtime.RawExtension{Object: object}}
		return errors.Join(json.NewEncoder(w).Encode(event), http.NewResponseController(w).Flush())
	}
	bookmark := c.blank()
	bookmark.SetResourceVersion(cmp.Or(existing.GetResourceVersion(), "1"))
	bookmark.SetAnnotations(map[string]string{metav1.InitialEventsAnnotationKey: "true"})
	err = meta.EachListItem(existing, func(item runtime.Object) error { return send(watch.Added, item) })
	if errors.Join(err, send(watch.Bookmark, bookmark)) != nil {
		return
	}
	for change := range changes.ResultChan() {
		object, err := c.plain(change.Object)
		if err != nil || c.selects(object) && send(change.Type, object) != nil {
			return
		}
	}
}
