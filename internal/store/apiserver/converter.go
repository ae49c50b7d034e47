package apiserver

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/util/webhook"
	"k8s.io/client-go/rest"
	oldbootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta1" //nolint:staticcheck // People's manifests have it.
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	oldcontrolplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta1" //nolint:staticcheck // People's manifests have it.
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	oldclusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta1" //nolint:staticcheck // People's manifests have it.
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	bootstrap "sigs.k8s.io/cluster-api/bootstrap/kubeadm/webhooks/conversion"
	controlplane "sigs.k8s.io/cluster-api/controlplane/kubeadm/webhooks/conversion"
	core "sigs.k8s.io/cluster-api/core/webhooks/conversion"
	"sigs.k8s.io/controller-runtime/pkg/webhook/conversion"
)

// converterHost is never looked up or dialled.
const converterHost = "converter.invalid:443"

// converter takes Cluster API's kinds from one version to the other with upstream's code. The library converts
// only through a webhook, so this stands in for the way to one. It needs no controller, and works in every open store.
type converter struct{ handler http.Handler }

// setReferenceVersions has a v1beta1 object name its references in v1beta1 too, as its manifest did, since v1beta2
// stores no version for them. Upstream's setting is process-wide.
var setReferenceVersions = sync.OnceFunc(func() {
	versionOf := func(_ context.Context, kind schema.GroupKind) (string, error) {
		return kind.WithVersion(oldclusterv1.GroupVersion.Version).GroupVersion().String(), nil
	}
	core.SetAPIVersionGetter(versionOf)
	controlplane.SetAPIVersionGetter(versionOf)
})

func newConverter() (converter, error) {
	setReferenceVersions()
	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(clusterv1.AddToScheme, bootstrapv1.AddToScheme, controlplanev1.AddToScheme,
		oldclusterv1.AddToScheme, oldbootstrapv1.AddToScheme, oldcontrolplanev1.AddToScheme)
	if err := kinds.AddToScheme(scheme); err != nil {
		return converter{}, err
	}
	registry := conversion.NewRegistry()
	for kind, build := range map[schema.GroupVersionKind]func(*runtime.Scheme) (conversion.Converter, error){
		clusterv1.GroupVersion.WithKind("Cluster"):                  core.Cluster,
		clusterv1.GroupVersion.WithKind("Machine"):                  core.Machine,
		clusterv1.GroupVersion.WithKind("MachineDeployment"):        core.MachineDeployment,
		clusterv1.GroupVersion.WithKind("MachineDrainRule"):         core.MachineDrainRule,
		clusterv1.GroupVersion.WithKind("MachineHealthCheck"):       core.MachineHealthCheck,
		clusterv1.GroupVersion.WithKind("MachineSet"):               core.MachineSet,
		bootstrapv1.GroupVersion.WithKind("KubeadmConfig"):          bootstrap.KubeadmConfig,
		bootstrapv1.GroupVersion.WithKind("KubeadmConfigTemplate"):  bootstrap.KubeadmConfigTemplate,
		controlplanev1.GroupVersion.WithKind("KubeadmControlPlane"): controlplane.KubeadmControlPlane,
	} {
		built, err := build(scheme)
		if err != nil {
			return converter{}, err
		}
		if err := registry.RegisterConverter(kind.GroupKind(), built); err != nil {
			return converter{}, err
		}
	}
	return converter{conversion.NewWebhookHandler(scheme, registry)}, nil
}

// useConverter points a CRD of Cluster API that has several versions at the converter.
func useConverter(crd *apiextensionsv1.CustomResourceDefinition) {
	if len(crd.Spec.Versions) < 2 || !strings.HasSuffix(crd.Spec.Group, clusterv1.GroupVersion.Group) {
		return
	}
	crd.Spec.Conversion = &apiextensionsv1.CustomResourceConversion{
		Strategy: apiextensionsv1.WebhookConverter,
		Webhook: &apiextensionsv1.WebhookConversion{
			ClientConfig:             &apiextensionsv1.WebhookClientConfig{URL: new("https://" + converterHost)},
			ConversionReviewVersions: []string{apiextensionsv1.SchemeGroupVersion.Version},
		},
	}
}

// intercept keeps the calls to converterHost in this process.
func (c converter) intercept(others webhook.AuthenticationInfoResolver) webhook.AuthenticationInfoResolver {
	return &webhook.AuthenticationInfoResolverDelegator{
		ClientConfigForFunc: func(host string) (*rest.Config, error) {
			if host == converterHost {
				return &rest.Config{Transport: c}, nil
			}
			return others.ClientConfigFor(host)
		},
		ClientConfigForServiceFunc: others.ClientConfigForService,
	}
}

func (c converter) RoundTrip(request *http.Request) (*http.Response, error) {
	defer request.Body.Close()
	response := httptest.NewRecorder()
	response.Header().Set("Content-Type", runtime.ContentTypeJSON)
	c.handler.ServeHTTP(response, request)
	return response.Result(), nil
}
