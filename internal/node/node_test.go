package node

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ingot/ingot/internal/base/ipv4"
	"github.com/ingot/ingot/internal/lab/kubetest"
	"github.com/ingot/ingot/internal/lab/netnstest"
	"github.com/ingot/ingot/internal/node/localstorage"
	"github.com/ingot/ingot/internal/node/systemdisk"
)

func TestMain(m *testing.M) { netnstest.Main(m) }

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// site is a real API server, and the node named worker, whose kubelet's token it knows.
type site struct {
	*kubetest.Server
	Config
	t *testing.T
}

func newSite(t *testing.T) site {
	s := site{kubetest.Start(t), Config{
		Name: "worker", Root: t.TempDir(), Pods: netip.MustParsePrefix("10.244.0.0/16"), LocalStorage: true, LoadBalancers: true,
		Addresses: []ipv4.Range{{First: netip.MustParseAddr("192.0.2.200"), Last: netip.MustParseAddr("192.0.2.200")}},
	}, t}
	folder := filepath.Join(s.Root, "etc/kubernetes")
	must(t, os.MkdirAll(folder, 0o700),
		os.WriteFile(folder+"/admin.conf", kubetest.Kubeconfig(kubetest.AdminToken), 0o600),
		os.WriteFile(folder+"/kubelet.conf", kubetest.Kubeconfig(kubetest.WorkerToken), 0o600))
	for i, name := range []string{"worker", "other"} {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.NodeSpec{PodCIDR: fmt.Sprintf("10.244.%d.0/24", i)}}
		node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: fmt.Sprint("192.0.2.", 11+i)}}
		_, err := s.CoreV1().Nodes().Create(t.Context(), node, metav1.CreateOptions{})
		must(t, err)
	}
	return s
}

func (s site) patchNode(patch string, subresources ...string) {
	_, err := s.CoreV1().Nodes().Patch(s.t.Context(), s.Name, types.MergePatchType, []byte(patch), metav1.PatchOptions{}, subresources...)
	must(s.t, err)
}

func (s site) claim(name, class, node string, mode corev1.PersistentVolumeMode) (volume string) {
	claim, err := s.CoreV1().PersistentVolumeClaims("default").Create(s.t.Context(), &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{"volume.kubernetes.io/selected-node": node}},
		Spec: corev1.PersistentVolumeClaimSpec{
			StorageClassName: &class, VolumeMode: &mode, AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
		},
	}, metav1.CreateOptions{})
	must(s.t, err)
	return "pvc-" + string(claim.UID)
}

func (s site) expose(name string) {
	_, err := s.CoreV1().Services("default").Create(s.t.Context(), &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, Ports: []corev1.ServicePort{{Port: 80}}},
	}, metav1.CreateOptions{})
	must(s.t, err)
}

func (s site) awaitWarning(object, reason string) {
	s.Await("a warning for "+object, func(ctx context.Context) bool {
		events, err := s.CoreV1().Events("default").List(ctx, metav1.ListOptions{FieldSelector: "involvedObject.name=" + object + ",reason=" + reason})
		return err == nil && len(events.Items) == 1
	})
}

func TestTheServiceKeepsANodeWithNoMoreRightsThanItNeeds(t *testing.T) {
	s, host, neighbour := newSite(t), netnstest.Own(t), netnstest.New(t)
	netnstest.Connect(netnstest.Port{In: host, Name: "eth0", Address: "192.0.2.11/24"}, netnstest.Port{In: neighbour, Name: "eth0", Address: "192.0.2.12/24"})
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- Run(ctx, s.Config) }()
	defer func() {
		if stop(); !errors.Is(<-ended, context.Canceled) {
			t.Error("the service has ended by itself")
		}
	}()

	// As a worker it has routes and orders its volumes, and may write nothing.
	other := s.Config
	other.Name = "other"
	must(t, Grant(ctx, other))
	here, there := s.claim("here", "local", "worker", corev1.PersistentVolumeFilesystem), s.claim("there", "local", "other", corev1.PersistentVolumeFilesystem)
	s.claim("block", "local", "worker", corev1.PersistentVolumeBlock)
	s.claim("foreign", "other", "worker", corev1.PersistentVolumeFilesystem)
	s.claim("unused", "local", "", corev1.PersistentVolumeFilesystem)
	s.Await("the route and the order", func(context.Context) bool {
		size, _ := os.ReadFile(filepath.Join(s.Root, localstorage.Folder, localstorage.Sizes, here))
		return string(size) == "1073741824" && strings.Contains(host.Run("ip", "route"), "10.244.1.0/24 via 192.0.2.12")
	})
	kubelet, err := s.connect("kubelet.conf")
	must(t, err)
	if _, err := kubelet.CoreV1().PersistentVolumes().Create(ctx, &corev1.PersistentVolume{}, metav1.CreateOptions{}); !apierrors.IsForbidden(err) {
		t.Errorf("a worker that makes a volume gets %v", err)
	}

	s.patchNode(`{"metadata": {"labels": {"node-role.kubernetes.io/control-plane": ""}}}`)
	must(t, Grant(ctx, s.Config))
	s.awaitWarning("block", "ProvisioningFailed")
	s.Await("two volumes, each on its node", func(ctx context.Context) bool {
		volumes, err := s.CoreV1().PersistentVolumes().List(ctx, metav1.ListOptions{})
		must(t, err)
		places := map[string]string{}
		for _, volume := range volumes.Items {
			places[volume.Spec.Local.Path] = volume.Spec.NodeAffinity.Required.NodeSelectorTerms[0].MatchExpressions[0].Values[0]
		}
		return maps.Equal(places, map[string]string{localstorage.Folder + "/" + here: "worker", localstorage.Folder + "/" + there: "other"})
	})
	if orders, _ := os.ReadDir(filepath.Join(s.Root, localstorage.Folder, localstorage.Sizes)); len(orders) != 1 {
		t.Errorf("got the orders %v, want only %s", orders, here)
	}
	// The test's root is on no mirror.
	go WatchMirror(ctx, Config{Root: s.Root}) //nolint:errcheck // It ends with the context.
	s.Await("the mirror's condition", func(ctx context.Context) bool {
		node, err := s.CoreV1().Nodes().Get(ctx, s.Name, metav1.GetOptions{})
		return err == nil && systemdisk.Problem(node) != ""
	})

	answers := func(context.Context) bool {
		listener, err := net.Listen("tcp", ":80")
		must(t, err)
		defer listener.Close()
		var conn net.Conn
		if neighbour.Do(func() { conn, err = net.DialTimeout("tcp", "192.0.2.200:80", time.Second) }); err == nil {
			conn.Close()
		}
		return err == nil
	}
	s.patchNode(`{"status": {"conditions": [{"type": "Ready", "status": "True"}]}}`, "status")
	s.expose("first")
	s.Await("the Service's address to answer", answers)
	first, err := s.CoreV1().Services("default").Get(ctx, "first", metav1.GetOptions{})
	if must(t, err); first.Annotations["kube-vip.io/ignore"] != "true" {
		t.Errorf("kube-vip would announce the address too, with the annotations %v", first.Annotations)
	}
	s.expose("second")
	s.awaitWarning("second", "NoAddress")
	s.patchNode(`{"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}`, "status")
	s.Await("the address to leave a node that is not Ready", func(context.Context) bool {
		return !strings.Contains(host.Run("ip", "address"), "192.0.2.200")
	})
}
