package app

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/ingot/ingot/api/infrastructure/v1beta1"
	"github.com/ingot/ingot/internal/app/stack"
	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/cluster/osimage"
	"github.com/ingot/ingot/internal/cluster/provider"
	"github.com/ingot/ingot/internal/input/clusterfile"
	"github.com/ingot/ingot/internal/installer/installtemplate"
)

const (
	apiPort = 6443
	// poolLabel on a MachineDeployment is its group's name, as in EKS Anywhere.
	poolLabel = "pool"
	// nodeLabelsAnnotation on a group's object holds its nodes' labels. Ingot sets
	// them itself, because a kubelet may not give itself every label.
	nodeLabelsAnnotation = "ingot/node-labels"
)

// group is a node group of the cluster file, with its image.
type group struct {
	clusterfile.NodeGroup
	controlPlane bool
	// settings are as the file has them, before any key is generated.
	settings settings
	image    osimage.Image
	// content is the digest of an image that is a file.
	content string
	// renamed says that the image is called otherwise than when the group was ordered,
	// and moved that the stored template has yet to learn of it.
	renamed, moved bool
	// machineArch decides where Ingot has a choice of images.
	machineArch arch.Arch
	// imageArch is what the provider chooses machines by: that of image, or the
	// stored one for a group that keeps its image. It is empty if it is not known.
	imageArch arch.Arch
	// ready is set once the image is prepared.
	ready osimage.Ready
}

func groupsOf(file *clusterfile.Cluster) (groups []*group) {
	for i, g := range file.Groups() {
		groups = append(groups, &group{NodeGroup: g, controlPlane: i == 0, settings: settingsOf(file, g, i == 0)})
	}
	return groups
}

// objects returns the cluster as Cluster API takes it. The Cluster is last, so
// that its presence in the store stands for the whole.
func (p *Plan) objects() ([]client.Object, error) {
	file := p.Cluster
	endpoint := file.ControlPlane.Endpoint.String()
	infrastructure := &infrav1.TinkerbellCluster{ObjectMeta: p.meta(file.Name)}
	infrastructure.Spec.ControlPlaneEndpoint = infrav1.APIEndpoint{Host: endpoint, Port: apiPort}
	all := []client.Object{infrastructure}
	for _, g := range p.groups {
		objects, err := p.groupObjects(g)
		if err != nil {
			return nil, err
		}
		all = append(all, objects...)
	}
	cluster := &clusterv1.Cluster{ObjectMeta: p.meta(file.Name), Spec: clusterv1.ClusterSpec{
		ClusterNetwork: clusterv1.ClusterNetwork{
			Pods:     clusterv1.NetworkRanges{CIDRBlocks: []string{file.PodCIDR.String()}},
			Services: clusterv1.NetworkRanges{CIDRBlocks: []string{file.ServiceCIDR.String()}},
		},
		ControlPlaneEndpoint: clusterv1.APIEndpoint{Host: endpoint, Port: apiPort},
		InfrastructureRef:    reference(infrav1.GroupVersion.Group, "TinkerbellCluster", file.Name),
		ControlPlaneRef:      reference(controlplanev1.GroupVersion.Group, "KubeadmControlPlane", file.Name),
	}}
	if file.ControlPlane.Count == 1 {
		cluster.Annotations[provider.SingleNodeAnnotation] = "true"
	}
	return append(all, cluster), nil
}

func (p *Plan) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: stack.Namespace, Name: name,
		Labels: map[string]string{clusterv1.ClusterNameLabel: p.Cluster.Name}, Annotations: map[string]string{},
	}
}

func reference(apiGroup, kind, name string) clusterv1.ContractVersionedObjectReference {
	return clusterv1.ContractVersionedObjectReference{APIGroup: apiGroup, Kind: kind, Name: name}
}

// objectName returns the name of a group's KubeadmControlPlane or MachineDeployment.
// That becomes a label's value, so a long one is cut.
func (p *Plan) objectName(g *group) string {
	const longest = 63
	name := p.Cluster.Name + "-" + g.Name
	switch {
	case g.controlPlane:
		return p.Cluster.Name
	case len(name) > longest:
		return name[:longest-2*digestBytes-1] + "x" + digest(name)
	}
	return name
}

const digestBytes = 5

// digest is for values that JSON can hold.
func digest[T any](value T) string {
	sum := sha256.Sum256([]byte(jsonOf(value)))
	return fmt.Sprintf("%x", sum[:digestBytes])
}

func jsonOf[T any](value T) string {
	text, _ := json.Marshal(value) // No caller has a channel, a function or a cycle.
	return string(text)
}

