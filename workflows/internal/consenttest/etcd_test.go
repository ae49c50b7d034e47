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
)

// etcd is one healthy member. It answers the three questions that KubeadmControlPlane asks, and gives a snapshot.
type etcd struct {
	etcdserverpb.UnimplementedClusterServer
	etcdserverpb.UnimplementedMaintenanceServer
	name string
}

const memberID = 1

func newEtcd(node string) *grpc.Server {
	server, member := grpc.NewServer(), &etcd{name: node}
	etcdserverpb.RegisterClusterServer(server, member)
	etcdserverpb.RegisterMaintenanceServer(server, member)
	return server
}

func (e *etcd) MemberList(context.Context, *etcdserverpb.MemberListRequest) (*etcdserverpb.MemberListResponse, error) {
	return &etcdserverpb.MemberListResponse{Members: []*etcdserverpb.Member{{ID: memberID, Name: e.name}}}, nil
}

func (*etcd) Status(context.Context, *etcdserverpb.StatusRequest) (*etcdserverpb.StatusResponse, error) {
	return &etcdserverpb.StatusResponse{Leader: memberID}, nil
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
