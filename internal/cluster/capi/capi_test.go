package capi_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	anywherev1 "github.com/ingot/ingot/api/anywhere/v1alpha1"
	bmcv1 "github.com/ingot/ingot/api/bmc/v1alpha1"
	infrav1 "github.com/ingot/ingot/api/infrastructure/v1beta1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/deploy"
	"github.com/ingot/ingot/internal/cluster/capi"
	"github.com/ingot/ingot/internal/cluster/provider"
	"github.com/ingot/ingot/internal/machine/phase"
	"github.com/ingot/ingot/internal/machine/timeline"
	"github.com/ingot/ingot/internal/store/apiserver"
	"github.com/ingot/ingot/internal/store/apiserver/apiservertest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T) client.Client { return startIn(t, t.TempDir()) }

// startIn runs the store in dir, Cluster API and the provider until the test ends.
func startIn(t *testing.T, dir string) client.Client {
	ours, oursErr := deploy.CRDs()
	upstream, upstreamErr := deploy.ClusterAPICRDsWithV1Beta1()
	scheme := runtime.NewScheme()
	must(t, errors.Join(oursErr, upstreamErr, anywherev1.AddToScheme(scheme),
		corev1.AddToScheme(scheme), bmcv1.AddToScheme(scheme), tinkv1.AddToScheme(scheme), infrav1.AddToScheme(scheme), capi.AddToScheme(scheme)))
	hooks := apiserver.NewWebhooks(upstream...)
	store, err := apiserver.Start(t.Context(), apiserver.Options{Dir: dir, CRDs: slices.Concat(ours, upstream), Admission: hooks, Log: zap.NewNop()})
	must(t, err)
	t.Cleanup(func() { must(t, store.Close()) })

	mgr, err := manager.New(store.RESTConfig(), manager.Options{
		Scheme: scheme, Metrics: metrics.Options{BindAddress: "0"}, Controller: config.Controller{SkipNameValidation: new(true)},
	})
	must(t, err)
	must(t, provider.Setup(mgr, nil, timeline.NewTracker(nil)))
	controllers, err := capi.Start(t.Context(), store.RESTConfig(), hooks, zap.NewNop())
	must(t, err)
	hooks.Open()
	controllers.Go(func() error { return mgr.Start(t.Context()) })
	t.Cleanup(func() {
		// A busy machine may use up the managers' patience.
		if err := controllers.Wait(); !errors.Is(err, context.DeadlineExceeded) {
			must(t, err)
		}
	})
	c, err := client.New(store.RESTConfig(), client.Options{Scheme: scheme})
	must(t, err)
	return c
}

func closedPort(t *testing.T) int32 {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, listener.Close())
	return int32(listener.Addr().(*net.TCPAddr).Port)
}

