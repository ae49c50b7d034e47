package provider_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	infrav1 "github.com/ingot/ingot/api/infrastructure/v1beta1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/deploy"
	"github.com/ingot/ingot/internal/cluster/provider"
	"github.com/ingot/ingot/internal/machine/phase"
	"github.com/ingot/ingot/internal/machine/timeline"
	"github.com/ingot/ingot/internal/store/apiserver/apiservertest"
	"github.com/ingot/ingot/internal/store/state"
)

const testMAC = "02:00:00:00:00:01"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// startProviders runs two providers against one store, so that every test is also a race.
func startProviders(t *testing.T) client.Client { return startSeveral(t, 2) }

// startSeveral sends the providers' requests, and not the test's own, through the wrappers.
func startSeveral(t *testing.T, providers int, wrappers ...transport.WrapperFunc) client.Client {
	ours, oursErr := deploy.CRDs()
	upstream, upstreamErr := deploy.ClusterAPICRDs()
	scheme, schemeErr := state.Scheme()
	must(t, errors.Join(oursErr, upstreamErr, schemeErr))
	store := apiservertest.Start(t, slices.Concat(ours, upstream)...)
	wrapped := rest.CopyConfig(store)
	wrapped.Wrap(transport.Wrappers(wrappers...))
	for range providers {
		mgr, err := manager.New(wrapped, manager.Options{
			Scheme: scheme, Metrics: metrics.Options{BindAddress: "0"}, Controller: config.Controller{SkipNameValidation: new(true)},
		})
		must(t, err)
		must(t, provider.Setup(mgr, dialListening, timeline.RecorderFunc(recordWarning)))
		ctx, stop := context.WithCancel(context.Background())
		stopped := make(chan error)
		go func() { stopped <- mgr.Start(ctx) }()
		t.Cleanup(func() { stop(); must(t, <-stopped) })
	}
	c, err := client.New(store, client.Options{Scheme: scheme})
	must(t, err)
	return c
}

// site is a namespace with one Cluster, in which the test plays Cluster API and the workflow engine.
type site struct {
	*testing.T
	client    client.Client
	namespace string
	cluster   *clusterv1.Cluster
}

func newSite(t *testing.T, c client.Client) *site {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "site-"}}
	must(t, c.Create(t.Context(), namespace))
	s := &site{T: t, client: c, namespace: namespace.Name}
	s.cluster = &clusterv1.Cluster{ObjectMeta: s.meta("cluster"), Spec: clusterv1.ClusterSpec{Paused: new(false)}}
	s.cluster.Spec.InfrastructureRef = reference("TinkerbellCluster", "cluster")
	s.create(s.cluster)
	s.patchStatus(s.cluster, `{"initialization": {"infrastructureProvisioned": true}}`)
	s.create(&corev1.Secret{ObjectMeta: s.meta("bootstrap"), StringData: map[string]string{"value": "keys for PROVIDER_ID, " + provider.NamePlaceholder + " at " + provider.AddressPlaceholder}})
	return s
}

func reference(kind, name string) clusterv1.ContractVersionedObjectReference {
	return clusterv1.ContractVersionedObjectReference{APIGroup: infrav1.GroupVersion.Group, Kind: kind, Name: name}
}

func (s *site) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: s.namespace, Name: name}
}

func (s *site) create(object client.Object) {
	s.Helper()
	must(s.T, s.client.Create(s.Context(), object))
}

func (s *site) delete(object client.Object) {
	s.Helper()
	must(s.T, s.client.Delete(s.Context(), object))
}

func (s *site) get(object client.Object) error {
	return s.client.Get(s.Context(), client.ObjectKeyFromObject(object), object)
}

func (s *site) patch(object client.Object, patch string) {
	s.Helper()
	must(s.T, s.client.Patch(s.Context(), object, client.RawPatch(types.MergePatchType, []byte(patch))))
}

func (s *site) patchStatus(object client.Object, status string) {
	s.Helper()
	must(s.T, s.client.Status().Patch(s.Context(), object, client.RawPatch(types.MergePatchType, []byte(`{"status": `+status+`}`))))
}

