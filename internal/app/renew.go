package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	"sigs.k8s.io/cluster-api/util/certs"
	"sigs.k8s.io/cluster-api/util/kubeconfig"
	"sigs.k8s.io/cluster-api/util/secret"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/ingot/ingot/internal/app/ui"
	"github.com/ingot/ingot/internal/cluster"
	"github.com/ingot/ingot/internal/cluster/certificates"
	"github.com/ingot/ingot/internal/cluster/nodesettings"
	"github.com/ingot/ingot/internal/cluster/provider"
	"github.com/ingot/ingot/internal/cluster/render"
	"github.com/ingot/ingot/internal/store/state"
)

// restartPatience covers the kubelet's longest back-off, which it is in if the API server has long been failing.
const restartPatience = 10 * time.Minute

// Renewal is the command line of `renew certificates`.
type Renewal struct {
	state.Location
	Name string
	// SSHUser and SSHKey are empty for the cluster file's first user, and the generated key or ssh's own.
	SSHUser, SSHKey string
	// Fingerprints are those of host keys that the user vouches for, by the node's name.
	Fingerprints map[string]string
	// Confirm asks the user whether a node whose host key is unknown has this fingerprint.
	Confirm func(node, fingerprint string) bool
}

// renewing is one run of a Renewal.
type renewing struct {
	Renewal
	store    client.Client
	progress *ui.Progress
	ca       certs.KeyPair
	workload *cluster.Workload
}

// Run renews the kubeconfig, each control plane node in turn, and the kubelets of workers that are not Ready.
func (r Renewal) Run(ctx context.Context, _ time.Duration, progress *ui.Progress) (err error) {
	store, release, err := r.Open(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, release()) }()
	f, err := cluster.ReadState(ctx, store, nil, r.Name)
	if err != nil {
		return err
	}
	if !f.Exists() || !f.Initialized() {
		return fmt.Errorf("%s holds no cluster %s that has started", r.Describe(), r.Name)
	}
	if err := refuseForeign(f, r.Location); err != nil && r.Remote() {
		return err
	}
	for name := range r.Fingerprints {
		if f.NodeNamed(name) == nil {
			return fmt.Errorf("--ssh-host-key names %q, which is no node of %s", name, r.Name)
		}
	}
	bypassProxy(f.Endpoint())
	run := &renewing{Renewal: r, store: store, progress: progress}
	// The questions come before the first restart.
	var controlPlane []certificates.Node
	for _, n := range f.Where(func(n *cluster.Node) bool { return n.Joined() && n.IsControlPlane() }) {
		login, err := run.login(ctx, n)
		if err != nil {
			return err
		}
		controlPlane = append(controlPlane, login)
	}
	if err := run.renewKubeconfig(ctx); err != nil {
		return err
	}
	for _, login := range controlPlane {
		if err := run.renewControlPlane(ctx, login); err != nil {
			return err
		}
	}
	var nodes []corev1.Node
	err = wait.PollUntilContextTimeout(ctx, 2*time.Second, restartPatience, true, func(ctx context.Context) (bool, error) {
		var err error
		nodes, err = run.workload.Nodes(ctx)
		return err == nil, nil
	})
	if err != nil {
		return fmt.Errorf("the certificates are renewed, but the cluster does not answer at %s: %w", f.Endpoint(), err)
	}
	err = noteExpiry(ctx, store, f)
	for _, n := range f.Where(func(n *cluster.Node) bool { return n.Joined() && !n.IsControlPlane() }) {
		err = errors.Join(err, run.reviveWorker(ctx, n, nodes))
	}
	return err
}

func (r *renewing) renewKubeconfig(ctx context.Context) error {
	ca, err := secret.Get(ctx, r.store, cluster.Key(r.Name), secret.ClusterCA)
	if err != nil {
		return err
	}
	r.ca = certs.KeyPair{Cert: ca.Data[secret.TLSCrtDataName], Key: ca.Data[secret.TLSKeyDataName]}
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
	r.progress.Say("the kubeconfig is new: %s", KubeconfigOf(r.Name))
	return writeKubeconfig(r.Name, r.workload)
}

