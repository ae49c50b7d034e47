package apiserver

import (
	"maps"
	"net/http"
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	extensions "k8s.io/apiextensions-apiserver/pkg/apiserver"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/apiserver/pkg/endpoints/discovery/aggregated"
	"k8s.io/apiserver/pkg/endpoints/handlers/negotiation"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
)

// serveGroupList serves /apis, which in a full cluster is the aggregator's job.
func serveGroupList(api *extensions.CustomResourceDefinitions) {
	server := api.GenericAPIServer
	// kubectl takes `machines` for the first group with that name, which should be Cluster API's.
	// Each CRD gives its group 1000, and a group has the highest priority of its versions.
	server.AggregatedDiscoveryGroupManager.WithSource(aggregated.AggregatorSource).SetGroupVersionPriority(metav1.GroupVersion{Group: "cluster.x-k8s.io"}, 1001, 0)
	crds := api.Informers.Apiextensions().V1().CustomResourceDefinitions().Lister()
	// Older clients, and those of other languages, ask for this plain form.
	plain := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		builtin, err := server.DiscoveryGroupManager.Groups(r.Context(), r)
		if err != nil {
			responsewriters.InternalError(w, r, err)
			return
		}
		defined, err := crds.List(labels.Everything())
		if err != nil {
			responsewriters.InternalError(w, r, err)
			return
		}
		list := &metav1.APIGroupList{Groups: append(builtin, groupsOf(defined)...)}
		responsewriters.WriteObjectNegotiated(extensions.Codecs, negotiation.DefaultEndpointRestrictions, schema.GroupVersion{}, w, r, http.StatusOK, list, false)
	})
	handler := aggregated.WrapAggregatedDiscoveryToHandler(plain, server.AggregatedDiscoveryGroupManager, nil)
	server.Handler.GoRestfulContainer.Add(handler.GenerateWebService("/apis", metav1.APIGroupList{}))
}

func groupsOf(crds []*apiextensionsv1.CustomResourceDefinition) []metav1.APIGroup {
	served := map[string][]string{}
	for _, crd := range crds {
		for _, v := range crd.Spec.Versions {
			if v.Served && apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established) {
				served[crd.Spec.Group] = append(served[crd.Spec.Group], v.Name)
			}
		}
	}
	var groups []metav1.APIGroup
	for _, name := range slices.Sorted(maps.Keys(served)) {
		versions := served[name]
		slices.SortFunc(versions, func(a, b string) int { return version.CompareKubeAwareVersionStrings(b, a) })
		group := metav1.APIGroup{Name: name}
		for _, v := range slices.Compact(versions) {
			group.Versions = append(group.Versions, metav1.GroupVersionForDiscovery{GroupVersion: name + "/" + v, Version: v})
		}
		group.PreferredVersion = group.Versions[0]
		groups = append(groups, group)
	}
	return groups
}
