package bottlerocket_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"testing"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/ingot/ingot/api/infrastructure/v1beta1"
	"github.com/ingot/ingot/deploy"
	"github.com/ingot/ingot/internal/cluster/bottlerocket"
	"github.com/ingot/ingot/internal/cluster/capi"
	"github.com/ingot/ingot/internal/cluster/nodesettings"
	"github.com/ingot/ingot/internal/input/clusterfile"
	"github.com/ingot/ingot/internal/store/apiserver"
	"github.com/ingot/ingot/internal/store/apiserver/apiservertest"
)

const (
	clusterName       = "one"
	kubernetesVersion = "v1.28.15"
)

// site is the store and Cluster API's controllers, with no machines behind them.
type site struct {
	client.Client
	t *testing.T
}

func newSite(t *testing.T) site {
	ours, oursErr := deploy.CRDs()
	upstream, upstreamErr := deploy.ClusterAPICRDs()
	scheme := runtime.NewScheme()
	must(t, errors.Join(oursErr, upstreamErr, corev1.AddToScheme(scheme), infrav1.AddToScheme(scheme), capi.AddToScheme(scheme)))
	hooks := apiserver.NewWebhooks(upstream...)
	store, err := apiserver.Start(t.Context(), apiserver.Options{Dir: t.TempDir(), CRDs: slices.Concat(ours, upstream), Admission: hooks, Log: zap.NewNop()})
	must(t, err)
	t.Cleanup(func() { must(t, store.Close()) })
	controllers, err := capi.Start(t.Context(), store.RESTConfig(), hooks, zap.NewNop())
	must(t, err)
	hooks.Open()
	t.Cleanup(func() {
		// A busy machine may use up the managers' patience.
		if err := controllers.Wait(); !errors.Is(err, context.DeadlineExceeded) {
			must(t, err)
		}
	})
	c, err := client.New(store.RESTConfig(), client.Options{Scheme: scheme})
	must(t, err)
	return site{c, t}
}

func named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: apiserver.Namespace, Name: name}
}

func reference(group, kind, name string) clusterv1.ContractVersionedObjectReference {
	return clusterv1.ContractVersionedObjectReference{APIGroup: group, Kind: kind, Name: name}
}

func (s site) create(objects ...client.Object) {
	for _, object := range objects {
		must(s.t, s.Create(s.t.Context(), object))
	}
}

// change repeats an edit until the controllers' own writes let it through.
func (s site) change(object client.Object, edit func() error) {
	apiservertest.Eventually(s.t, func() error {
		must(s.t, s.Get(s.t.Context(), client.ObjectKeyFromObject(object), object))
		return edit()
	})
}

func (s site) bootstrapData(machine string) []byte {
	secret := &corev1.Secret{ObjectMeta: named(machine)}
	apiservertest.Eventually(s.t, func() error { return s.Get(s.t.Context(), client.ObjectKeyFromObject(secret), secret) })
	return secret.Data["value"]
}

// initData makes the cluster, and returns what its KubeadmControlPlane orders for the first machine.
func (s site) initData(spec bootstrapv1.KubeadmConfigSpec) []byte {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(s.t, err)
	must(s.t, listener.Close())
	controlPlane := &controlplanev1.KubeadmControlPlane{ObjectMeta: named(clusterName)}
	controlPlane.Spec.Version, controlPlane.Spec.KubeadmConfigSpec = kubernetesVersion, spec
	controlPlane.Spec.MachineTemplate.Spec.InfrastructureRef = reference(infrav1.GroupVersion.Group, "TinkerbellMachineTemplate", clusterName)
	template := &infrav1.TinkerbellMachineTemplate{ObjectMeta: named(clusterName)}
	template.Spec.Template.Spec.TemplateOverride = "the template"
	s.create(template, controlPlane, &clusterv1.Cluster{ObjectMeta: named(clusterName), Spec: clusterv1.ClusterSpec{
		ControlPlaneEndpoint: clusterv1.APIEndpoint{Host: "127.0.0.1", Port: int32(listener.Addr().(*net.TCPAddr).Port)},
		ControlPlaneRef:      reference(controlplanev1.GroupVersion.Group, "KubeadmControlPlane", clusterName),
	}})
	var machines clusterv1.MachineList
	apiservertest.Eventually(s.t, func() error {
		if must(s.t, s.List(s.t.Context(), &machines)); len(machines.Items) == 0 {
			return errors.New("there is no Machine")
		}
		return nil
	})
	return s.bootstrapData(machines.Items[0].Spec.Bootstrap.ConfigRef.Name)
}

