// Package loadbalancer gives Services of type LoadBalancer an address, and has a node answer for it. kube-proxy does the forwarding.
package loadbalancer

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/ingot/ingot/internal/base/ipv4"
	"github.com/ingot/ingot/internal/node/member"
	"github.com/ingot/ingot/internal/node/warning"
)

// assignedCondition has, as its message, the address that Ingot has given a Service. Any other is another balancer's.
const assignedCondition = "AddressAssignedByIngot"

// kube-vip would announce any address that it finds in a status, and so take a node's own to another node.
const (
	kubeVIPIgnores = "kube-vip.io/ignore"
	kubeVIPHolds   = "kube-vip.io/loadbalancerIPs"
)

// nodesOwnPorts are the TCP ports of SSH, etcd, and Kubernetes' programs. A Service would take them away from the node.
var nodesOwnPorts = []int32{22, 2379, 2380, 2381, 6443, 10249, 10250, 10256, 10257, 10259}

// The default range of NodePorts.
const firstNodePort, lastNodePort = 30000, 32767

// View is what a node knows of the cluster.
type View struct {
	Services  []*corev1.Service
	Endpoints []*discoveryv1.EndpointSlice
	Nodes     []member.Node
	// Ranges have the addresses to give. With none, Services share a node's own.
	Ranges []ipv4.Range
}

// addressOf returns the zero Addr for a Service that has none.
func addressOf(service *corev1.Service) (address netip.Addr) {
	if entries := service.Status.LoadBalancer.Ingress; len(entries) > 0 {
		address, _ = netip.ParseAddr(entries[0].IP)
	}
	return address
}

func isOurs(service *corev1.Service) bool {
	if service.Spec.Type != corev1.ServiceTypeLoadBalancer || service.Spec.LoadBalancerClass != nil {
		return false
	}
	given := meta.FindStatusCondition(service.Status.Conditions, assignedCondition)
	return len(service.Status.LoadBalancer.Ingress) == 0 || given != nil && given.Message == addressOf(service).String()
}

// Assign is safe to run on several nodes at once. Should two give one port away twice, the older Service keeps it.
func Assign(ctx context.Context, cluster typedcorev1.CoreV1Interface, view View) error {
	var faults []error
	for _, d := range view.decide() {
		if d.address != addressOf(d.service) {
			_, err := cluster.Services(d.service.Namespace).UpdateStatus(ctx, withAddress(d.service, d.address), metav1.UpdateOptions{})
			faults = append(faults, err)
		}
		if d.obstacle != nil {
			faults = append(faults, warning.Give(ctx, cluster, "Service", d.service, "NoAddress", d.obstacle.Error()))
		}
	}
	return errors.Join(faults...)
}

func withAddress(service *corev1.Service, address netip.Addr) *corev1.Service {
	service = service.DeepCopy()
	status := &service.Status
	status.LoadBalancer.Ingress = nil
	meta.RemoveStatusCondition(&status.Conditions, assignedCondition)
	delete(service.Annotations, kubeVIPIgnores)
	if address.IsValid() {
		metav1.SetMetaDataAnnotation(&service.ObjectMeta, kubeVIPIgnores, "true")
		status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: address.String(), IPMode: new(corev1.LoadBalancerIPModeVIP)}}
		meta.SetStatusCondition(&status.Conditions, metav1.Condition{Type: assignedCondition, Status: metav1.ConditionTrue, Reason: "Assigned", Message: address.String()})
	}
	return service
}

// decision has an address, or else an obstacle, unless the Service is left to kube-vip.
type decision struct {
	service  *corev1.Service
	address  netip.Addr
	obstacle error
}

// pool is the addresses that can be given, with the Services that have each.
type pool struct {
	View
	users map[netip.Addr][]*corev1.Service
}

// decide first lets each Service keep what it has, so that a newcomer moves none.
func (v View) decide() (decisions []decision) {
	p := pool{v, map[netip.Addr][]*corev1.Service{}}
	var ours, waiting []*corev1.Service
	for _, service := range member.OldestFirst(v.Services) {
		if isOurs(service) {
			ours = append(ours, service)
		} else if address := addressOf(service); address.IsValid() {
			p.users[address] = append(p.users[address], service)
		}
	}
	for _, service := range ours {
		if address := addressOf(service); p.suits(service, address) && p.take(service, address) == nil {
			decisions = append(decisions, decision{service: service, address: address})
		} else {
			waiting = append(waiting, service)
		}
	}
	for _, service := range waiting {
		if isLeftToKubeVIP(service) {
			decisions = append(decisions, decision{service: service})
			continue
		}
		address, err := p.choose(service)
		if err == nil {
			err = p.take(service, address)
		}
		if err != nil {
			address = netip.Addr{}
		}
		decisions = append(decisions, decision{service, address, err})
	}
	return decisions
}