func (s *site) pause(paused bool) {
	s.patch(s.cluster, fmt.Sprintf(`{"spec": {"paused": %t}}`, paused))
}

func (s *site) hardware(name string, labels map[string]string) *tinkv1.Hardware {
	hardware := &tinkv1.Hardware{ObjectMeta: s.meta(name)}
	hardware.Labels = labels
	hardware.Spec.Interfaces = []tinkv1.Interface{{DHCP: &tinkv1.DHCP{MAC: testMAC, IP: &tinkv1.IP{Address: "192.0.2.10"}}}}
	s.create(hardware)
	return hardware
}

// machine makes a control plane machine and its owner.
func (s *site) machine(name string, affinity *infrav1.HardwareAffinity) *infrav1.TinkerbellMachine {
	owner := &clusterv1.Machine{ObjectMeta: s.meta(name), Spec: clusterv1.MachineSpec{
		ClusterName: s.cluster.Name, InfrastructureRef: reference("TinkerbellMachine", name),
		Bootstrap: clusterv1.Bootstrap{DataSecretName: new("bootstrap")},
	}}
	s.create(owner)
	machine := &infrav1.TinkerbellMachine{ObjectMeta: s.meta(name)}
	machine.Labels = map[string]string{clusterv1.ClusterNameLabel: s.cluster.Name, clusterv1.MachineControlPlaneLabel: ""}
	machine.Spec = infrav1.TinkerbellMachineSpec{TemplateOverride: "the template", HardwareAffinity: affinity}
	must(s.T, controllerutil.SetControllerReference(owner, machine, s.client.Scheme()))
	s.create(machine)
	return machine
}

// await rereads object until it exists and holds is true.
func (s *site) await(object client.Object, what string, holds func() bool) {
	s.Helper()
	apiservertest.Eventually(s.T, func() error {
		if err := s.get(object); err != nil || holds() {
			return err
		}
		return fmt.Errorf("want %s, got %+v", what, object)
	})
}

func (s *site) awaitGone(object client.Object) {
	s.Helper()
	apiservertest.Eventually(s.T, func() error {
		if err := s.get(object); !apierrors.IsNotFound(err) {
			return errors.Join(err, fmt.Errorf("%s is there", object.GetName()))
		}
		return nil
	})
}

func ready(status infrav1.InfrastructureStatus) metav1.Condition {
	if condition := meta.FindStatusCondition(status.Conditions, clusterv1.ReadyCondition); condition != nil {
		return *condition
	}
	return metav1.Condition{}
}

func (s *site) awaitReason(machine *infrav1.TinkerbellMachine, reason string) {
	s.Helper()
	s.await(machine, reason, func() bool { return ready(machine.Status.InfrastructureStatus).Reason == reason })
}

func (s *site) awaitPause(machine *infrav1.TinkerbellMachine) {
	s.Helper()
	s.await(machine, "Paused", func() bool {
		paused := meta.FindStatusCondition(machine.Status.Conditions, clusterv1.PausedCondition)
		return paused != nil && paused.Status == metav1.ConditionTrue && paused.ObservedGeneration == machine.Generation
	})
}

func (s *site) awaitWorkflow(machine *infrav1.TinkerbellMachine) *tinkv1.Workflow {
	s.Helper()
	s.awaitReason(machine, "Installing")
	workflow := &tinkv1.Workflow{ObjectMeta: s.meta(machine.Name)}
	s.await(workflow, "a Workflow", func() bool { return true })
	return workflow
}

func (s *site) workflows() []tinkv1.Workflow {
	var list tinkv1.WorkflowList
	must(s.T, s.client.List(s.Context(), &list, client.InNamespace(s.namespace)))
	return list.Items
}

func (s *site) expectUntouched(hardware *tinkv1.Hardware) {
	s.Helper()
	if must(s.T, s.get(hardware)); phase.IsClaimed(hardware) || len(s.workflows()) > 0 {
		s.Errorf("got labels %v and %d Workflows, want no claim and none", hardware.Labels, len(s.workflows()))
	}
}
