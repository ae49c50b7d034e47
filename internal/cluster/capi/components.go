package capi

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/bootstrap/kubeadm/reconcilers/kubeadmconfig"
	bootstrapsetup "sigs.k8s.io/cluster-api/bootstrap/kubeadm/setup"
	bootstraphooks "sigs.k8s.io/cluster-api/bootstrap/kubeadm/webhooks/admission"
	"sigs.k8s.io/cluster-api/controlplane/kubeadm/reconcilers/kubeadmcontrolplane"
	controlplanesetup "sigs.k8s.io/cluster-api/controlplane/kubeadm/setup"
	controlplanehooks "sigs.k8s.io/cluster-api/controlplane/kubeadm/webhooks/admission"
	"sigs.k8s.io/cluster-api/core/reconcilers/cluster"
	"sigs.k8s.io/cluster-api/core/reconcilers/machine"
	"sigs.k8s.io/cluster-api/core/reconcilers/machinedeployment"
	"sigs.k8s.io/cluster-api/core/reconcilers/machinehealthcheck"
	"sigs.k8s.io/cluster-api/core/reconcilers/machineset"
	coresetup "sigs.k8s.io/cluster-api/core/setup"
	corehooks "sigs.k8s.io/cluster-api/core/webhooks/admission"
	"sigs.k8s.io/cluster-api/util/index"
	"sigs.k8s.io/controller-runtime/pkg/controller"
)

const workers = 4

// These are the defaults of upstream's flags.
const (
	connectionGrace = 50 * time.Second
	conditionsGrace = 5 * time.Minute
	etcdDialTimeout = 10 * time.Second
	etcdCallTimeout = 15 * time.Second
)

func core() component {
	return component{
		name:  "core",
		cache: coresetup.ManagerCacheOptions, client: coresetup.ManagerClientOptions(), secretClient: coresetup.CreateSecretCachingClient,
		workloadCache: coresetup.ClusterCacheCacheOptions(), workloadClient: coresetup.ClusterCacheClientOptions,
		setup: func(ctx context.Context, w wiring) error {
			cached, live, options := w.GetClient(), w.GetAPIReader(), controller.Options{MaxConcurrentReconciles: workers}
			return errors.Join(
				index.AddDefaultIndexes(ctx, w),
				(&cluster.Reconciler{
					Client: cached, APIReader: live, ClusterCache: w.workloads, RemoteConnectionGracePeriod: connectionGrace,
				}).SetupWithManager(ctx, w, options),
				(&machine.Reconciler{
					Client: cached, APIReader: live, ClusterCache: w.workloads, RemoteConditionsGracePeriod: conditionsGrace,
				}).SetupWithManager(ctx, w, options),
				(&machineset.Reconciler{
					Client: cached, APIReader: live, ClusterCache: w.workloads, PreflightChecks: sets.New(versionChecks...),
				}).SetupWithManager(ctx, w, options),
				(&machinedeployment.Reconciler{Client: cached, APIReader: live}).SetupWithManager(ctx, w, options),
				(&machinehealthcheck.Reconciler{Client: cached, ClusterCache: w.workloads}).SetupWithManager(ctx, w, options),
				(&corehooks.Cluster{Client: cached, ClusterCacheReader: w.workloads}).SetupWebhookWithManager(w),
				(&corehooks.Machine{}).SetupWebhookWithManager(w),
				(&corehooks.MachineSet{}).SetupWebhookWithManager(w),
				(&corehooks.MachineDeployment{}).SetupWebhookWithManager(w),
				(&corehooks.MachineDrainRule{}).SetupWebhookWithManager(w),
				(&corehooks.MachineHealthCheck{}).SetupWebhookWithManager(w),
			)
		},
	}
}

func bootstrap() component {
	return component{
		name:  "bootstrap",
		cache: bootstrapsetup.ManagerCacheOptions, client: bootstrapsetup.ManagerClientOptions(), secretClient: bootstrapsetup.CreateSecretCachingClient,
		workloadCache: bootstrapsetup.ClusterCacheCacheOptions(), workloadClient: bootstrapsetup.ClusterCacheClientOptions,
		setup: func(ctx context.Context, w wiring) error {
			return errors.Join(
				(&kubeadmconfig.Reconciler{
					Client: w.GetClient(), APIReader: w.GetAPIReader(), SecretCachingClient: w.secrets, ClusterCache: w.workloads,
					TokenTTL: kubeadmconfig.DefaultTokenTTL,
				}).SetupWithManager(ctx, w, controller.Options{MaxConcurrentReconciles: workers}),
				(&bootstraphooks.KubeadmConfig{}).SetupWebhookWithManager(w),
				(&bootstraphooks.KubeadmConfigTemplate{}).SetupWebhookWithManager(w),
			)
		},
	}
}

func controlPlane() component {
	return component{
		name:  "control-plane",
		cache: controlplanesetup.ManagerCacheOptions, client: controlplanesetup.ManagerClientOptions(), secretClient: controlplanesetup.CreateSecretCachingClient,
		workloadCache: controlplanesetup.ClusterCacheCacheOptions(), workloadClient: controlplanesetup.ClusterCacheClientOptions,
		setup: func(ctx context.Context, w wiring) error {
			return errors.Join(
				(&kubeadmcontrolplane.Reconciler{
					Client: w.GetClient(), APIReader: w.GetAPIReader(), SecretCachingClient: w.secrets,
					ClusterCache:    knownMembersOnly{w.workloads, w.GetClient()},
					EtcdDialTimeout: etcdDialTimeout, EtcdCallTimeout: etcdCallTimeout, EtcdLogger: w.log.Named("etcd"),
					RemoteConditionsGracePeriod: conditionsGrace,
				}).SetupWithManager(ctx, w, controller.Options{MaxConcurrentReconciles: workers}),
				(&controlplanehooks.KubeadmControlPlane{}).SetupWebhookWithManager(w),
				(&controlplanehooks.ScaleValidator{Client: w.GetClient()}).SetupWebhookWithManager(w),
			)
		},
	}
}

// versionChecks are all of Cluster API's checks before it adds a worker, but for ControlPlaneIsStable. That takes a
// kubelet with a vendor's suffix, such as v1.34.1-eks-0a1b2c3, for an upgrade that never ends.
var versionChecks = []clusterv1.MachineSetPreflightCheck{
	clusterv1.MachineSetPreflightCheckKubeadmVersionSkew,
	clusterv1.MachineSetPreflightCheckKubernetesVersionSkew,
	clusterv1.MachineSetPreflightCheckControlPlaneVersionSkew,
}
