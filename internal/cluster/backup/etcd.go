package backup

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/netip"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/etcdutl/v3/snapshot"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/cluster-api/controlplane/kubeadm/pkg/proxy"
	"sigs.k8s.io/cluster-api/util/certs"
	"sigs.k8s.io/cluster-api/util/secret"

	"github.com/ingot/ingot/internal/cluster/certificates"
)

const (
	etcdClientPort = 2379
	etcdPeerPort   = 2380
	// revisionBump takes the restored etcd past all that the workers have seen since the backup, so that they drop their caches.
	revisionBump = 1_000_000_000
)

// saveEtcd reaches the member on a node through the API server.
func saveEtcd(ctx context.Context, w io.Writer, config *rest.Config, keys Keys, node string) error {
	login, err := etcdLogin(keys)
	if err != nil {
		return err
	}
	dialer, err := proxy.NewDialer(proxy.Proxy{Kind: "pods", Namespace: metav1.NamespaceSystem, KubeConfig: rest.CopyConfig(config), Port: etcdClientPort})
	if err != nil {
		return err
	}
	toPod := func(ctx context.Context, _ string) (net.Conn, error) {
		return dialer.DialContextWithAddr(ctx, "etcd-"+node)
	}
	// Every member's certificate has this name.
	etcd, err := clientv3.New(clientv3.Config{
		Endpoints: []string{"localhost"}, TLS: login, Logger: zap.NewNop(), Context: ctx,
		DialOptions: []grpc.DialOption{grpc.WithContextDialer(toPod)},
	})
	if err != nil {
		return err
	}
	defer etcd.Close()
	// A snapshot would wait for a connection for ever.
	asking, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	if _, err := etcd.MemberList(asking); err != nil {
		return err
	}
	stream, err := etcd.Snapshot(ctx)
	if err != nil {
		return err
	}
	defer stream.Close()
	_, err = io.Copy(w, stream)
	return err
}

func etcdLogin(keys Keys) (*tls.Config, error) {
	public, private := keys.pair(secret.EtcdCA)
	login, err := certificates.Issue(certs.KeyPair{Cert: public, Key: private}, "ingot")
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(public)
	own, err := tls.X509KeyPair(login.Cert, login.Key)
	return &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{own}}, err
}

// restoreEtcd makes dir the data of a cluster whose only member is the node, as kubeadm names it. It checks the snapshot's own digest.
func restoreEtcd(snapshotPath, dir, node string, address netip.Addr) error {
	peer := "https://" + netip.AddrPortFrom(address, etcdPeerPort).String()
	err := snapshot.NewV3(zap.NewNop()).Restore(snapshot.RestoreConfig{
		SnapshotPath: snapshotPath, OutputDataDir: dir,
		Name: node, PeerURLs: []string{peer}, InitialCluster: node + "=" + peer, InitialClusterToken: "etcd-cluster",
		RevisionBump: revisionBump, MarkCompacted: true,
	})
	if err != nil {
		return fmt.Errorf("restoring etcd's snapshot: %w", err)
	}
	return nil
}
