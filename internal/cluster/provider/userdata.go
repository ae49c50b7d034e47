package provider

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	anywherev1 "github.com/ingot/ingot/api/anywhere/v1alpha1"
	infrav1 "github.com/ingot/ingot/api/infrastructure/v1beta1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/base/conflict"
	"github.com/ingot/ingot/internal/cluster/bottlerocket"
	"github.com/ingot/ingot/internal/installer/installtemplate"
	"github.com/ingot/ingot/internal/netboot/reservation"
)

// In bootstrap data these become the facts of the machine, which is chosen later.
// cloud-init would fill in the last two, but not from every datasource, and
// Bottlerocket has no cloud-init.
const (
	ProviderIDPlaceholder = "PROVIDER_ID"
	NamePlaceholder       = "{{ ds.meta_data.local_hostname }}"
	AddressPlaceholder    = "{{ ds.meta_data.local_ipv4 }}"
)

// IPv6Placeholder becomes the machine's IPv6 address. No datasource has it, so only the provider fills it in.
const IPv6Placeholder = "{{ ds.meta_data.local_ipv6 }}"

// reasonAwaitingTurn is that of a machine whose install has begun, and which may not join yet.
const reasonAwaitingTurn = "AwaitingTurnToJoin"

// mayWriteAhead tells whether a machine that has no bootstrap data may have its image written meanwhile. Ingot's own template
// can wait in HookOS for as long as that takes. No disk is erased for a cluster whose first node cannot even be ordered.
func (p *provider) mayWriteAhead(ctx context.Context, given consent, machine *infrav1.TinkerbellMachine) bool {
	adopts := slices.ContainsFunc(given.permits, func(permit anywherev1.Permit) bool { return permit.Adopt })
	if !IsManaged(given.cluster) || adopts || !installtemplate.IsDefault(machine.Spec.TemplateOverride) {
		return false
	}
	var ordered tinkv1.WorkflowList
	// The cache fails only while the manager stops.
	_ = p.client.List(ctx, &ordered, client.InNamespace(machine.Namespace),
		client.MatchingLabels{clusterv1.ClusterNameLabel: given.cluster.Name}, client.UnsafeDisableDeepCopy)
	return machine.Spec.HardwareName != "" || len(ordered.Items) > 0
}

// giveUserData lets an install go on to its seed, which the engine holds back until the Hardware has its user data.
func (p *provider) giveUserData(ctx context.Context, o order, workflow *tinkv1.Workflow) (progress, error) {
	userData, obstacle, err := p.userData(ctx, o)
	if obstacle != nil || err != nil {
		return ptr.Deref(obstacle, progress{}), err
	}
	if userData == nil {
		return progress{reasonAwaitingTurn, installing(workflow).message + "; it gets its keys once the control plane can take it in"}, nil
	}
	return installing(workflow), conflict.Change(ctx, p.client, o.hardware, func() { o.hardware.Spec.UserData = userData })
}

// userData returns nil for a machine that may not join yet, and an obstacle if its data is of no use.
func (p *provider) userData(ctx context.Context, o order) (userData *string, obstacle *progress, err error) {
	name := o.owner.Spec.Bootstrap.DataSecretName
	if name == nil {
		return nil, nil, nil
	}
	if waits, err := p.waitsForEtcd(ctx, o); waits || err != nil {
		return nil, nil, err
	}
	secret := &corev1.Secret{}
	if err := p.live.Get(ctx, client.ObjectKey{Namespace: o.owner.Namespace, Name: *name}, secret); err != nil {
		return nil, nil, fmt.Errorf("reading the bootstrap data of %s: %w", o.owner.Name, err)
	}
	filled := o.placeholders().Replace(string(secret.Data["value"]))
	if strings.Contains(filled, IPv6Placeholder) {
		const lack = "the cluster has IPv6 ranges, and Hardware %s has no IPv6 address: fill in its row's ipv6_address"
		return nil, &progress{ReasonBadBootstrapData, fmt.Sprintf(lack, o.hardware.Name)}, nil
	}
	translated, err := bottlerocket.Translate([]byte(filled))
	if err != nil {
		return nil, &progress{ReasonBadBootstrapData, err.Error()}, nil //nolint:nilerr // The data never changes, so there is no use in retrying.
	}
	return new(string(translated)), nil, nil
}

// waitsForEtcd has control plane nodes that were written at once join in turn, since etcd takes one new member at a time.
func (p *provider) waitsForEtcd(ctx context.Context, o order) (bool, error) {
	isControlPlane := metav1.HasLabel(o.owner.ObjectMeta, clusterv1.MachineControlPlaneLabel)
	if !isControlPlane || !IsManaged(o.cluster) || !lives(o.cluster) || !installtemplate.IsDefault(o.machine.Spec.TemplateOverride) {
		return false, nil
	}
	var peers clusterv1.MachineList
	err := p.live.List(ctx, &peers, client.InNamespace(o.owner.Namespace),
		client.MatchingLabels{clusterv1.ClusterNameLabel: o.cluster.Name}, client.HasLabels{clusterv1.MachineControlPlaneLabel})
	return slices.ContainsFunc(peers.Items, func(peer clusterv1.Machine) bool {
		isEarlier := cmp.Or(peer.CreationTimestamp.Compare(o.owner.CreationTimestamp.Time), cmp.Compare(peer.Name, o.owner.Name)) < 0
		isMember := meta.IsStatusConditionTrue(peer.Status.Conditions, controlplanev1.KubeadmControlPlaneMachineEtcdMemberHealthyCondition)
		return isEarlier && !isMember && peer.DeletionTimestamp.IsZero()
	}), err
}

// placeholders leaves alone those whose values could be more than text in YAML.
func (o order) placeholders() *strings.Replacer {
	nic, pairs := bootNIC(o.hardware), []string{ProviderIDPlaceholder, o.machine.Spec.ProviderID}
	if name := cmp.Or(nic.Hostname, o.hardware.Name); validation.IsDNS1123Subdomain(name) == nil {
		pairs = append(pairs, NamePlaceholder, name)
	}
	if address, err := netip.ParseAddr(nic.IP.Address); err == nil && address.Is4() {
		pairs = append(pairs, AddressPlaceholder, address.String())
	}
	if port, _ := reservation.Read(nic); port.IPv6Address.IsValid() {
		pairs = append(pairs, IPv6Placeholder, port.IPv6Address.Addr().String())
	}
	return strings.NewReplacer(pairs...)
}