func (r *renewing) renewControlPlane(ctx context.Context, login certificates.Node) error {
	r.progress.Say("%s: renewing its certificates, and restarting its control plane", login.Name)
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
	// One that was down may have to wait for the others, to make a majority of etcd.
	if err := login.RenewControlPlane(ctx); err != nil || !served {
		return err
	}
	_ = wait.PollUntilContextTimeout(ctx, pollInterval, time.Minute, true, serves(false)) // It may have been quick.
	if err := wait.PollUntilContextTimeout(ctx, time.Second, restartPatience, true, serves(true)); err != nil {
		return fmt.Errorf("the API server of %s has not come back, so no other node is touched; `journalctl -u kubelet` on it tells why: %w", login.Name, err)
	}
	return nil
}

func (r *renewing) reviveWorker(ctx context.Context, n *cluster.Node, nodes []corev1.Node) error {
	if node := provider.NodeOf(&n.Hardware, nodes); node != nil {
		// A kubelet that reports rotates its own certificate. The Ready of one that does not may be a year old.
		ready := cluster.ReadinessOf(node)
		if ready.Status == corev1.ConditionTrue && time.Since(ready.LastHeartbeatTime.Time) < time.Hour {
			return nil
		}
	}
	login, err := r.login(ctx, n)
	if err != nil {
		return err
	}
	r.progress.Say("%s is not Ready: renewing its kubelet's certificate", login.Name)
	return login.RenewKubelet(ctx, r.ca)
}

func (r *renewing) login(ctx context.Context, n *cluster.Node) (certificates.Node, error) {
	login := certificates.Node{
		Name: n.Hardware.Name, Address: n.Address(), Install: string(n.Owner.UID),
		User: r.SSHUser, Key: r.SSHKey, HostKeys: n.Hardware.Status.SSHHostKeys,
	}
	if userData := n.Hardware.Spec.UserData; userData != nil && !strings.Contains(*userData, "#cloud-config") {
		return login, fmt.Errorf("%s runs Bottlerocket, whose certificates Ingot cannot renew", login.Name)
	}
	generated := filepath.Join(r.Name, nodesettings.SSHKeyFile)
	if _, err := os.Stat(generated); err == nil {
		login.Key = cmp.Or(login.Key, generated)
	}
	var config bootstrapv1.KubeadmConfig
	if err := r.store.Get(ctx, cluster.Key(n.Owner.Spec.Bootstrap.ConfigRef.Name), &config); err != nil {
		return login, err
	}
	if users := config.Spec.Users; len(users) > 0 && login.User == "" {
		login.User, _ = strconv.Unquote(users[0].Name) // It is stored as YAML's text.
		login.User = cmp.Or(login.User, users[0].Name)
	}
	err := r.settleHostKey(ctx, &login)
	return login, err
}

// settleHostKey goes by the user's flag, then by the agent's report, then by what was accepted before, and else asks.
func (r *renewing) settleHostKey(ctx context.Context, login *certificates.Node) (err error) {
	accepted := certificates.KnownHosts(filepath.Join(r.StateDir, "known_hosts"))
	vouched := r.Fingerprints[login.Name]
	if len(login.HostKeys) == 0 {
		login.HostKeys, err = accepted.Find(ctx, *login)
	}
	if err != nil || len(login.HostKeys) > 0 && vouched == "" {
		return err
	}
	key, err := login.ShownHostKey(ctx)
	if err != nil {
		return err
	}
	shown := ssh.FingerprintSHA256(key)
	if vouched != "" && vouched != shown {
		return fmt.Errorf("whoever answers at %s has the %s key %s, and not the one that --ssh-host-key gives for %s, so it was sent nothing",
			login.Address, key.Type(), shown, login.Name)
	}
	if vouched == "" && !r.Confirm(login.Name, shown) {
		return fmt.Errorf("%s was sent nothing, since its SSH host key is not confirmed: answer yes, or pass --ssh-host-key %[1]s=%s",
			login.Name, shown)
	}
	login.HostKeys = []string{certificates.KeyLine(key)}
	return accepted.Add(*login)
}

// noteExpiry does what the controller would, which may not be running.
func noteExpiry(ctx context.Context, store client.Client, s *cluster.State) error {
	expiry := s.CertificatesExpire(ctx).First()
	if expiry == nil || s.Object.UID == "" {
		return nil
	}
	patch := client.MergeFrom(s.Object.DeepCopy())
	s.Object.Status.CertificatesExpire = expiry
	return store.Status().Patch(ctx, &s.Object, patch)
}
