// Package kubetest runs Kubernetes' own programs for tests. They listen on fixed
// ports, so a test that calls Start must run under netnstest.Main.
package kubetest

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/gofrs/flock"
	"go.etcd.io/etcd/server/v3/embed"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/keyutil"

	"github.com/ingot/ingot/internal/image/nodeimage"
	"github.com/ingot/ingot/internal/lab/netnstest"
)

// The tokens of an administrator, and of the kubelet of a node named worker.
const (
	AdminToken  = "token"
	WorkerToken = "worker-token"
)

// programs is set before TestMain takes the network away.
var programs, programsErr = fetchPrograms()

func fetchPrograms() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	prefix := filepath.Join(cache, "ingot", "test-kubernetes-1.34")
	// The tests of several packages start at once, and none must see half an install.
	lock := flock.New(prefix + ".lock")
	if err := errors.Join(os.MkdirAll(filepath.Dir(prefix), 0o755), lock.Lock()); err != nil {
		return "", err
	}
	defer lock.Close()
	bin := filepath.Join(prefix, "bin")
	if _, err := os.Stat(bin); err == nil {
		return bin, nil
	}
	draft := prefix + ".part"
	defer os.RemoveAll(draft)
	if err := nodeimage.FetchPrograms(context.Background(), "1.34", draft); err != nil {
		return "", fmt.Errorf("fetching Kubernetes' programs: %w", err)
	}
	return bin, os.Rename(draft, prefix)
}

// Programs returns a folder with kubeadm, kube-apiserver and their like.
func Programs(t *testing.T) string {
	t.Helper()
	must(t, programsErr)
	return programs
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Kubeconfig returns the way to the Server for the holder of a token.
func Kubeconfig(token string) []byte {
	return fmt.Appendf(nil, `apiVersion: v1
kind: Config
current-context: test
contexts: [{name: test, context: {cluster: test, user: test}}]
clusters: [{name: test, cluster: {server: "https://127.0.0.1:6443", insecure-skip-tls-verify: true}}]
users: [{name: test, user: {token: %s}}]
`, token)
}

// Server is a kube-apiserver with its etcd, and an administrator's client of it.
type Server struct {
	kubernetes.Interface
	t       *testing.T
	dir     string
	flags   []string
	process *netnstest.Process
}

// Start returns once the Server is ready. It runs until the test ends.
func Start(t *testing.T, flags ...string) *Server {
	t.Helper()
	dir := t.TempDir()
	must(t, os.WriteFile(dir+"/kubeconfig", Kubeconfig(AdminToken), 0o600))
	config, err := clientcmd.RESTConfigFromKubeConfig(Kubeconfig(AdminToken))
	must(t, err)
	s := &Server{Interface: kubernetes.NewForConfigOrDie(config), t: t, dir: dir,
		flags: slices.Concat(StartEtcd(t), []string{"--bind-address=127.0.0.1", "--advertise-address=192.0.2.11"}, flags)}
	s.Resume()
	return s
}

// StartEtcd returns the flags, but for its addresses, of a kube-apiserver on a new etcd. That
// may run in any network namespace, so a test that starts it itself needs no netnstest.Main.
func StartEtcd(t *testing.T) (flags []string) {
	t.Helper()
	// A socket's path must be shorter than a test's own folder may be.
	dir, err := os.MkdirTemp("", "kubetest")
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	store := embed.NewConfig()
	store.Dir, store.LogLevel, store.ListenPeerUrls, store.UnsafeNoFsync = dir+"/etcd", "fatal", nil, true
	store.ListenClientUrls = []url.URL{{Scheme: "unix", Path: dir + "/socket"}}
	etcd, err := embed.StartEtcd(store)
	must(t, err)
	t.Cleanup(etcd.Close)

	key := dir + "/service-accounts.key"
	keyPEM, err := keyutil.MakeEllipticPrivateKeyPEM()
	must(t, errors.Join(err, os.WriteFile(key, keyPEM, 0o600)))
	must(t, os.WriteFile(dir+"/tokens.csv", []byte(AdminToken+",tester,1,system:masters\n"+WorkerToken+",system:node:worker,2,system:nodes\n"), 0o600))
	return []string{
		"--etcd-servers=unix://" + dir + "/socket", "--cert-dir=" + dir, "--token-auth-file=" + dir + "/tokens.csv",
		"--service-cluster-ip-range=10.96.0.0/12", "--authorization-mode=Node,RBAC",
		"--service-account-issuer=https://127.0.0.1", "--service-account-key-file=" + key, "--service-account-signing-key-file=" + key,
		// No controller makes the default account, or takes the taint off a new node.
		"--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
	}
}

// Kill ends the API server, and keeps its etcd.
func (s *Server) Kill() { s.process.Stop() }

// Resume starts the API server after Kill.
func (s *Server) Resume() {
	s.t.Helper()
	s.process = netnstest.Own(s.t).Start(filepath.Join(Programs(s.t), "kube-apiserver"), s.flags...)
	s.Await("the API server", func(ctx context.Context) bool {
		_, err := s.CoreV1().Namespaces().Get(ctx, metav1.NamespaceDefault, metav1.GetOptions{})
		return err == nil && s.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error() == nil
	})
}

// Run starts kube-scheduler or kube-controller-manager.
func (s *Server) Run(program string, flags ...string) {
	netnstest.Own(s.t).Start(filepath.Join(Programs(s.t), program), append(flags, "--kubeconfig="+s.dir+"/kubeconfig", "--leader-elect=false", "--secure-port=0")...)
}

// Await is patient, since these programs are slow to start on a busy machine.
func (s *Server) Await(what string, done func(context.Context) bool) {
	s.t.Helper()
	err := wait.PollUntilContextTimeout(s.t.Context(), 250*time.Millisecond, 4*time.Minute, true, func(ctx context.Context) (bool, error) {
		if !s.process.Running() {
			return false, fmt.Errorf("the API server has ended:\n%s", s.process.Output())
		}
		return done(ctx), nil
	})
	if err != nil {
		s.t.Fatalf("waiting for %s: %v", what, err)
	}
}
