package loadbalancer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/utils/ptr"

	"github.com/ingot/ingot/internal/node/member"
	"github.com/ingot/ingot/internal/store/floating"
)

// Share returns the addresses from the ranges for which the node named self is to answer. Each goes to the oldest node that is
// Ready and can serve it. A worker comes first, since nothing could move an address away from the only control plane node.
func (v View) Share(self string) (share []netip.Addr) {
	var workers, controlPlane []member.Node
	for _, n := range v.Nodes {
		switch {
		case n.IsReady && n.IsControlPlane:
			controlPlane = append(controlPlane, n)
		case n.IsReady:
			workers = append(workers, n)
		}
	}
	candidates := map[netip.Addr][]member.Node{}
	for _, service := range v.Services {
		address := addressOf(service)
		if !isOurs(service) || !inRanges(v.Ranges, address) {
			continue
		}
		if _, isShared := candidates[address]; !isShared {
			candidates[address] = slices.Concat(workers, controlPlane)
		}
		candidates[address] = v.ableToServe(service, candidates[address])
	}
	for _, address := range slices.SortedFunc(maps.Keys(candidates), netip.Addr.Compare) {
		if able := candidates[address]; len(able) > 0 && able[0].Name == self {
			share = append(share, address)
		}
	}
	return share
}

// ableToServe leaves out the nodes on which kube-proxy would drop a Service's traffic.
func (v View) ableToServe(service *corev1.Service, nodes []member.Node) []member.Node {
	if service.Spec.ExternalTrafficPolicy != corev1.ServiceExternalTrafficPolicyLocal {
		return nodes
	}
	return slices.DeleteFunc(slices.Clone(nodes), func(n member.Node) bool { return !hasPod(n, service, v.Endpoints) })
}

func hasPod(n member.Node, service *corev1.Service, endpoints []*discoveryv1.EndpointSlice) bool {
	isHere := func(e discoveryv1.Endpoint) bool {
		return ptr.Deref(e.NodeName, "") == n.Name && ptr.Deref(e.Conditions.Ready, true)
	}
	return slices.ContainsFunc(endpoints, func(slice *discoveryv1.EndpointSlice) bool {
		return slice.Namespace == service.Namespace && slice.Labels[discoveryv1.LabelServiceName] == service.Name && slices.ContainsFunc(slice.Endpoints, isHere)
	})
}

// Holder keeps addresses on this node's NIC. It takes none for which another device answers.
type Holder struct {
	lasting context.Context
	holds   map[netip.Addr]hold
}

type hold struct {
	stop  context.CancelFunc
	ended chan error
}

// NewHolder returns one that lets go of all when ctx ends.
func NewHolder(ctx context.Context) *Holder { return &Holder{ctx, map[netip.Addr]hold{}} }

// Hold lets go of all but these. It tells of those that could not be held since the last call, and tries them again.
func (h *Holder) Hold(addresses []netip.Addr) error {
	var faults []error
	for address, held := range h.holds {
		if slices.Contains(addresses, address) && len(held.ended) == 0 {
			continue
		}
		held.stop()
		delete(h.holds, address)
		if err := <-held.ended; !errors.Is(err, context.Canceled) {
			faults = append(faults, fmt.Errorf("%s: %w", address, err))
		}
	}
	for _, address := range addresses {
		if _, isHeld := h.holds[address]; !isHeld {
			ctx, stop := context.WithCancel(h.lasting)
			held := hold{stop, make(chan error, 1)}
			h.holds[address] = held
			go func() { held.ended <- holdUntilStopped(ctx, address) }()
		}
	}
	return errors.Join(faults...)
}

func holdUntilStopped(ctx context.Context, ip netip.Addr) error {
	address, err := floating.Find(ip, "")
	if err != nil {
		return err
	}
	return address.Hold(ctx, func(ctx context.Context) error {
		<-ctx.Done()
		return ctx.Err()
	})
}
