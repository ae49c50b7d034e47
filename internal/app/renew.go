package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	"sigs.k8s.io/cluster-api/util/certs"
	"sigs.k8s.io/cluster-api/util/kubeconfig"
	"sigs.k8s.io/cluster-api/util/secret"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/ingot/ingot/internal/app/ui"
	"github.com/ingot/ingot/internal/cluster/certificates"
	"github.com/ingot/ingot/internal/cluster/nodesettings"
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
	*workload
}

// Run renews the kubeconfig, each control plane node in turn, and the kubelets of workers that are not Ready.
func (r Renewal) Run(ctx context.Context, _ time.Duration, progress *ui.Progress) (err error) {
	store, release, err := r.Open(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, release()) }()
	f, err := readFleet(ctx, store, r.Name)
	if err != nil {
		return err
	}
	if !f.exists() || !f.initialized() {
		return fmt.Errorf("%s holds no cluster %s that has started", r.Describe(), r.Name)
	}
	if err := refuseForeign(f, r.Location); err != nil {
		return err
	}
	for name := range r.Fingerprints {
		if f.nodeNamed(name) == nil {
			return fmt.Errorf("--ssh-host-key names %q, which is no node of %s", name, r.Name)
		}
	}
	bypassProxy(f.endpoint())
	run := &renewing{Renewal: r, store: store, progress: progress}
	// The questions come before the first restart.
	var controlPlane []certificates.Node
	for _, n := range f.where(func(n *node) bool { return n.joined() && n.isControlPlane() }) {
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
	err = wait.PollUntilContextTimeout(ctx, 2*time.Second, restartPatience, true, func(ctx context.Context) (bool, error) {
		_, err := run.nodes.List(ctx, metav1.ListOptions{Limit: 1})
		return err == nil, nil
	})
	if err != nil {
		return fmt.Errorf("the certificates are renewed, but the cluster does not answer at %s: %w", f.endpoint(), err)
	}
	err = noteExpiry(ctx, store, r.Location, f)
	for _, n := range f.where(func(n *node) bool { return n.joined() && !n.isControlPlane() }) {
		err = errors.Join(err, run.reviveWorker(ctx, n))
	}
	return err
}

func (r *renewing) renewKubeconfig(ctx context.Context) error {
	ca, err := secret.Get(ctx, r.store, key(r.Name), secret.ClusterCA)
	if err != nil {
		return err
	}
	r.ca = certs.KeyPair{Cert: ca.Data[secret.TLSCrtDataName], Key: ca.Data[secret.TLSKeyDataName]}
	stored, err := secret.Get(ctx, r.store, key(r.Name), secret.Kubeconfig)
	if err == nil {
		err = kubeconfig.RegenerateSecret(ctx, r.store, stored)
	}
	if err == nil {
		r.workload, err = connect(ctx, r.store, r.Name)
	}
	if err != nil {
		return fmt.Errorf("renewing the kubeconfig: %w", err)
	}
	r.progress.Say("the kubeconfig is new: %s", KubeconfigOf(r.Name))
	return r.writeKubeconfig(KubeconfigOf(r.Name))
}

func (r *renewing) renewControlPlane(ctx context.Context, login certificates.Node) error {
	r.progress.Say("%s: renewing its certificates, and restarting its control plane", login.Name)
	serves := func(want bool) wait.ConditionWithContextFunc {
		return func(ctx context.Context) (bool, error) {
			return certificates.Ready(ctx, netip.AddrPortFrom(login.Address, apiPort)) == want, nil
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
	_ = wait.PollUntilContextTimeout(ctx, machinePoll, time.Minute, true, serves(false)) // It may have been quick.
	if err := wait.PollUntilContextTimeout(ctx, time.Second, restartPatience, true, serves(true)); err != nil {
		return fmt.Errorf("the API server of %s has not come back, so no other node is touched; `journalctl -u kubelet` on it tells why: %w", login.Name, err)
	}
	return nil
}

func (r *renewing) reviveWorker(ctx context.Context, n *node) error {
	node, err := r.nodes.Get(ctx, n.hardware.Name, metav1.GetOptions{})
	// A kubelet that reports rotates its own certificate. The Ready of one that does not may be a year old.
	if err == nil && slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue && time.Since(c.LastHeartbeatTime.Time) < time.Hour
	}) {
		return nil
	}
	login, err := r.login(ctx, n)
	if err != nil {
		return err
	}
	r.progress.Say("%s is not Ready: renewing its kubelet's certificate", login.Name)
	return login.RenewKubelet(ctx, r.ca)
}

func (r *renewing) login(ctx context.Context, n *node) (certificates.Node, error) {
	login := certificates.Node{
		Name: n.hardware.Name, Address: n.address(), Install: string(n.owner.UID),
		User: r.SSHUser, Key: r.SSHKey, HostKeys: n.hardware.Status.SSHHostKeys,
	}
	if userData := n.hardware.Spec.UserData; userData != nil && !strings.Contains(*userData, "#cloud-config") {
		return login, fmt.Errorf("%s runs Bottlerocket, whose certificates Ingot cannot renew", login.Name)
	}
	generated := filepath.Join(r.Name, nodesettings.SSHKeyFile)
	if _, err := os.Stat(generated); err == nil {
		login.Key = cmp.Or(login.Key, generated)
	}
	var config bootstrapv1.KubeadmConfig
	if err := r.store.Get(ctx, key(n.owner.Spec.Bootstrap.ConfigRef.Name), &config); err != nil {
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

func servedExpiry(ctx context.Context, address netip.Addr) (time.Time, error) {
	ctx, cancel := context.WithTimeout(ctx, callPatience)
	defer cancel()
	return certificates.Expiry(ctx, netip.AddrPortFrom(address, apiPort))
}

// expiryAnnotation on a Cluster stands in for the note in a state folder.
const expiryAnnotation = "ingot/certificates-expire"

// noteExpiry asks the control plane nodes that answer.
func noteExpiry(ctx context.Context, store client.Client, at state.Location, f *fleet) error {
	var expiries []time.Time
	for _, n := range f.where((*node).isControlPlane) {
		if expiry, err := servedExpiry(ctx, n.address()); err == nil {
			expiries = append(expiries, expiry)
		}
	}
	if len(expiries) == 0 {
		return nil
	}
	first := slices.MinFunc(expiries, time.Time.Compare)
	if at.Remote() {
		return annotate(ctx, store, f.cluster.Name, map[string]string{expiryAnnotation: first.UTC().Format(time.RFC3339)})
	}
	return certificates.Note(at.StateDir, f.cluster.Name, first)
}
