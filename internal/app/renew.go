package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/cluster-api/util/certs"
	"sigs.k8s.io/cluster-api/util/kubeconfig"
	"sigs.k8s.io/cluster-api/util/secret"
	"sigs.k8s.io/controller-runtime/pkg/client"

	anywherev1 "github.com/ingot/ingot/api/anywhere/v1alpha1"
	"github.com/ingot/ingot/internal/app/ui"
	"github.com/ingot/ingot/internal/cluster"
	"github.com/ingot/ingot/internal/cluster/certificates"
	"github.com/ingot/ingot/internal/cluster/provider"
	"github.com/ingot/ingot/internal/cluster/render"
)

// restartPatience covers the kubelet's longest back-off, which it is in if the API server has long been failing.
const restartPatience = 10 * time.Minute

// Renewal is the command line of `renew certificates`.
type Renewal struct {
	Login
	Name string
	// Revoke takes the rights from every earlier kubeconfig.
	Revoke bool
}

// renewing is one run of a Renewal.
type renewing struct {
	Renewal
	store    client.Client
	object   *anywherev1.Cluster
	progress *ui.Progress
	ca       certs.KeyPair
	workload *cluster.Workload
	// adminGroup is empty until the user has the new kubeconfig.
	adminGroup string
}

// Run renews the kubeconfig, each control plane node in turn, and the kubelets of workers that are not Ready.
func (r Renewal) Run(ctx context.Context, _ time.Duration, progress *ui.Progress) (err error) {
	store, release, err := r.Open(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, release()) }()
	f, err := readStarted(ctx, store, r.Location, r.Name)
	if err != nil {
		return err
	}
	for name := range r.Fingerprints {
		if f.NodeNamed(name) == nil {
			return fmt.Errorf("--ssh-host-key names %q, which is no node of %s", name, r.Name)
		}
	}
	run := &renewing{Renewal: r, store: store, object: &f.Object, progress: progress}
	// The questions come before the first restart.
	var controlPlane []certificates.Node
	for _, n := range f.Where(func(n *cluster.Node) bool { return n.Joined() && n.IsControlPlane() }) {
		login, err := run.login(ctx, store, f, n)
		if err != nil {
			return err
		}
		controlPlane = append(controlPlane, login)
	}
	if err := run.renewOwnKubeconfig(ctx); err != nil {
		return err
	}
	// A revocation must not hang on the logins to the nodes. A cluster that has expired is asked again afterwards.
	asking, cancel := context.WithTimeout(ctx, askingPatience)
	defer cancel()
	_ = run.giveKubeconfig(asking)
	for _, login := range controlPlane {
		if err := run.renewControlPlane(ctx, login); err != nil {
			return err
		}
	}
	progress.Say("waiting for the cluster to answer at %s", f.Endpoint())
	var nodes []corev1.Node
	err = wait.PollUntilContextTimeout(ctx, 2*time.Second, restartPatience, true, func(ctx context.Context) (bool, error) {
		var err error
		nodes, err = run.workload.Nodes(ctx)
		return err == nil, nil
	})
	if err != nil {
		return fmt.Errorf("the certificates are renewed, but the cluster does not answer at %s: %w", f.Endpoint(), err)
	}
	expiry := f.CertificatesExpire(ctx).First()
	err = errors.Join(run.giveKubeconfig(ctx), run.note(ctx, func(status *anywherev1.ClusterStatus) {
		status.CertificatesExpire = cmp.Or(expiry, status.CertificatesExpire)
	}))
	for _, n := range f.Where(func(n *cluster.Node) bool { return n.Joined() && !n.IsControlPlane() }) {
		err = errors.Join(err, run.reviveWorker(ctx, f, n, nodes))
	}
	return err
}