func isLeftToKubeVIP(service *corev1.Service) bool { return service.Annotations[kubeVIPHolds] != "" }

func hasOnlyIPv6(service *corev1.Service) bool {
	return slices.Equal(service.Spec.IPFamilies, []corev1.IPFamily{corev1.IPv6Protocol})
}

func inRanges(ranges []ipv4.Range, address netip.Addr) bool {
	return slices.ContainsFunc(ranges, func(r ipv4.Range) bool { return r.Contains(address) })
}

func isAmong(nodes []member.Node, address netip.Addr) bool {
	return address.IsValid() && slices.ContainsFunc(nodes, func(n member.Node) bool { return n.Address == address })
}

// hostsFor returns the nodes whose own address a Service may have. While none can serve it, any may.
func (p pool) hostsFor(service *corev1.Service) []member.Node {
	if able := p.ableToServe(service, p.Nodes); len(able) > 0 {
		return able
	}
	return p.Nodes
}

func (p pool) suits(service *corev1.Service, address netip.Addr) bool {
	switch asked := service.Spec.LoadBalancerIP; {
	case isLeftToKubeVIP(service), hasOnlyIPv6(service):
		return false
	case asked != "":
		return asked == address.String() && (inRanges(p.Ranges, address) || isAmong(p.Nodes, address))
	case len(p.Ranges) > 0:
		return inRanges(p.Ranges, address)
	}
	return isAmong(p.hostsFor(service), address)
}

func (p pool) choose(service *corev1.Service) (netip.Addr, error) {
	if hasOnlyIPv6(service) {
		return netip.Addr{}, errors.New("only IPv4 addresses are given, and the Service has only IPv6: set ipFamilyPolicy: PreferDualStack, or use a NodePort")
	}
	if asked := service.Spec.LoadBalancerIP; asked != "" {
		if address, _ := netip.ParseAddr(asked); p.suits(service, address) {
			return address, nil
		}
		return netip.Addr{}, fmt.Errorf("loadBalancerIP %s is neither a node's address nor in the cluster file's addOns.loadBalancer.addresses", asked)
	}
	for _, r := range p.Ranges {
		for address := range r.All() {
			if len(p.users[address]) == 0 {
				return address, nil
			}
		}
	}
	if hosts := p.hostsFor(service); len(p.Ranges) == 0 && len(hosts) > 0 && hosts[0].Address.IsValid() {
		return hosts[0].Address, nil
	}
	return netip.Addr{}, errors.New("no address is free: add some to the cluster file's addOns.loadBalancer.addresses, or share one by loadBalancerIP")
}

// take refuses a port that is in use at the address.
func (p pool) take(service *corev1.Service, address netip.Addr) error {
	const fix = "choose another port, or give Services addresses of their own with addOns.loadBalancer.addresses in the cluster file"
	for _, port := range service.Spec.Ports {
		isOwn := port.Protocol == corev1.ProtocolTCP && slices.Contains(nodesOwnPorts, port.Port)
		isNodePort := port.Port >= firstNodePort && port.Port <= lastNodePort && port.Port != port.NodePort
		if isAmong(p.Nodes, address) && (isOwn || isNodePort) {
			return fmt.Errorf("the node itself needs the port %d/%s of %s: %s", port.Port, port.Protocol, address, fix)
		}
		isSame := func(other corev1.ServicePort) bool { return other.Port == port.Port && other.Protocol == port.Protocol }
		for _, other := range p.users[address] {
			if slices.ContainsFunc(other.Spec.Ports, isSame) {
				return fmt.Errorf("the Service %s/%s has the port %d/%s of %s: %s", other.Namespace, other.Name, port.Port, port.Protocol, address, fix)
			}
		}
	}
	p.users[address] = append(p.users[address], service)
	return nil
}