// pretendInitialized stands in for the first node.
func (s site) pretendInitialized() {
	controlPlane, cluster := &controlplanev1.KubeadmControlPlane{ObjectMeta: named(clusterName)}, &clusterv1.Cluster{ObjectMeta: named(clusterName)}
	s.change(controlPlane, func() error {
		controlPlane.Status.Initialization.ControlPlaneInitialized = new(true)
		return s.Status().Update(s.t.Context(), controlPlane)
	})
	s.change(cluster, func() error {
		if !meta.IsStatusConditionTrue(cluster.Status.Conditions, clusterv1.ClusterControlPlaneInitializedCondition) {
			return fmt.Errorf("the conditions are %v", cluster.Status.Conditions)
		}
		return nil
	})
	// It would take a Machine that it did not make for one too many.
	s.change(controlPlane, func() error {
		metav1.SetMetaDataAnnotation(&controlPlane.ObjectMeta, clusterv1.PausedAnnotation, "")
		return s.Update(s.t.Context(), controlPlane)
	})
}

func (s site) joinData(name string, spec bootstrapv1.KubeadmConfigSpec, labels map[string]string) []byte {
	// Cluster API would ask the cluster for a token.
	spec.JoinConfiguration.Discovery.BootstrapToken.Token = "abcdef.0123456789abcdef"
	machine := &clusterv1.Machine{ObjectMeta: named(name), Spec: clusterv1.MachineSpec{
		ClusterName: clusterName, Version: kubernetesVersion,
		InfrastructureRef: reference(infrav1.GroupVersion.Group, "TinkerbellMachine", name),
		Bootstrap:         clusterv1.Bootstrap{ConfigRef: reference(bootstrapv1.GroupVersion.Group, "KubeadmConfig", name)},
	}}
	machine.Labels = labels
	s.create(&bootstrapv1.KubeadmConfig{ObjectMeta: named(name), Spec: spec}, machine)
	return s.bootstrapData(name)
}

// finish does to a group's configuration what `create cluster` does.
func (s site) finish(spec *bootstrapv1.KubeadmConfigSpec, controlPlane bool) {
	secrets, err := nodesettings.Apply(spec, plainCluster(), clusterfile.NodeGroup{}, controlPlane)
	must(s.t, err)
	more, err := bottlerocket.Adapt(spec, plainCluster(), clusterfile.NodeGroup{}, images)
	must(s.t, err)
	for _, secret := range append(secrets, more...) {
		secret.Namespace = apiserver.Namespace
		must(s.t, client.IgnoreAlreadyExists(s.Create(s.t.Context(), secret)))
	}
}

func TestClusterAPIRendersEveryRoleForKubernetes128(t *testing.T) {
	var controlPlane, worker bootstrapv1.KubeadmConfigSpec
	controlPlane.InitConfiguration.NodeRegistration, controlPlane.JoinConfiguration.NodeRegistration = registration(), registration()
	worker.JoinConfiguration.NodeRegistration = registration()
	s := newSite(t)
	must(t, nodesettings.KubeVIP(&controlPlane, plainCluster(), ""))
	s.finish(&controlPlane, true)
	s.finish(&worker, false)

	first := s.initData(controlPlane)
	s.pretendInitialized()
	controlPlane.InitConfiguration = bootstrapv1.InitConfiguration{}
	joins := []string{"kind: JoinConfiguration", "apiServerEndpoint: 127.0.0.1:", "token: abcdef.0123456789abcdef"}
	for role, test := range map[string]struct {
		data   []byte
		config string
		wanted []string
	}{
		"ControlPlaneInit": {first, "/tmp/kubeadm.yaml", []string{
			"kubernetesVersion: v1.28.15", "certificatesDir: /var/lib/kubeadm/pki", "hostPath: /var/lib/kubeadm/audit-policy.yaml",
			"hostPath: /var/lib/kubeadm/scheduler.conf", "hostPath: /var/lib/kubeadm/controller-manager.conf",
		}},
		"ControlPlaneJoin": {s.joinData("second", controlPlane, map[string]string{clusterv1.MachineControlPlaneLabel: ""}), "/tmp/kubeadm-join-config.yaml", joins},
		"WorkerJoin":       {s.joinData("worker", worker, nil), "/tmp/kubeadm-join-config.yaml", joins},
	} {
		userData, orders := translate(t, test.data)
		sameSettings(t, userData, fmt.Sprintf(leastSettings, "admin = {enabled = false, superpowered = true}", ""))
		wantAll(t, orders.file(test.config), append(test.wanted, "apiVersion: kubeadm.k8s.io/v1beta3", "name: '007'")...)
		if role != "WorkerJoin" {
			wantAll(t, orders.file("/etc/kubernetes/manifests/kube-vip.yaml"), "path: /var/lib/kubeadm/admin.conf")
		}
		if hasCAKey := orders.file("/var/lib/kubeadm/pki/ca.key") != ""; orders.Role != role || hasCAKey == (role == "WorkerJoin") {
			t.Errorf("%s: the role is %q, and having the CA's key is %t", role, orders.Role, hasCAKey)
		}
	}
}
