package consenttest

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"io"
	"log"
	"math/big"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
)

// cluster stands in for Kubernetes: it has what Cluster API's controllers and the commands look at.
// A real kube-apiserver would cost each scene more than all of its commands do.
type cluster struct {
	objects client.WithWatch
	// ca and etcdCA come from the control plane's seed.
	ca, etcdCA tls.Certificate
	files      map[string][]byte
	// nodesAreBusy has each patch of a Node lose against another writer, as it may while a node is new.
	nodesAreBusy atomic.Bool

	mu     sync.Mutex
	shells map[string]shell
}

const (
	pkiFolder        = "/etc/kubernetes/pki/"
	controlPlaneRole = "node-role.kubernetes.io/control-plane"
)

// startCluster does what `kubeadm init` does.
func startCluster(userData string) (*cluster, error) {
	files, err := seedFiles(userData)
	if err != nil {
		return nil, err
	}
	ca, caErr := tls.X509KeyPair(files[pkiFolder+"ca.crt"], files[pkiFolder+"ca.key"])
	etcdCA, etcdErr := tls.X509KeyPair(files[pkiFolder+"etcd/ca.crt"], files[pkiFolder+"etcd/ca.key"])
	objects := fake.NewClientBuilder().WithObjects(
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: metav1.NamespaceSystem}},
		&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "kubeadm-config"}, Data: map[string]string{
			"ClusterConfiguration": "{apiVersion: kubeadm.k8s.io/v1beta4, kind: ClusterConfiguration, kubernetesVersion: " + kubernetesVersion + "}",
		}},
	).Build()
	return &cluster{objects: objects, ca: ca, etcdCA: etcdCA, files: files, shells: map[string]shell{}}, errors.Join(caErr, etcdErr)
}

// serve answers at the endpoint until ctx ends.
func (c *cluster) serve(ctx context.Context, m *machine, services *sync.WaitGroup) error {
	api, apiErr := listenTLS(netip.AddrPortFrom(m.site.endpoint(), 6443), c.ca, "kube-apiserver")
	etcd, etcdErr := listenTLS(netip.AddrPortFrom(m.site.endpoint(), 2379), c.etcdCA, m.name)
	if err := errors.Join(apiErr, etcdErr); err != nil {
		return err
	}
	apiServer := &http.Server{Handler: &apiServer{c, m.site.endpoint()}, ErrorLog: log.New(io.Discard, "", 0)}
	etcdServer := newEtcd(c.objects)
	// Both return when they are closed.
	services.Go(func() { _ = apiServer.Serve(api) })
	services.Go(func() { _ = etcdServer.Serve(etcd) })
	services.Go(func() {
		<-ctx.Done()
		apiServer.Close()
		etcdServer.Stop()
	})
	return nil
}

// listenTLS shows a certificate from ca. Making keys is slow, so it has the authority's own.
func listenTLS(address netip.AddrPort, ca tls.Certificate, name string) (net.Listener, error) {
	certificate, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{address.Addr().AsSlice()},
		DNSNames: []string{"localhost"}, NotBefore: ca.Leaf.NotBefore, NotAfter: time.Now().AddDate(1, 0, 0),
	}, ca.Leaf, ca.Leaf.PublicKey, ca.PrivateKey)
	if err != nil {
		return nil, err
	}
	return tls.Listen("tcp", address.String(), &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: ca.PrivateKey}},
		NextProtos:   []string{"h2", "http/1.1"},
	})
}

func (c *cluster) checkToken(ctx context.Context, id string) error {
	key := client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: "bootstrap-token-" + id}
	return c.objects.Get(ctx, key, &corev1.Secret{})
}

func (c *cluster) hasNode(name string) bool {
	return c.objects.Get(context.Background(), client.ObjectKey{Name: name}, &corev1.Node{}) == nil
}

// register does what a kubelet does when it starts. The Node stays Ready until it is deleted.
func (c *cluster) register(ctx context.Context, m *machine, os *system) (err error) {
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: m.name, UID: uuid.NewUUID(), Labels: map[string]string{corev1.LabelHostname: m.name}},
		Spec:       corev1.NodeSpec{ProviderID: providerID.FindString(os.userData)},
		Status: corev1.NodeStatus{
			Addresses: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: m.Address.String()}},
			NodeInfo:  corev1.NodeSystemInfo{KubeletVersion: kubernetesVersion},
			Conditions: []corev1.NodeCondition{
				{Type: corev1.NodeReady, Status: corev1.ConditionTrue},
				{Type: corev1.NodeMemoryPressure, Status: corev1.ConditionFalse},
				{Type: corev1.NodeDiskPressure, Status: corev1.ConditionFalse},
				{Type: corev1.NodePIDPressure, Status: corev1.ConditionFalse},
			},
		},
	}
	if strings.Contains(os.userData, clusterv1.NodeUninitializedTaint.Key) {
		node.Spec.Taints = []corev1.Taint{clusterv1.NodeUninitializedTaint}
	}
	if os.isControlPlane {
		node.Labels[controlPlaneRole] = ""
		node.Spec.Taints = []corev1.Taint{{Key: controlPlaneRole, Effect: corev1.TaintEffectNoSchedule}}
		for _, component := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "etcd"} {
			err = cmp.Or(err, client.IgnoreAlreadyExists(c.objects.Create(ctx, staticPod(component, m.name))))
		}
	}
	proxy := staticPod("kube-proxy", m.name)
	proxy.Labels, proxy.Spec.HostNetwork, proxy.Spec.Containers = nil, true, []corev1.Container{{Image: "kube-proxy"}}
	return cmp.Or(err, client.IgnoreAlreadyExists(c.objects.Create(ctx, proxy)), client.IgnoreAlreadyExists(c.objects.Create(ctx, node)))
}

func staticPod(component, node string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: metav1.NamespaceSystem, Name: component + "-" + node,
			Labels:      map[string]string{"tier": "control-plane", "component": component},
			Annotations: map[string]string{corev1.MirrorPodAnnotationKey: component},
		},
		Spec: corev1.PodSpec{NodeName: node},
		Status: corev1.PodStatus{
			Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
		},
	}
}
