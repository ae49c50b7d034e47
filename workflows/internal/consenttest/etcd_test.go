package consenttest

import (
	"context"
	"crypto/sha256"
	"io"
	"net"
	"net/http"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// etcd has a healthy member on each control plane node. It answers the three questions that KubeadmControlPlane asks, and gives a snapshot.
type etcd struct {
	etcdserverpb.UnimplementedClusterServer
	etcdserverpb.UnimplementedMaintenanceServer
	cluster client.Reader
}

const leaderID = 1

func newEtcd(cluster client.Reader) *grpc.Server {
	server, member := grpc.NewServer(), &etcd{cluster: cluster}
	etcdserverpb.RegisterClusterServer(server, member)
	etcdserverpb.RegisterMaintenanceServer(server, member)
	return server
}

func (e *etcd) MemberList(ctx context.Context, _ *etcdserverpb.MemberListRequest) (*etcdserverpb.MemberListResponse, error) {
	var nodes corev1.NodeList
	err := e.cluster.List(ctx, &nodes, client.HasLabels{controlPlaneRole})
	list := &etcdserverpb.MemberListResponse{}
	for i, node := range nodes.Items {
		list.Members = append(list.Members, &etcdserverpb.Member{ID: leaderID + uint64(i), Name: node.Name})
	}
	return list, err
}

func (*etcd) Status(context.Context, *etcdserverpb.StatusRequest) (*etcdserverpb.StatusResponse, error) {
	return &etcdserverpb.StatusResponse{Leader: leaderID}, nil
}

func (*etcd) Alarm(context.Context, *etcdserverpb.AlarmRequest) (*etcdserverpb.AlarmResponse, error) {
	return &etcdserverpb.AlarmResponse{}, nil
}

func (*etcd) Snapshot(_ *etcdserverpb.SnapshotRequest, stream etcdserverpb.Maintenance_SnapshotServer) error {
	content := make([]byte, 4096)
	digest := sha256.Sum256(content)
	return stream.Send(&etcdserverpb.SnapshotResponse{Blob: append(content, digest[:]...)})
}

// forwardPort is the way by which KubeadmControlPlane reaches etcd, and reads the API server's certificate.
// A client that asks for a WebSocket is refused, and falls back to SPDY.
func (a *apiServer) forwardPort(w http.ResponseWriter, r *http.Request) {
	if _, err := httpstream.Handshake(r, w, []string{portforward.PortForwardProtocolV1Name}); err != nil {
		return
	}
	conn := spdy.NewResponseUpgrader().UpgradeResponse(w, r, func(stream httpstream.Stream, replied <-chan struct{}) error {
		if stream.Headers().Get(corev1.StreamType) == corev1.StreamTypeData {
			go a.forwardStream(stream, replied)
		}
		return nil
	})
	if conn != nil {
		<-conn.CloseChan()
		conn.Close()
	}
}

func (a *apiServer) forwardStream(stream httpstream.Stream, replied <-chan struct{}) {
	<-replied
	defer stream.Close()
	pod, err := net.Dial("tcp", net.JoinHostPort(a.address.String(), stream.Headers().Get(corev1.PortHeader)))
	if err != nil {
		return
	}
	// Either copy ends when one side hangs up.
	go func() {
		defer pod.Close()
		_, _ = io.Copy(pod, stream)
	}()
	_, _ = io.Copy(stream, pod)
}