func TestClusterFromCreationToDeletion(t *testing.T) {
	c, ctx := start(t), t.Context()
	named := metav1.ObjectMeta{Namespace: apiserver.Namespace, Name: "one"}
	reference := func(group, kind string) clusterv1.ContractVersionedObjectReference {
		return clusterv1.ContractVersionedObjectReference{APIGroup: group, Kind: kind, Name: named.Name}
	}
	hardware := &tinkv1.Hardware{ObjectMeta: named}
	hardware.Spec.Interfaces = []tinkv1.Interface{{DHCP: &tinkv1.DHCP{MAC: "02:00:00:00:00:01", IP: &tinkv1.IP{Address: "127.0.0.1"}}}}
	template := &infrav1.TinkerbellMachineTemplate{ObjectMeta: named}
	template.Spec.Template.Spec.TemplateOverride = "the template"
	controlPlane := &controlplanev1.KubeadmControlPlane{ObjectMeta: named, Spec: controlplanev1.KubeadmControlPlaneSpec{Version: "1.34.1"}}
	controlPlane.Spec.MachineTemplate.Spec.InfrastructureRef = reference(infrav1.GroupVersion.Group, "TinkerbellMachineTemplate")
	controlPlane.Spec.KubeadmConfigSpec.InitConfiguration.NodeRegistration.KubeletExtraArgs = []bootstrapv1.Arg{
		{Name: "provider-id", Value: new(provider.ProviderIDPlaceholder)},
	}
	cluster := &clusterv1.Cluster{ObjectMeta: named, Spec: clusterv1.ClusterSpec{
		ControlPlaneEndpoint: clusterv1.APIEndpoint{Host: "127.0.0.1", Port: closedPort(t)},
		InfrastructureRef:    reference(infrav1.GroupVersion.Group, "TinkerbellCluster"),
		ControlPlaneRef:      reference(controlplanev1.GroupVersion.Group, "KubeadmControlPlane"),
	}}

	invalid := controlPlane.DeepCopy()
	invalid.Spec.Replicas = new(int32(2))
	if err := c.Create(ctx, invalid); !apierrors.IsInvalid(err) || !strings.Contains(err.Error(), "even number") {
		t.Fatalf("two replicas: got %v, want the webhook's refusal", err)
	}
	for _, object := range []client.Object{hardware, template, controlPlane, &infrav1.TinkerbellCluster{ObjectMeta: named}, cluster} {
		must(t, c.Create(ctx, object))
	}
	if controlPlane.Spec.Version != "v1.34.1" {
		t.Errorf("the version is %q, want the webhook to have added a v", controlPlane.Spec.Version)
	}

	awaitCount(t, c, &tinkv1.WorkflowList{}, 1)
	var machines clusterv1.MachineList
	must(t, c.List(ctx, &machines))
	bootstrap := &corev1.Secret{}
	must(t, c.Get(ctx, client.ObjectKey{Namespace: named.Namespace, Name: *machines.Items[0].Spec.Bootstrap.DataSecretName}, bootstrap))
	must(t, c.Get(ctx, client.ObjectKeyFromObject(hardware), hardware))
	for _, want := range []string{"kubeadm init", "PRIVATE KEY", "tinkerbell://eksa-system/one"} {
		if !strings.Contains(*hardware.Spec.UserData, want) {
			t.Errorf("the user data lacks %q", want)
		}
	}

	t.Log("a vendor's kubelet holds no worker back")
	const vendorVersion = "v1.34.1-eks-0a1b2c3"
	first := machines.Items[0].DeepCopy()
	first.Status.NodeInfo = &corev1.NodeSystemInfo{KubeletVersion: vendorVersion}
	must(t, c.Status().Patch(ctx, first, client.MergeFrom(&machines.Items[0])))
	apiservertest.Eventually(t, func() error {
		must(t, c.Get(ctx, client.ObjectKeyFromObject(controlPlane), controlPlane))
		if got := controlPlane.Status.Versions; len(got) != 1 || got[0].Version != vendorVersion {
			return fmt.Errorf("the control plane has the versions %v, want %s", got, vendorVersion)
		}
		return nil
	})
	workers := &clusterv1.MachineDeployment{ObjectMeta: metav1.ObjectMeta{Namespace: named.Namespace, Name: "workers"}}
	workers.Spec.ClusterName = named.Name
	workers.Spec.Template.Spec = clusterv1.MachineSpec{
		ClusterName: named.Name, Version: controlPlane.Spec.Version, Bootstrap: clusterv1.Bootstrap{DataSecretName: &bootstrap.Name},
		InfrastructureRef: controlPlane.Spec.MachineTemplate.Spec.InfrastructureRef,
	}
	must(t, c.Create(ctx, workers))
	awaitCount(t, c, &machines, 2)

	must(t, c.Delete(ctx, cluster))
	for _, list := range []client.ObjectList{
		&clusterv1.ClusterList{}, &corev1.SecretList{}, &bootstrapv1.KubeadmConfigList{}, &tinkv1.WorkflowList{}, &tinkv1.TemplateList{},
		&infrav1.TinkerbellMachineList{}, &infrav1.TinkerbellMachineTemplateList{}, &infrav1.TinkerbellClusterList{},
	} {
		awaitCount(t, c, list, 0)
	}
	if must(t, c.Get(ctx, client.ObjectKeyFromObject(hardware), hardware)); phase.IsClaimed(hardware) || hardware.Spec.UserData != nil {
		t.Error("the Hardware is still claimed, or still holds the keys")
	}
}

func awaitCount(t *testing.T, c client.Client, list client.ObjectList, want int) {
	t.Helper()
	apiservertest.Eventually(t, func() error {
		if must(t, c.List(t.Context(), list)); meta.LenList(list) != want {
			return fmt.Errorf("%T has %d items, want %d", list, meta.LenList(list), want)
		}
		return nil
	})
}
