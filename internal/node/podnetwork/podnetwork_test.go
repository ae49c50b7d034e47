package podnetwork

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/ingot/ingot/internal/lab/netnstest"
	"github.com/ingot/ingot/internal/node/member"
)

func TestMain(m *testing.M) { netnstest.Main(m) }

var pods = netip.MustParsePrefix("10.244.0.0/16")

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, path, text string) {
	must(t, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600))
}

func nodeAt(host byte, subnet string) member.Node {
	share, _ := netip.ParsePrefix(subnet)
	return member.Node{Name: fmt.Sprint("n", host), Address: netip.AddrFrom4([4]byte{192, 0, 2, host}), Pods: share}
}

func TestRoutesFollowTheNodes(t *testing.T) {
	root, host := t.TempDir(), netnstest.New(t)
	netnstest.NewSwitch(t).Plug(netnstest.Port{In: host, Name: "eth0", Address: "192.0.2.11/24"})
	host.Run("ip", "route", "add", "default", "via", "192.0.2.1", "proto", "static")
	far := member.Node{Name: "far", Address: netip.MustParseAddr("198.51.100.7"), Pods: netip.MustParsePrefix("10.244.5.0/24")}
	var err error
	host.Do(func() {
		err = Route(root, "n11", []member.Node{nodeAt(11, ""), nodeAt(99, "10.244.1.0/24"), far, nodeAt(13, "10.244.3.0/24"), nodeAt(16, "10.244.6.0/24")}, pods)
	})
	if !errors.Is(err, unix.ENETUNREACH) || !strings.Contains(err.Error(), "198.51.100.7") {
		t.Errorf("a node on another subnet: got %v", err)
	}
	host.Do(func() {
		err = Route(root, "n11", []member.Node{
			nodeAt(11, "10.244.1.0/24"), nodeAt(99, "10.244.1.0/24"), nodeAt(12, "10.244.2.0/24"), nodeAt(13, "10.244.3.0/24"), nodeAt(14, "10.244.3.0/24"),
		}, pods)
	})
	must(t, err)
	routes := strings.Join(strings.Fields(host.Run("ip", "route", "show", "proto", "static")), " ")
	if want := "default via 192.0.2.1 dev eth0 10.244.2.0/24 via 192.0.2.12 dev eth0 10.244.3.0/24 via 192.0.2.14 dev eth0"; routes != want {
		t.Errorf("got the routes %q, want %q", routes, want)
	}
	var network struct {
		Plugins []struct {
			IPAM struct{ Ranges [][]struct{ Subnet string } }
		}
	}
	text, _ := os.ReadFile(filepath.Join(root, configPath))
	if err := json.Unmarshal(text, &network); err != nil || network.Plugins[0].IPAM.Ranges[0][0].Subnet != "10.244.1.0/24" {
		t.Errorf("got %v and\n%s", err, text)
	}
}

// sourceSeen returns the address from which a datagram arrives, or "" if none does.
func sourceSeen(t *testing.T, from, to *netnstest.Namespace, address string, patience time.Duration) string {
	t.Helper()
	listener := to.ListenUDP(address)
	defer listener.Close()
	from.Do(func() {
		conn, err := net.Dial("udp", address)
		must(t, err)
		_, err = conn.Write([]byte("hello"))
		must(t, err, conn.Close())
	})
	must(t, listener.SetReadDeadline(time.Now().Add(patience)))
	_, source, err := listener.ReadFromUDP(make([]byte, 10))
	if err != nil {
		return ""
	}
	return source.IP.String()
}

