// Package render turns a cluster file into Cluster API's objects. Its functions read nothing and change nothing.
package render

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	anywherev1 "github.com/ingot/ingot/api/anywhere/v1alpha1"
	infrav1 "github.com/ingot/ingot/api/infrastructure/v1beta1"
	"github.com/ingot/ingot/internal/cluster/nodesettings"
	"github.com/ingot/ingot/internal/cluster/osimage"
	"github.com/ingot/ingot/internal/input/clusterfile"
	"github.com/ingot/ingot/internal/installer/installtemplate"
)

const (
	// APIPort is where a cluster's API server answers.
	APIPort = 6443
	// PoolLabel on a MachineDeployment is its group's name, as in EKS Anywhere.
	PoolLabel = "pool"
)

// Group is a node group of the cluster file, with its image.
type Group struct {
	clusterfile.NodeGroup
	IsControlPlane bool
	Image          osimage.Ready
	Origin         infrav1.Origin
	// Data is the path of the archive with which a control plane node is restored, if it is.
	Data string
	// Holder is that of a control plane.
	Holder nodesettings.Holder
	// EncryptsSecrets and IsHardened are false for the nodes that an earlier release has installed.
	EncryptsSecrets, IsHardened bool
}

// Objects are those of one group.
type Objects struct {
	Secrets []*corev1.Secret
	// Templates say how its nodes are installed. All have the name TemplateName.
	Templates    []client.Object
	TemplateName string
	// Machine and Config are what they say.
	Machine infrav1.TinkerbellMachineSpec
	Config  bootstrapv1.KubeadmConfigSpec
	// Owner is the KubeadmControlPlane or the MachineDeployment.
	Owner client.Object
}

// Cluster returns the objects that belong to no group. namespace is that of the user's Cluster.
func Cluster(file *clusterfile.Cluster, namespace string) (*infrav1.TinkerbellCluster, *clusterv1.Cluster) {
	endpoint := file.ControlPlane.Endpoint.String()
	infrastructure := &infrav1.TinkerbellCluster{ObjectMeta: metaOf(file, file.Name)}
	infrastructure.Spec.ControlPlaneEndpoint = infrav1.APIEndpoint{Host: endpoint, Port: APIPort}
	cluster := &clusterv1.Cluster{ObjectMeta: metaOf(file, file.Name), Spec: clusterv1.ClusterSpec{
		ClusterNetwork: clusterv1.ClusterNetwork{
			Pods:     clusterv1.NetworkRanges{CIDRBlocks: file.PodRanges()},
			Services: clusterv1.NetworkRanges{CIDRBlocks: file.ServiceRanges()},
		},
		ControlPlaneEndpoint: clusterv1.APIEndpoint{Host: endpoint, Port: APIPort},
		InfrastructureRef:    Reference(infrav1.GroupVersion.Group, "TinkerbellCluster", file.Name),
		ControlPlaneRef:      Reference(controlplanev1.GroupVersion.Group, "KubeadmControlPlane", file.Name),
	}}
	cluster.Labels[anywherev1.ManagedByLabel] = anywherev1.ManagedBy
	cluster.Labels[anywherev1.NamespaceLabel] = namespace
	return infrastructure, cluster
}

func metaOf(file *clusterfile.Cluster, name string) metav1.ObjectMeta {
	labels := map[string]string{clusterv1.ClusterNameLabel: file.Name}
	return metav1.ObjectMeta{Namespace: anywherev1.SystemNamespace, Name: name, Labels: labels}
}

// Reference is how one of Cluster API's objects names another.
func Reference(apiGroup, kind, name string) clusterv1.ContractVersionedObjectReference {
	return clusterv1.ContractVersionedObjectReference{APIGroup: apiGroup, Kind: kind, Name: name}
}

// OwnerName returns the name of a group's KubeadmControlPlane or MachineDeployment.
// That becomes a label's value, so a long one is cut.
func (g Group) OwnerName(cluster string) string {
	const longest = 63
	name := cluster + "-" + g.Name
	switch {
	case g.IsControlPlane:
		return cluster
	case len(name) > longest:
		return name[:longest-2*digestBytes-1] + "x" + Digest(name)
	}
	return name
}

