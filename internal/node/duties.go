package node

import (
	"context"
	"errors"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"

	"github.com/ingot/ingot/internal/node/loadbalancer"
	"github.com/ingot/ingot/internal/node/localstorage"
	"github.com/ingot/ingot/internal/node/member"
	"github.com/ingot/ingot/internal/node/podnetwork"
)

// duties takes a context that lasts as long as the service.
func (s *service) duties(ctx context.Context) (duties []duty) {
	if s.Pods.IsValid() {
		duties = append(duties, s.routes(), s.policies(ctx))
	}
	if s.LocalStorage {
		duties = append(duties, s.volumes())
	}
	if s.LoadBalancers {
		duties = append(duties, s.assignments())
	}
	if len(s.Addresses) > 0 {
		duties = append(duties, s.announcements(ctx))
	}
	return duties
}

// everything returns what a watch has seen. Its lister cannot fail.
func everything[T any](lister interface {
	List(labels.Selector) ([]T, error)
}) []T {
	objects, _ := lister.List(labels.Everything())
	return objects
}

func (s *service) nodeWatch() cache.SharedIndexInformer {
	return s.watches.Core().V1().Nodes().Informer()
}

func (s *service) nodes() []member.Node {
	return member.All(everything(s.watches.Core().V1().Nodes().Lister()))
}

func (s *service) isControlPlane() bool {
	return slices.ContainsFunc(s.nodes(), func(n member.Node) bool { return n.Name == s.Name && n.IsControlPlane })
}

func (s *service) routes() duty {
	return duty{"routing", watching(s.nodeWatch()), func(context.Context) error {
		return podnetwork.Route(s.Root, s.Name, s.nodes(), s.Pods, s.IPv6Pods)
	}}
}

// policies costs a cluster that has none nothing: no pod is watched, and no packet leaves the kernel.
func (s *service) policies(lasting context.Context) duty {
	policies := s.watches.Networking().V1().NetworkPolicies()
	startJudge := sync.OnceValue(func() error {
		judge, err := podnetwork.NewJudge(s.cluster, s.watches, s.Root)
		if err = errors.Join(err, s.firewall.StopQueueing()); err != nil {
			s.running.Go(func() error { return err })
			return err
		}
		s.running.Go(func() error { return judge.Run(lasting) })
		s.watches.Start(lasting.Done())
		return podnetwork.AwaitQueue(lasting)
	})
	return duty{"enforcing NetworkPolicy", watching(policies.Informer()), func(context.Context) error {
		gate := podnetwork.Open
		if len(everything(policies.Lister())) > 0 {
			gate = podnetwork.Judged
			if err := startJudge(); err != nil {
				return errors.Join(err, s.firewall.Set(podnetwork.Closed))
			}
		}
		if err := s.firewall.Set(gate); err != nil {
			return errors.Join(err, s.firewall.Set(podnetwork.Closed))
		}
		notify("STATUS=" + Serving)
		return nil
	}}
}

func (s *service) volumes() duty {
	claims := s.watches.Core().V1().PersistentVolumeClaims()
	return duty{"making volumes", watching(claims.Informer(), s.nodeWatch()), func(ctx context.Context) error {
		all := everything(claims.Lister())
		err := localstorage.Order(ctx, s.cluster.CoreV1(), s.Root, s.Name, all)
		if s.isControlPlane() {
			err = errors.Join(err, localstorage.MakeVolumes(ctx, s.cluster.CoreV1(), all))
		}
		return err
	}}
}

// balancing returns the changes in what a balancer goes by, and a way to see it.
func (s *service) balancing() (<-chan struct{}, func() loadbalancer.View) {
	services, endpoints := s.watches.Core().V1().Services(), s.watches.Discovery().V1().EndpointSlices()
	return watching(services.Informer(), endpoints.Informer(), s.nodeWatch()), func() loadbalancer.View {
		return loadbalancer.View{Services: everything(services.Lister()), Endpoints: everything(endpoints.Lister()), Nodes: s.nodes(), Ranges: s.Addresses}
	}
}

func (s *service) assignments() duty {
	changes, view := s.balancing()
	return duty{"giving Services their addresses", changes, func(ctx context.Context) error {
		if !s.isControlPlane() {
			return nil
		}
		return loadbalancer.Assign(ctx, s.cluster.CoreV1(), view())
	}}
}

func (s *service) announcements(lasting context.Context) duty {
	changes, view := s.balancing()
	holder := loadbalancer.NewHolder(lasting)
	return duty{"holding Services' addresses", changes, func(context.Context) error { return holder.Hold(view().Share(s.Name)) }}
}
