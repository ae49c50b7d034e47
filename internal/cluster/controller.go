// Package cluster keeps each cluster as its Cluster says. A Plan compares the stored file with what runs. The
// controller carries out as much of that as has consent, follows the nodes, and tells all of it in the status.
package cluster

import (
	"context"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	runtimecontroller "sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	anywherev1 "github.com/ingot/ingot/api/anywhere/v1alpha1"
	infrav1 "github.com/ingot/ingot/api/infrastructure/v1beta1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/machine/timeline"
)

const (
	finalizer = "clusters.anywhere.eks.amazonaws.com/finalizer"
	// concurrentClusters keeps a cluster that does not answer from holding up the others.
	concurrentClusters = 8

	// Nothing tells of a change in the cluster itself, so it is asked at these intervals.
	busyInterval = time.Second
	idleInterval = 15 * time.Second
	// The pause between two rounds is a multiple of the time that one takes, within these bounds.
	shortestPause = 200 * time.Millisecond
	longestPause  = 5 * time.Second
)

// Options configures the controller.
type Options struct {
	Sources Sources
	Events  timeline.Recorder
	// RenewsCertificates has those of a control plane renewed in time.
	RenewsCertificates bool
	// AfterDeletion is called once a cluster's keys are gone from the store.
	AfterDeletion func() error
}

type controller struct {
	Options
	// store writes, and its reads come from a cache. Whatever decides about a node is read through live.
	store client.Client
	live  client.Reader

	started time.Time
	// running outlasts a round, and wake asks for another.
	running context.Context
	wake    chan event.GenericEvent
	// memories maps a Cluster's key to its *memory.
	memories sync.Map
}

// memory is what one process knows of a cluster beyond its status. Nothing in it is consent.
type memory struct {
	uid       types.UID
	notBefore time.Time
	// spec stands for what was last read, which was new at specSeen. appliedSpec is the last that was carried out.
	spec, appliedSpec string
	specSeen          time.Time
	// requests counts the commands that have finished asking for another try.
	requests int

	inspecting task[inspection]
	packing    task[outcome]
	installing task[addOnErrors]
	changing   task[outcome]

	machines            map[types.UID]*followed
	certificatesChecked time.Time
	expiries            Expiries
	// settledAt is when a group's Machines were last brought in line with it.
	settledAt time.Time
	// keptRecord is the digest of the copy that the cluster has been given.
	keptRecord string
}

func (m *memory) stopTasks() {
	m.inspecting.stop()
	m.packing.stop()
	m.installing.stop()
	m.changing.stop()
}

func (m *memory) forgetExpiries() { m.certificatesChecked, m.expiries = time.Time{}, nil }

// Setup adds the controller to mgr. What it does in the background ends with ctx.
func Setup(ctx context.Context, mgr manager.Manager, options Options) error {
	c := &controller{
		Options: options, store: mgr.GetClient(), live: mgr.GetAPIReader(),
		started: time.Now(), running: ctx, wake: make(chan event.GenericEvent),
	}
	all := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, _ client.Object) []reconcile.Request { return c.clustersNamed(ctx, "") })
	own := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, object client.Object) []reconcile.Request {
		if name := object.GetLabels()[clusterv1.ClusterNameLabel]; name != "" {
			return c.clustersNamed(ctx, name)
		}
		return nil
	})
	return builder.ControllerManagedBy(mgr).Named("anywhere-cluster").
		For(&anywherev1.Cluster{}).
		WithOptions(runtimecontroller.Options{MaxConcurrentReconciles: concurrentClusters}).
		WatchesRawSource(source.Channel(c.wake, &handler.EnqueueRequestForObject{})).
		Watches(&anywherev1.TinkerbellDatacenterConfig{}, all).
		Watches(&anywherev1.TinkerbellMachineConfig{}, all).
		Watches(&anywherev1.TinkerbellTemplateConfig{}, all).
		Watches(&anywherev1.OIDCConfig{}, all).
		Watches(&tinkv1.Hardware{}, all).
		Watches(&clusterv1.Cluster{}, own).
		Watches(&clusterv1.Machine{}, own).
		Watches(&infrav1.TinkerbellMachine{}, own).
		Watches(&tinkv1.Workflow{}, own).
		Complete(c)
}

// clustersNamed returns all for an empty name.
func (c *controller) clustersNamed(ctx context.Context, name string) (requests []reconcile.Request) {
	var clusters anywherev1.ClusterList
	// The cache fails only while the manager stops.
	_ = c.store.List(ctx, &clusters, client.UnsafeDisableDeepCopy)
	for i := range clusters.Items {
		if object := &clusters.Items[i]; name == "" || object.Name == name {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(object)})
		}
	}
	return requests
}

func (c *controller) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	object := &anywherev1.Cluster{}
	if err := c.store.Get(ctx, request.NamespacedName, object); client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}
	m := c.memoryOf(request.NamespacedName, object.UID)
	if object.UID == "" {
		c.memories.Delete(request.NamespacedName)
		return reconcile.Result{}, nil
	}
	if wait := time.Until(m.notBefore); wait > 0 {
		return reconcile.Result{RequeueAfter: wait}, nil
	}
	begun := time.Now()
	r := &round{controller: c, memory: m, next: idleInterval}
	err := r.run(ctx, object)
	// Reading must not take more than a fraction of the store's time.
	m.notBefore = time.Now().Add(min(max(4*r.readingTime, shortestPause), longestPause))
	if err != nil && !apierrors.IsConflict(err) && ctx.Err() == nil {
		log.FromContext(ctx).Error(err, "Could not finish a round", "after", time.Since(begun))
	}
	if err != nil {
		// The queue's own back-off would grow to a quarter of an hour.
		r.next = busyInterval
	}
	return reconcile.Result{RequeueAfter: r.next}, nil
}

// memoryOf forgets an earlier Cluster of the same name.
func (c *controller) memoryOf(key client.ObjectKey, uid types.UID) *memory {
	if known, found := c.memories.Load(key); found {
		m := known.(*memory)
		if m.uid == uid {
			return m
		}
		m.stopTasks()
	}
	m := &memory{uid: uid, machines: map[types.UID]*followed{}}
	c.memories.Store(key, m)
	return m
}

func (c *controller) say(format string, args ...any) {
	c.Events.Record(timeline.Event{Detail: fmt.Sprintf(format, args...)})
}