// groupObjects returns the group's KubeadmControlPlane or MachineDeployment last.
func (p *Plan) groupObjects(g *group) ([]client.Object, error) {
	config, objects, err := p.kubeadmConfig(g)
	if err != nil {
		return nil, fmt.Errorf("the settings of %s: %w", g.Name, err)
	}
	machine := infrav1.TinkerbellMachineSpec{
		HardwareAffinity: g.Affinity, TemplateOverride: p.installTemplate(g), BootOptions: infrav1.BootOptions{BootMode: infrav1.BootModeNetboot},
	}
	// Cluster API replaces a group's machines when the names of its templates change.
	templateName := p.objectName(g) + "-" + digest([]string{jsonOf(machine), jsonOf(config), jsonOf(g.settings)})
	machineTemplate := &infrav1.TinkerbellMachineTemplate{ObjectMeta: p.meta(templateName)}
	machineTemplate.Spec.Template.Spec = machine
	machineRef := reference(infrav1.GroupVersion.Group, "TinkerbellMachineTemplate", templateName)
	meta := p.meta(p.objectName(g))
	meta.Annotations[settingsAnnotation] = jsonOf(g.settings)
	version := cmp.Or(g.ready.Manifest.Preloaded.Version, g.ready.Manifest.KubernetesVersion)
	var machineMeta clusterv1.ObjectMeta
	if g.imageArch != "" {
		machineMeta.Annotations = map[string]string{provider.ImageArchAnnotation: g.imageArch.String()}
	}

	if g.controlPlane {
		// The image brings both add-ons, and a node need not reach a registry for others.
		meta.Annotations[controlplanev1.SkipCoreDNSAnnotation], meta.Annotations[controlplanev1.SkipKubeProxyAnnotation] = "", ""
		controlPlane := &controlplanev1.KubeadmControlPlane{ObjectMeta: meta, Spec: controlplanev1.KubeadmControlPlaneSpec{Version: version, KubeadmConfigSpec: config}}
		controlPlane.Spec.MachineTemplate.ObjectMeta, controlPlane.Spec.MachineTemplate.Spec.InfrastructureRef = machineMeta, machineRef
		g.setShape(controlPlane)
		return append(objects, machineTemplate, controlPlane), nil
	}
	configTemplate := &bootstrapv1.KubeadmConfigTemplate{ObjectMeta: p.meta(templateName)}
	configTemplate.Spec.Template.Spec = config
	meta.Labels[poolLabel] = g.Name
	workers := &clusterv1.MachineDeployment{ObjectMeta: meta, Spec: clusterv1.MachineDeploymentSpec{ClusterName: p.Cluster.Name}}
	workers.Spec.Template.ObjectMeta = machineMeta
	workers.Spec.Template.Spec = clusterv1.MachineSpec{
		ClusterName: p.Cluster.Name, Version: version, InfrastructureRef: machineRef,
		Bootstrap: clusterv1.Bootstrap{ConfigRef: reference(bootstrapv1.GroupVersion.Group, "KubeadmConfigTemplate", templateName)},
	}
	g.setShape(workers)
	return append(objects, machineTemplate, configTemplate, workers), nil
}

// setShape puts into a group's object what can change with no node installed anew.
func (g *group) setShape(object client.Object) {
	object.GetAnnotations()[nodeLabelsAnnotation] = jsonOf(g.Labels)
	switch object := object.(type) {
	case *controlplanev1.KubeadmControlPlane:
		object.Spec.Replicas = new(int32(g.Count))
	case *clusterv1.MachineDeployment:
		object.Spec.Replicas = new(int32(g.Count))
		object.Spec.Rollout.Strategy.Type = clusterv1.RollingUpdateMachineDeploymentStrategyType
		object.Spec.Rollout.Strategy.RollingUpdate.MaxSurge = new(intstr.FromInt(g.Rollout.MaxSurge))
		object.Spec.Rollout.Strategy.RollingUpdate.MaxUnavailable = new(intstr.FromInt(g.Rollout.MaxUnavailable))
	}
}

func (p *Plan) installTemplate(g *group) string {
	options := installtemplate.Options{ImageURL: g.ready.Source, Layer: g.ready.Layer, Bottlerocket: g.ready.Bottlerocket}
	if g.controlPlane {
		options.ExtraAddress = p.secondAddress()
	}
	return cmp.Or(g.TemplateText(p.Cluster.RegistryMirror), installtemplate.Default(options))
}

// secondAddress returns the endpoint if the only control plane node is to hold it.
func (p *Plan) secondAddress() netip.Addr {
	if controlPlane := p.Cluster.ControlPlane; controlPlane.Count == 1 && !controlPlane.SkipLoadBalancer {
		return controlPlane.Endpoint
	}
	return netip.Addr{}
}

func (p *Plan) hasWorkers() bool {
	return slices.ContainsFunc(p.Cluster.Workers, func(g clusterfile.NodeGroup) bool { return g.Count > 0 })
}
