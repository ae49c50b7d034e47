package app

import (
	"context"
	"errors"
	"net"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/app/stack"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/cluster/provider"
)

// probesAtOnce keeps a rack's sockets within the usual limit of open files.
const probesAtOnce = 128

// liveNodes asks the cluster itself, since the store may be an old copy.
func (s *sight) liveNodes(ctx context.Context) ([]corev1.Node, error) {
	if s.workload == nil {
		return nil, errors.New("the state has no kubeconfig for it")
	}
	nodes, err := s.workload.core.Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	return nodes.Items, nil
}

// checkLiveNodes refuses to erase a machine that the state takes for free, and the cluster has as a node.
func (p *Plan) checkLiveNodes(nodes []corev1.Node) (findings finding.List) {
	unknown := slices.DeleteFunc(slices.Clone(nodes), func(live corev1.Node) bool { return p.seen.nodeNamed(live.Name) != nil })
	for _, name := range p.erased {
		machine := p.seen.hardwareNamed(name)
		if row := p.row(name); row != nil {
			machine = stack.RowObject(*row)
		}
		if machine == nil {
			continue
		}
		if live := provider.NodeOf(machine, unknown); live != nil {
			findings.Add(finding.Place{}.Error(provider.DescribeNode(machine, live), ""))
		}
	}
	for _, live := range unknown {
		if strings.HasPrefix(live.Spec.ProviderID, "tinkerbell://") && !findings.HasErrors() {
			findings.Add(finding.Place{}.Warning("the cluster has the node "+live.Name+", which this state does not know",
				"if the state is an old copy, use the newer one"))
		}
	}
	return findings
}

// refuseRunning names all of the machines whose BMC would cut the power under an OS.
func (o *operation) refuseRunning(ctx context.Context, machines []*tinkv1.Hardware) error {
	up := make([]bool, len(machines))
	var probes errgroup.Group
	probes.SetLimit(probesAtOnce)
	for i, machine := range machines {
		if machine.Spec.BMCRef == nil {
			continue
		}
		probes.Go(func() (err error) {
			up[i], err = provider.IsUp(ctx, new(net.Dialer).DialContext, machine)
			return err
		})
	}
	if err := probes.Wait(); err != nil {
		return err
	}
	var refusals []error
	for i, machine := range machines {
		if up[i] {
			refusals = append(refusals, o.leaveAlone(ctx, machine, errors.New(provider.DescribeUp(machine))))
		}
	}
	return errors.Join(refusals...)
}