// The tests in e2e have the gate Judged, which takes a kernel with nft_queue.
func TestTheGateIsClosedAfterABootAndKeptAfterARestart(t *testing.T) {
	host, pod, outside := netnstest.New(t), netnstest.New(t), netnstest.New(t)
	netnstest.Connect(netnstest.Port{In: host, Name: bridgeName, Address: "10.244.0.1/24"}, netnstest.Port{In: pod, Name: "eth0", Address: "10.244.0.2/24"})
	netnstest.Connect(netnstest.Port{In: host, Name: "eth0", Address: "192.0.2.11/24"}, netnstest.Port{In: outside, Name: "eth0", Address: "192.0.2.1/24"})
	host.Run("sh", "-c", "echo 1 >/proc/sys/net/ipv4/ip_forward")
	pod.Run("ip", "route", "add", "default", "via", "10.244.0.1")
	outside.Run("ip", "route", "add", pods.String(), "via", "192.0.2.11")
	port := 7000
	check := func(after string, change func() error, wantOut, wantIn string) {
		t.Helper()
		host.Do(func() { must(t, change()) })
		patience := time.Minute
		if wantOut == "" {
			patience = 200 * time.Millisecond
		}
		port++
		out := sourceSeen(t, pod, outside, fmt.Sprint("192.0.2.1:", port), patience)
		in := sourceSeen(t, outside, pod, fmt.Sprint("10.244.0.2:", port), patience)
		own := sourceSeen(t, outside, host, fmt.Sprint("192.0.2.11:", port), time.Minute)
		if out != wantOut || in != wantIn || own == "" {
			t.Errorf("after %s, outside sees %q, the pod %q and the node %q; want %q, %q and an address", after, out, in, own, wantOut, wantIn)
		}
	}
	firewall := NewFirewall(pods)
	check("a boot", firewall.Start, "", "")
	check("opening", func() error { return firewall.Set(Open) }, "192.0.2.11", "192.0.2.1")
	check("a restart", NewFirewall(pods).Start, "192.0.2.11", "192.0.2.1")
	check("closing", func() error { return firewall.Set(Closed) }, "", "")
	host.Run("nft", "flush", "ruleset")
	check("someone's flush", func() error { return firewall.Set(Closed) }, "", "")
}

func TestALocalPodIsKnownByTheNodesRecordsAndNotByItsStatus(t *testing.T) {
	root, cluster := t.TempDir(), kubernetes.NewForConfigOrDie(&rest.Config{})
	watches := informers.NewSharedInformerFactory(cluster, 0)
	_, err := NewJudge(cluster, watches, root)
	must(t, err)
	index := localPods{watches.Core().V1().Pods(), root}.Informer().GetIndexer()
	for name, status := range map[string]corev1.PodStatus{
		"starting":      {Phase: corev1.PodPending},
		"before-reboot": {Phase: corev1.PodRunning, PodIPs: []corev1.PodIP{{IP: "10.244.0.2"}}},
		"remote":        {Phase: corev1.PodRunning, PodIPs: []corev1.PodIP{{IP: "10.244.1.2"}}},
		"finished":      {Phase: corev1.PodSucceeded, PodIPs: []corev1.PodIP{{IP: "10.244.1.3"}}},
	} {
		pod, err := trimPod(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, Labels: map[string]string{"is": "known"}}, Status: status})
		must(t, err, index.Add(pod))
	}
	for address, name := range map[string]string{"10.244.0.2": "starting", "10.244.0.3": "unheard-of"} {
		write(t, filepath.Join(root, leaseFolder, networkName, address), name+"-sandbox\r\neth0")
		write(t, filepath.Join(root, resultFolder, networkName+"-"+name+"-sandbox-eth0"),
			`{"kind": "cniCacheV1", "cniArgs": [["IgnoreUnknown", "1"], ["K8S_POD_NAMESPACE", "shop"], ["K8S_POD_NAME", "`+name+`"]]}`)
	}
	for address, want := range map[string]string{
		"10.244.0.2": "shop/starting known", "10.244.0.3": quarantine + "/unheard-of ", "10.244.1.2": "shop/remote known", "10.244.1.3": "", "192.0.2.1": "",
	} {
		found, err := index.ByIndex("podIPKeyIndex", address)
		must(t, err)
		var got string
		for _, object := range found {
			pod := object.(*corev1.Pod)
			got += pod.Namespace + "/" + pod.Name + " " + pod.Labels["is"]
		}
		if got != want {
			t.Errorf("%s is %q, want %q", address, got, want)
		}
	}
	for namespace, want := range map[string]int{quarantine: 1, "shop": 0} {
		policies, err := withQuarantine{watches.Networking().V1().NetworkPolicies()}.Lister().NetworkPolicies(namespace).List(labels.Everything())
		if must(t, err); len(policies) != want {
			t.Errorf("%s has the policies %v, want %d", namespace, policies, want)
		}
	}
}

func TestAQueueCountsOnceItHandsOverPackets(t *testing.T) {
	const another = "  101   3056     0 2   128     0     0        7  1\n"
	for list, want := range map[string]bool{
		"":      false,
		another: false,
		another + "  100 4294967001     0 0 65531     0     0        0  1\n": false,
		another + "  100      -4423     0 2   128     0     0        0  1\n": true,
	} {
		if got := hasQueue(list); got != want {
			t.Errorf("got %t for\n%s", got, list)
		}
	}
}