func (r *renewing) renewOwnKubeconfig(ctx context.Context) (err error) {
	if r.ca, err = cluster.ReadCA(ctx, r.store, r.Name); err != nil {
		return err
	}
	stored, err := secret.Get(ctx, r.store, cluster.Key(r.Name), secret.Kubeconfig)
	if err == nil {
		err = kubeconfig.RegenerateSecret(ctx, r.store, stored)
	}
	if err == nil {
		r.workload, err = cluster.Connect(ctx, r.store, r.Name)
	}
	if err != nil {
		return fmt.Errorf("renewing the kubeconfig: %w", err)
	}
	return nil
}

func (r *renewing) giveKubeconfig(ctx context.Context) error {
	if r.adminGroup != "" {
		return nil
	}
	ask := certificates.AdminGroup
	if r.Revoke {
		ask = certificates.Revoke
	}
	group, err := ask(ctx, r.workload.Shell)
	if err != nil {
		return fmt.Errorf("giving the kubeconfig its rights: %w", err)
	}
	// The old ones may be useless by now, so the new one is written after Ctrl-C too.
	ctx = context.WithoutCancel(ctx)
	text, err := cluster.AdminKubeconfig(ctx, r.store, r.Name, group)
	if err == nil {
		err = writeKubeconfig(r.Name, text)
	}
	if err != nil {
		return err
	}
	r.adminGroup = group
	r.progress.Say("the kubeconfig is new: %s", KubeconfigOf(r.Name))
	return r.note(ctx, func(status *anywherev1.ClusterStatus) { status.AdminGroup = group })
}

func (r *renewing) renewControlPlane(ctx context.Context, login certificates.Node) error {
	r.progress.Say("%s: renewing its kubelet's certificate", login.Name)
	serves := func(want bool) wait.ConditionWithContextFunc {
		return func(ctx context.Context) (bool, error) {
			return certificates.Ready(ctx, netip.AddrPortFrom(login.Address, render.APIPort)) == want, nil
		}
	}
	served, _ := serves(true)(ctx)
	// The kubelet comes first, since one that has lost its own would start nothing again.
	if err := login.RenewKubelet(ctx, r.ca); err != nil {
		return err
	}
	r.progress.Say("%s: renewing its other certificates, and restarting its control plane", login.Name)
	// One that was down may have to wait for the others, to make a majority of etcd.
	if err := login.RenewControlPlane(ctx); err != nil || !served {
		return err
	}
	r.progress.Say("%s: waiting for its API server to stop", login.Name)
	_ = wait.PollUntilContextTimeout(ctx, pollInterval, time.Minute, true, serves(false)) // It may have been quick.
	r.progress.Say("%s: waiting for the kubelet to start it again, which may take minutes", login.Name)
	if err := wait.PollUntilContextTimeout(ctx, time.Second, restartPatience, true, serves(true)); err != nil {
		return fmt.Errorf("the API server of %s has not come back, so no other node is touched; `journalctl -u kubelet` on it tells why: %w", login.Name, err)
	}
	return nil
}

func (r *renewing) reviveWorker(ctx context.Context, f *cluster.State, n *cluster.Node, nodes []corev1.Node) error {
	if node := provider.NodeOf(&n.Hardware, nodes); node != nil {
		// A kubelet that reports rotates its own certificate. The Ready of one that does not may be a year old.
		ready := cluster.ReadinessOf(node)
		if ready.Status == corev1.ConditionTrue && time.Since(ready.LastHeartbeatTime.Time) < time.Hour {
			return nil
		}
	}
	login, err := r.login(ctx, r.store, f, n)
	if err != nil {
		return err
	}
	r.progress.Say("%s is not Ready: renewing its kubelet's certificate", login.Name)
	return login.RenewKubelet(ctx, r.ca)
}

// note does what the controller would, which may not be running.
func (r *renewing) note(ctx context.Context, change func(*anywherev1.ClusterStatus)) error {
	if r.object.UID == "" {
		return nil
	}
	patch := client.MergeFrom(r.object.DeepCopy())
	change(&r.object.Status)
	return r.store.Status().Patch(ctx, r.object, patch)
}
