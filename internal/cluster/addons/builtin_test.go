//go:build e2e

package addons

import (
	"context"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ingot/ingot/internal/image/nodeimage"
	"github.com/ingot/ingot/internal/lab/kubetest"
)

const ownMetrics = `apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1beta1.metrics.k8s.io}
spec: {group: metrics.k8s.io, version: v1beta1, groupPriorityMinimum: 100, versionPriority: 100, service: {name: own, namespace: own}}
`

// bareCluster is a real API server with one control plane node, on which nothing runs.
type bareCluster struct {
	*kubetest.Server
	*testing.T
	target *target
}

func newBareCluster(t *testing.T) bareCluster {
	c := bareCluster{Server: kubetest.Start(t), T: t}
	var err error
	c.target, err = newTarget(kubetest.Kubeconfig(kubetest.AdminToken), t.Logf)
	must(t, err)
	c.made(c.CoreV1().Nodes().Create(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{
		Name: "cp", Labels: map[string]string{controlPlaneLabel: ""},
	}}, metav1.CreateOptions{}))
	return c
}

func (c bareCluster) made(_ any, err error) {
	c.Helper()
	must(c.T, err)
}

func (c bareCluster) giveImages(names ...string) {
	node, err := c.CoreV1().Nodes().Get(c.Context(), "cp", metav1.GetOptions{})
	must(c.T, err)
	node.Status.Images = []corev1.ContainerImage{{Names: names}}
	c.made(c.CoreV1().Nodes().UpdateStatus(c.Context(), node, metav1.UpdateOptions{}))
}

func TestMetricsServerComesFromTheNodesAndGivesWay(t *testing.T) {
	c, s := newBareCluster(t), newSite(t)
	want := func(isForeign bool, images []string, spec ...string) {
		t.Helper()
		set := s.mustFetch(spec...)
		must(t, Install(t.Context(), kubetest.Kubeconfig(kubetest.AdminToken), slices.Concat(set.Removals, set.Own, set.Metrics), t.Logf))
		deployments, err := c.AppsV1().Deployments(metav1.NamespaceSystem).List(t.Context(), metav1.ListOptions{})
		must(t, err)
		var got []string
		for _, deployment := range deployments.Items {
			got = append(got, deployment.Spec.Template.Spec.Containers[0].Image)
		}
		hasAPI := c.Discovery().RESTClient().Get().AbsPath("/apis/apiregistration.k8s.io/v1/apiservices", metricsAPI).Do(t.Context()).Error() == nil
		gotForeign, err := c.target.hasForeignMetrics(t.Context())
		if must(t, err); !slices.Equal(got, images) || gotForeign != isForeign || hasAPI != (isForeign || len(images) > 0) {
			t.Errorf("%q: got the images %q, an API: %t, the user's: %t; want %q and %t", spec, got, hasAPI, gotForeign, images, isForeign)
		}
	}
	want(false, nil)
	newest := []string{nodeimage.MetricsServerRepository + ":v0.10.0"}
	c.giveImages(newest[0], nodeimage.MetricsServerRepository+":v0.9.0")
	want(false, newest)
	want(false, nil, "addOns: {metricsServer: false}")
	want(false, newest, "addOns: {metricsServer: true}")
	s.write("own.yaml", ownMetrics)
	want(true, nil, install("{manifest: own.yaml}"))
	want(true, nil, "addOns: {metricsServer: false}")
}

func TestAClusterIsUsableOnlyOnceEachPartServes(t *testing.T) {
	c, ctx, create := newBareCluster(t), t.Context(), metav1.CreateOptions{}
	want := func(check func(context.Context) error, passes bool, when string) {
		t.Helper()
		if err := check(ctx); (err == nil) != passes {
			t.Errorf("%s: got %v", when, err)
		}
	}
	c.made(c.CoreV1().Services(metav1.NamespaceSystem).Create(ctx, &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: dnsService}, Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 53}}},
	}, create))
	c.made(c.CoreV1().ServiceAccounts("default").Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "default"}}, create))
	dns := &dnsCheck{target: c.target}
	want(dns.check, false, "with no endpoint")
	c.made(c.DiscoveryV1().EndpointSlices(metav1.NamespaceSystem).Create(ctx, &discoveryv1.EndpointSlice{
		ObjectMeta:  metav1.ObjectMeta{Name: "dns", Labels: map[string]string{discoveryv1.LabelServiceName: dnsService}},
		AddressType: discoveryv1.AddressTypeIPv4, Endpoints: []discoveryv1.Endpoint{{Addresses: []string{"10.244.0.2"}}},
	}, create))
	want(dns.check, true, "with an endpoint, and no image to ask with")

	c.giveImages(nodeimage.ToolboxImage)
	endProbe := func(phase corev1.PodPhase) {
		patch := []byte(`{"status": {"phase": "` + phase + `"}}`)
		c.made(c.CoreV1().Pods(metav1.NamespaceSystem).Patch(ctx, probeName, types.MergePatchType, patch, metav1.PatchOptions{}, "status"))
	}
	want(dns.check, false, "before the probe has had an answer")
	endProbe(corev1.PodFailed)
	want(dns.check, false, "with a probe that has failed")
	want(dns.check, false, "with the next probe")
	endProbe(corev1.PodSucceeded)

	want(c.target.checkStorage, false, "before ingot-node has its rights")
	c.made(c.RbacV1().ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: "rights"}, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "system:persistent-volume-provisioner"},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: "system:node:cp"}},
	}, create))
	must(t, AwaitUsable(ctx, kubetest.Kubeconfig(kubetest.AdminToken), Needs{DNS: true, LocalStorage: true}, t.Logf))
	if pods, err := c.CoreV1().Pods("").List(ctx, metav1.ListOptions{}); err != nil || len(pods.Items) > 0 {
		t.Errorf("got %v, and the probe is left: %v", err, pods)
	}
}
