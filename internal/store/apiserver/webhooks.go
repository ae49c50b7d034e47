package apiserver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apiserver/pkg/admission"
	webhookerrors "k8s.io/apiserver/pkg/admission/plugin/webhook/errors"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/generic"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/request"
	"k8s.io/apiserver/pkg/warning"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	ctrladmission "sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

// Webhooks is both controller-runtime's webhook.Server and an admission plugin:
// what managers register with it, the API server calls directly.
type Webhooks struct {
	// kinds has the stored version of each kind, which is the only one that its webhooks know.
	kinds map[schema.GroupResource]schema.GroupVersionKind

	mu       sync.RWMutex
	handlers map[string]ctrladmission.Handler
	open     bool
}

// NewWebhooks returns the webhooks for the kinds of crds. Until Open, writes to
// those kinds are refused, since they would miss their defaults and checks.
func NewWebhooks(crds ...*apiextensionsv1.CustomResourceDefinition) *Webhooks {
	w := &Webhooks{kinds: map[schema.GroupResource]schema.GroupVersionKind{}, handlers: map[string]ctrladmission.Handler{}}
	for _, crd := range crds {
		version, _ := apihelpers.GetCRDStorageVersion(crd) // The server refuses a CRD that has none.
		stored := schema.GroupVersion{Group: crd.Spec.Group, Version: version}
		w.kinds[stored.WithResource(crd.Spec.Names.Plural).GroupResource()] = stored.WithKind(crd.Spec.Names.Kind)
	}
	return w
}

// Open declares that every webhook is registered and able to answer.
func (w *Webhooks) Open() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.open = true
}

// Register takes an admission webhook at the path that controller-runtime
// derives from its kind. Conversion webhooks are dropped, since the server has its own converter.
func (w *Webhooks) Register(path string, hook http.Handler) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if handler, ok := hook.(ctrladmission.Handler); ok {
		w.handlers[path] = handler
	}
}

// Start waits for ctx, as there is nothing to listen on.
func (*Webhooks) Start(ctx context.Context) error {
	<-ctx.Done()
	return nil
}

// NeedLeaderElection is part of webhook.Server.
func (*Webhooks) NeedLeaderElection() bool { return false }

// StartedChecker is part of webhook.Server.
func (*Webhooks) StartedChecker() healthz.Checker { return healthz.Ping }

// WebhookMux is part of webhook.Server, which may have none.
func (*Webhooks) WebhookMux() *http.ServeMux { return nil }

// Handles is part of admission.Interface.
func (*Webhooks) Handles(operation admission.Operation) bool { return operation != admission.Connect }

// Admit applies the changes that the object's mutating webhook asks for.
func (w *Webhooks) Admit(ctx context.Context, a admission.Attributes, interfaces admission.ObjectInterfaces) error {
	object, ok := a.GetObject().(*unstructured.Unstructured)
	if !ok {
		return nil
	}
	shown, patch, err := w.call(ctx, "mutate", a, interfaces)
	if err != nil || len(patch) == 0 {
		return err
	}
	patched := shown.(*unstructured.Unstructured)
	if err := applyPatch(patched, patch); err != nil {
		return apierrors.NewInternalError(fmt.Errorf("applying defaults: %w", err))
	}
	if err := interfaces.GetObjectConvertor().Convert(patched, object, nil); err != nil {
		return apierrors.NewInternalError(fmt.Errorf("converting defaults: %w", err))
	}
	interfaces.GetObjectDefaulter().Default(object)
	return nil
}

// Validate asks the object's validating webhook.
func (w *Webhooks) Validate(ctx context.Context, a admission.Attributes, interfaces admission.ObjectInterfaces) error {
	_, _, err := w.call(ctx, "validate", a, interfaces)
	return err
}

// call returns the object as the webhook was shown it, and the webhook's patch for that.
func (w *Webhooks) call(ctx context.Context, verb string, a admission.Attributes, interfaces admission.ObjectInterfaces,
) (shown runtime.Object, patch []byte, err error) {
	kind, ours := w.kinds[a.GetResource().GroupResource()]
	if !ours {
		return nil, nil, nil
	}
	// A subresource has a path of its own, such as /validate-scale-….
	if a.GetSubresource() != "" {
		verb += "-" + a.GetSubresource()
	}
	name := strings.Join([]string{verb, strings.ReplaceAll(kind.Group, ".", "-"), kind.Version, strings.ToLower(kind.Kind)}, "-")
	w.mu.RLock()
	handler, open := w.handlers["/"+name], w.open
	w.mu.RUnlock()
	if !open && a.GetSubresource() != "status" {
		return nil, nil, apierrors.NewServiceUnavailable("the webhooks for " + kind.Kind + " are still starting; try again in a moment")
	}
	if handler == nil {
		return nil, nil, nil
	}

	invocation := &generic.WebhookInvocation{
		Resource: kind.GroupVersion().WithResource(a.GetResource().Resource), Subresource: a.GetSubresource(), Kind: kind,
	}
	if a.GetSubresource() == "scale" {
		invocation.Kind = a.GetKind()
	}
	versioned, err := admission.NewVersionedAttributes(a, invocation.Kind, interfaces)
	if err != nil {
		return nil, nil, apierrors.NewInternalError(err)
	}
	review := request.CreateV1AdmissionReview(uuid.NewUUID(), versioned, invocation).Request
	err = errors.Join(encode(&review.Object, versioned.VersionedObject), encode(&review.OldObject, versioned.VersionedOldObject))
	if err != nil {
		return nil, nil, apierrors.NewInternalError(err)
	}
	response := handler.Handle(ctx, ctrladmission.Request{AdmissionRequest: *review})
	for _, text := range response.Warnings {
		warning.AddWarning(ctx, "", text)
	}
	if !response.Allowed {
		return nil, nil, webhookerrors.ToStatusErr(name, response.Result)
	}
	return versioned.VersionedObject, response.Patch, nil
}

func encode(into *runtime.RawExtension, object runtime.Object) (err error) {
	if object != nil {
		into.Raw, err = json.Marshal(object)
	}
	return err
}

func applyPatch(object *unstructured.Unstructured, patch []byte) error {
	operations, err := jsonpatch.DecodePatch(patch)
	if err != nil {
		return err
	}
	content, err := object.MarshalJSON()
	if err != nil {
		return err
	}
	if content, err = operations.Apply(content); err != nil {
		return err
	}
	return object.UnmarshalJSON(content)
}
