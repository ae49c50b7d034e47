package loadbalancer

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ingot/ingot/internal/base/ipv4"
	"github.com/ingot/ingot/internal/node/member"
)

var (
	nodes = []member.Node{
		{Name: "cp", Address: netip.MustParseAddr("192.0.2.11"), IsControlPlane: true, IsReady: true},
		{Name: "w1", Address: netip.MustParseAddr("192.0.2.12"), IsReady: true},
		{Name: "w2", Address: netip.MustParseAddr("192.0.2.13"), IsReady: true},
	}
	// The Service named local has a pod on w2, and one on w1 that is not ready.
	endpoints = []*discoveryv1.EndpointSlice{{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Labels: map[string]string{discoveryv1.LabelServiceName: "local"}},
		Endpoints:  []discoveryv1.Endpoint{{NodeName: new("w1"), Conditions: discoveryv1.EndpointConditions{Ready: new(false)}}, {NodeName: new("w2")}},
	}}
	twoAddresses = []ipv4.Range{{First: netip.MustParseAddr("192.0.2.200"), Last: netip.MustParseAddr("192.0.2.201")}}
)

// service returns one that Ingot has given an address, unless that is empty. The first by name counts as the oldest.
func service(name string, port int32, has string, changes ...func(*corev1.Service)) *corev1.Service {
	s := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}}
	s.Spec = corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, Ports: []corev1.ServicePort{{Port: port, Protocol: corev1.ProtocolTCP}}}
	address, _ := netip.ParseAddr(has)
	s = withAddress(s, address)
	for _, change := range changes {
		change(s)
	}
	return s
}

func asking(address string) func(*corev1.Service) {
	return func(s *corev1.Service) { s.Spec.LoadBalancerIP = address }
}

func local(s *corev1.Service) {
	s.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal
}

func TestWhoGetsWhichAddress(t *testing.T) {
	byAnother := func(s *corev1.Service) { s.Status.Conditions = nil }
	ofAClass := func(s *corev1.Service) { s.Spec.LoadBalancerClass = new("other") }
	forKubeVIP := func(s *corev1.Service) { s.Annotations[kubeVIPHolds] = "192.0.2.50" }
	overIPv6 := func(s *corev1.Service) { s.Spec.IPFamilies = []corev1.IPFamily{corev1.IPv6Protocol} }
	overUDP := func(s *corev1.Service) { s.Spec.Ports[0].Protocol = corev1.ProtocolUDP }
	for name, test := range map[string]struct {
		ranges   []ipv4.Range
		services []*corev1.Service
		want     string
	}{
		"they share the node's":      {nil, []*corev1.Service{service("a", 80, ""), service("b", 80, "", overUDP), service("c", 80, "")}, "a=11 b=11 c=none"},
		"the node keeps its ports":   {nil, []*corev1.Service{service("a", 22, ""), service("b", 6443, ""), service("c", 30080, "")}, "a=none b=none c=none"},
		"a holder keeps its port":    {nil, []*corev1.Service{service("a", 80, ""), service("b", 80, "192.0.2.11")}, "a=none b=11"},
		"of two holders, the older":  {nil, []*corev1.Service{service("a", 80, "192.0.2.11"), service("b", 80, "192.0.2.11")}, "a=11 b=none"},
		"it follows its pods":        {nil, []*corev1.Service{service("local", 80, "192.0.2.11", local), service("podless", 80, "192.0.2.12", local)}, "local=13 podless=12"},
		"kube-vip is asked":          {nil, []*corev1.Service{service("a", 80, "192.0.2.11", forKubeVIP)}, "a=invalid IP"},
		"IPv6 alone gets none":       {nil, []*corev1.Service{service("a", 80, "192.0.2.11", overIPv6)}, "a=none"},
		"the node has gone":          {nil, []*corev1.Service{service("a", 80, "192.0.2.99")}, "a=11"},
		"each has its own":           {twoAddresses, []*corev1.Service{service("a", 22, ""), service("b", 81, "192.0.2.200"), service("c", 82, "")}, "a=201 b=200 c=none"},
		"a range is added":           {twoAddresses, []*corev1.Service{service("a", 80, "192.0.2.11")}, "a=200"},
		"they ask":                   {twoAddresses, []*corev1.Service{service("a", 80, "", asking("192.0.2.201")), service("b", 81, "", asking("192.0.2.201")), service("c", 80, "", asking("192.0.2.1"))}, "a=201 b=201 c=none"},
		"another balancer's are not": {twoAddresses, []*corev1.Service{service("a", 80, "192.0.2.200", byAnother), service("b", 80, "", ofAClass), service("c", 80, "")}, "c=201"},
	} {
		var got []string
		for _, d := range (View{test.services, endpoints, nodes, test.ranges}).decide() {
			outcome := strings.TrimPrefix(d.address.String(), "192.0.2.")
			if d.obstacle != nil && !d.address.IsValid() {
				outcome = "none"
			}
			got = append(got, d.service.Name+"="+outcome)
		}
		if slices.Sort(got); strings.Join(got, " ") != test.want {
			t.Errorf("%s: got %v, want %s", name, got, test.want)
		}
	}
}

func TestOneNodeAnswersForAnAddress(t *testing.T) {
	services := []*corev1.Service{service("any", 80, "192.0.2.200"), service("local", 80, "192.0.2.201", local), service("own", 80, "192.0.2.11")}
	for dead, want := range map[string]string{
		"":      "[] [192.0.2.200] [192.0.2.201] ",
		"w1":    "[] [] [192.0.2.200 192.0.2.201] ",
		"w1 w2": "[192.0.2.200] [] [] ",
	} {
		now := slices.Clone(nodes)
		for i := range now {
			now[i].IsReady = !strings.Contains(dead, now[i].Name)
		}
		var got string
		for _, n := range now {
			got += fmt.Sprint(View{services, endpoints, now, twoAddresses}.Share(n.Name), " ")
		}
		if got != want {
			t.Errorf("without %q, got %s, want %s", dead, got, want)
		}
	}
}
