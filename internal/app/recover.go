package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/ingot/ingot/internal/app/stack"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/cluster"
	"github.com/ingot/ingot/internal/cluster/backup"
	"github.com/ingot/ingot/internal/cluster/nodesettings"
	"github.com/ingot/ingot/internal/cluster/nodeshell"
	"github.com/ingot/ingot/internal/cluster/provider"
	"github.com/ingot/ingot/internal/input/clusterfile"
)

// PlanRecovery reads what a running cluster knows of itself, through its administrator's kubeconfig.
func PlanRecovery(ctx context.Context, request Request, name, kubeconfig string) (*Takeover, finding.List, error) {
	running, err := connectByFile(kubeconfig)
	if err != nil {
		return nil, nil, fmt.Errorf("--from %s: %w", kubeconfig, err)
	}
	nodes, err := running.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, nil, fmt.Errorf("the cluster of %s does not answer: %w", kubeconfig, err)
	}
	t := &Takeover{adopted: map[string]string{}}
	if t.record, err = backup.KeptRecord(ctx, running.CoreV1()); err != nil {
		return nil, nil, err
	}
	if t.record.Name = cmp.Or(t.record.Name, name); t.record.Name != name {
		return nil, nil, fmt.Errorf("%s leads to the cluster %s, and not to %s", kubeconfig, t.record.Name, name)
	}
	if err := t.locate(ctx, request); err != nil {
		return nil, nil, err
	}
	if !t.seen.IsGone() && !t.isUnderWay() {
		return nil, nil, fmt.Errorf("%s has the cluster %s already: if that state is damaged or old, move it away first", t.Describe(), name)
	}

	// keeper is a node that can be asked for the keys.
	var keeper string
	var members int
	for _, node := range nodes.Items {
		machine, isIngots := strings.CutPrefix(node.Spec.ProviderID, "tinkerbell://"+stack.Namespace+"/")
		if metav1.HasLabel(node.ObjectMeta, cluster.ControlPlaneLabel) {
			t.adopted[machine], members = clusterfile.ControlPlaneName, members+1
			if cluster.ReadinessOf(&node).Status == corev1.ConditionTrue {
				keeper = node.Name
			}
		} else if isIngots {
			t.adopted[machine] = t.record.GroupOf(machine)
		}
	}
	if keeper == "" {
		return nil, nil, errors.New("no control plane node is Ready, and the keys must be read from one")
	}
	if members > 1 {
		if t.holder, err = running.Ask(ctx, keeper, nodesettings.HolderScript); err != nil {
			return nil, nil, err
		}
	}
	if t.keys, err = backup.KeysOfNode(ctx, running, keeper); err != nil {
		return nil, nil, err
	}
	findings := t.plan(ctx)
	if !findings.HasErrors() {
		findings = slices.Concat(findings, t.checkAddresses(nodes.Items), t.checkVersions(nodes.Items))
	}
	return t, findings, nil
}

func connectByFile(path string) (*nodeshell.Cluster, error) {
	config, err := (&clientcmd.ClientConfigLoadingRules{ExplicitPath: path}).Load()
	if err != nil {
		return nil, err
	}
	text, err := clientcmd.Write(*config)
	if err != nil {
		return nil, err
	}
	running, err := nodeshell.Connect(text)
	if err != nil {
		return nil, err
	}
	if server, err := url.Parse(running.Config.Host); err == nil {
		// A name is left to the user's own NO_PROXY.
		address, _ := netip.ParseAddr(server.Hostname())
		bypassProxy(address)
	}
	return running, nil
}

// checkAddresses catches the files of another site, whose machines would later be taken for these nodes.
func (t *Takeover) checkAddresses(nodes []corev1.Node) (findings finding.List) {
	for _, row := range t.Machines {
		node := provider.NodeOf(row.Hardware(), nodes)
		isOwn := func(address corev1.NodeAddress) bool { return address.Address == row.Address.Addr().String() }
		if t.adopted[row.Hostname] != "" && (node == nil || !slices.ContainsFunc(node.Status.Addresses, isOwn)) {
			at := finding.Place{File: t.HardwareFile, Line: row.Line, Field: "ip_address", Value: row.Address.Addr().String()}
			findings.Add(at.Error("is not the address of the running node "+row.Hostname, "give the rows that the cluster has now"))
		}
	}
	return findings
}

// checkVersions keeps a node from passing for one of the file's version, as it would in the middle of an upgrade.
func (t *Takeover) checkVersions(nodes []corev1.Node) (findings finding.List) {
	for _, node := range nodes {
		runs := node.Status.NodeInfo.KubeletVersion
		if t.adopted[node.Name] != "" && !strings.HasPrefix(runs, "v"+t.Cluster.KubernetesVersion+".") {
			findings.Add(t.Cluster.At.KubernetesVersion.Error("is not the "+runs+" that "+node.Name+" runs",
				"give a file with the nodes' version as -f; if they differ, first upgrade the others with kubeadm"))
		}
	}
	return findings
}
