package apiserver

import (
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	extensions "k8s.io/apiextensions-apiserver/pkg/apiserver"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authentication/authenticatorfactory"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizerfactory"
	"k8s.io/apiserver/pkg/endpoints/openapi"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/util/compatibility"
	"k8s.io/apiserver/pkg/util/webhook"
	"k8s.io/client-go/rest"
	basecompatibility "k8s.io/component-base/compatibility"
)

// newAPI assembles the request handlers. loopback is how they reach themselves,
// and its token is the only one that they accept.
func newAPI(loopback *rest.Config, store *etcd, webhooks *Webhooks) (*extensions.CustomResourceDefinitions, error) {
	builtins, err := newBuiltins(store)
	if err != nil {
		return nil, err
	}
	owners, err := newOwnerCheck(loopback)
	if err != nil {
		return nil, err
	}
	converter, err := newConverter()
	if err != nil {
		return nil, err
	}
	plugins := []admission.Interface{
		newNamespaceGuard(builtins.namespaces()), newPromptEstablishment(), newUntracked(), owners, newImports(owners),
	}
	if webhooks != nil {
		plugins = append(plugins, webhooks)
	}

	config := genericapiserver.NewRecommendedConfig(extensions.Codecs)
	config.ExternalAddress = strings.TrimPrefix(loopback.Host, "https://")
	config.LoopbackClientConfig = loopback
	config.EffectiveVersion = libraryVersion{compatibility.DefaultBuildEffectiveVersion()}
	config.Authentication.Authenticator = authenticatorfactory.NewFromTokens(map[string]*user.DefaultInfo{
		loopback.BearerToken: {Name: "ingot", Groups: []string{user.SystemPrivilegedGroup}},
	}, nil)
	config.Authorization.Authorizer = authorizerfactory.NewAlwaysAllowAuthorizer()
	config.AdmissionControl = admission.NewChainHandler(plugins...)
	config.MergedResourceConfig = extensions.DefaultAPIResourceConfigSource()
	config.RESTOptionsGetter = etcdStorage{store, extensions.Codecs.LegacyCodec(apiextensionsv1.SchemeGroupVersion)}
	namer := openapi.NewDefinitionNamer(extensions.Scheme, builtins.published)
	config.OpenAPIConfig = genericapiserver.DefaultOpenAPIConfig(openAPIDefinitions, namer)
	config.OpenAPIV3Config = genericapiserver.DefaultOpenAPIV3Config(openAPIDefinitions, namer)

	api, err := (&extensions.Config{
		GenericConfig: config,
		ExtraConfig: extensions.ExtraConfig{
			CRDRESTOptionsGetter: etcdStorage{store, unstructured.UnstructuredJSONScheme},
			MasterCount:          1,
			ServiceResolver:      webhook.NewDefaultServiceResolver(),
			AuthResolverWrapper:  converter.intercept,
		},
	}).Complete().New(genericapiserver.NewEmptyDelegate())
	if err != nil {
		return nil, err
	}
	if err := builtins.install(api.GenericAPIServer); err != nil {
		return nil, err
	}
	serveGroupList(api)
	return api, nil
}

// libraryVersion reports the Kubernetes release that the libraries come from.
// Outside Kubernetes' own build they report a placeholder that kubectl rejects.
type libraryVersion struct {
	basecompatibility.EffectiveVersion
}

func (v libraryVersion) Info() *version.Info {
	info := v.EffectiveVersion.Info()
	info.GitVersion = "v" + info.Major + "." + info.Minor + ".0+ingot"
	info.GitCommit = ""
	return info
}