// Objects renders the group.
func (g Group) Objects(file *clusterfile.Cluster) (Objects, error) {
	config, secrets, err := g.kubeadmConfig(file)
	if err != nil {
		return Objects{}, fmt.Errorf("the settings of %s: %w", g.Name, err)
	}
	machine := infrav1.TinkerbellMachineTemplateSpec{Origin: g.Origin}
	machine.Template.Spec = infrav1.TinkerbellMachineSpec{
		HardwareAffinity: g.Affinity,
		TemplateOverride: g.installTemplate(file),
		BootOptions:      infrav1.BootBy(file.ISOBoot),
	}
	// Cluster API replaces a group's machines when the names of its templates change.
	name := g.OwnerName(file.Name) + "-" + Digest([]string{jsonOf(machine), jsonOf(config)})
	objects := Objects{Secrets: secrets, TemplateName: name, Machine: machine.Template.Spec, Config: config}
	objects.Templates = []client.Object{&infrav1.TinkerbellMachineTemplate{ObjectMeta: metaOf(file, name), Spec: machine}}
	machineRef := Reference(infrav1.GroupVersion.Group, "TinkerbellMachineTemplate", name)
	version := cmp.Or(g.Image.Manifest.Preloaded.Version, g.Image.Manifest.KubernetesVersion)

	if g.IsControlPlane {
		controlPlane := &controlplanev1.KubeadmControlPlane{ObjectMeta: metaOf(file, file.Name)}
		// The image brings both add-ons, and a node need not reach a registry for others.
		controlPlane.Annotations = map[string]string{controlplanev1.SkipCoreDNSAnnotation: "", controlplanev1.SkipKubeProxyAnnotation: ""}
		controlPlane.Spec = controlplanev1.KubeadmControlPlaneSpec{Replicas: new(int32(g.Count)), Version: version, KubeadmConfigSpec: config}
		controlPlane.Spec.MachineTemplate.Spec.InfrastructureRef = machineRef
		objects.Owner = controlPlane
		return objects, nil
	}

	configTemplate := &bootstrapv1.KubeadmConfigTemplate{ObjectMeta: metaOf(file, name)}
	configTemplate.Spec.Template.Spec = config
	workers := &clusterv1.MachineDeployment{ObjectMeta: metaOf(file, g.OwnerName(file.Name))}
	workers.Labels[PoolLabel] = g.Name
	workers.Spec.ClusterName = file.Name
	workers.Spec.Template.Spec = clusterv1.MachineSpec{
		ClusterName: file.Name, Version: version, InfrastructureRef: machineRef,
		Bootstrap: clusterv1.Bootstrap{ConfigRef: Reference(bootstrapv1.GroupVersion.Group, "KubeadmConfigTemplate", name)},
	}
	g.Shape(workers)
	objects.Templates, objects.Owner = append(objects.Templates, configTemplate), workers
	return objects, nil
}

// Shape puts into a MachineDeployment what can change with no node installed anew.
func (g Group) Shape(workers *clusterv1.MachineDeployment) {
	workers.Spec.Replicas = new(int32(g.Count))
	workers.Spec.Rollout.Strategy.Type = clusterv1.RollingUpdateMachineDeploymentStrategyType
	workers.Spec.Rollout.Strategy.RollingUpdate.MaxSurge = new(intstr.FromInt(g.Rollout.MaxSurge))
	workers.Spec.Rollout.Strategy.RollingUpdate.MaxUnavailable = new(intstr.FromInt(g.Rollout.MaxUnavailable))
}

func (g Group) installTemplate(file *clusterfile.Cluster) string {
	options := installtemplate.Options{
		ImageURL: g.Image.Source, Layer: g.Image.Layer, ReplacesKubernetes: g.Image.ReplacesKubernetes, Bottlerocket: g.Image.Bottlerocket, Data: g.Data,
	}
	if g.IsControlPlane && g.Holder == "" && !file.ControlPlane.SkipLoadBalancer {
		options.ExtraAddress = file.ControlPlane.Endpoint
	}
	return cmp.Or(g.TemplateText(file.RegistryMirror), installtemplate.Default(options))
}

// HasWorkers tells whether pods have anywhere to run but the control plane.
func HasWorkers(file *clusterfile.Cluster) bool {
	return slices.ContainsFunc(file.Workers, func(g clusterfile.NodeGroup) bool { return g.Count > 0 })
}
