package cluster

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/ingot/ingot/api/infrastructure/v1beta1"
	"github.com/ingot/ingot/internal/installtemplate"
	"github.com/ingot/ingot/internal/provider"
	"github.com/ingot/ingot/internal/stack"
)

const apiPort = 6443

// objects is a cluster as Cluster API takes it.
type objects struct {
	Cluster         *clusterv1.Cluster
	Infrastructure  *infrav1.TinkerbellCluster
	MachineTemplate *infrav1.TinkerbellMachineTemplate
	ControlPlane    *controlplanev1.KubeadmControlPlane
}

// parts returns all but the Cluster.
func (o objects) parts() []client.Object {
	return []client.Object{o.Infrastructure, o.MachineTemplate, o.ControlPlane}
}

func (p *Plan) objects(reimage bool) objects {
	file := p.Cluster
	endpoint := file.ControlPlane.Endpoint
	meta := func(name string, annotations map[string]string) metav1.ObjectMeta {
		return metav1.ObjectMeta{
			Namespace: stack.Namespace, Name: name, Annotations: annotations,
			Labels: map[string]string{clusterv1.ClusterNameLabel: file.Name},
		}
	}
	infrastructure := func(kind, name string) clusterv1.ContractVersionedObjectReference {
		return clusterv1.ContractVersionedObjectReference{APIGroup: infrav1.GroupVersion.Group, Kind: kind, Name: name}
	}
	templateName := file.Name + "-control-plane"

	var o objects
	o.Cluster = &clusterv1.Cluster{
		ObjectMeta: meta(file.Name, map[string]string{provider.SingleNodeAnnotation: "true"}),
		Spec: clusterv1.ClusterSpec{
			ClusterNetwork: clusterv1.ClusterNetwork{
				Pods:     clusterv1.NetworkRanges{CIDRBlocks: []string{file.PodCIDR.String()}},
				Services: clusterv1.NetworkRanges{CIDRBlocks: []string{file.ServiceCIDR.String()}},
			},
			ControlPlaneEndpoint: clusterv1.APIEndpoint{Host: endpoint.String(), Port: apiPort},
			InfrastructureRef:    infrastructure("TinkerbellCluster", file.Name),
			ControlPlaneRef: clusterv1.ContractVersionedObjectReference{
				APIGroup: controlplanev1.GroupVersion.Group, Kind: "KubeadmControlPlane", Name: file.Name,
			},
		},
	}
	o.Infrastructure = &infrav1.TinkerbellCluster{ObjectMeta: meta(file.Name, nil)}
	o.Infrastructure.Spec.ControlPlaneEndpoint = infrav1.APIEndpoint{Host: endpoint.String(), Port: apiPort}
	o.MachineTemplate = &infrav1.TinkerbellMachineTemplate{ObjectMeta: meta(templateName, nil)}
	o.MachineTemplate.Spec.Template.Spec = infrav1.TinkerbellMachineSpec{
		HardwareAffinity: file.ControlPlane.Affinity,
		TemplateOverride: installtemplate.Default(installtemplate.Options{
			ImageURL: file.ControlPlane.OSImageURL, ExtraAddress: endpoint, Reimage: reimage,
		}),
	}
	o.ControlPlane = &controlplanev1.KubeadmControlPlane{
		// The image brings both add-ons, and a node need not reach a registry for others.
		ObjectMeta: meta(file.Name, map[string]string{controlplanev1.SkipCoreDNSAnnotation: "", controlplanev1.SkipKubeProxyAnnotation: ""}),
		Spec: controlplanev1.KubeadmControlPlaneSpec{
			Replicas:          new(int32(1)),
			Version:           p.manifest.KubernetesVersion,
			KubeadmConfigSpec: kubeadmConfig(file, p.manifest),
		},
	}
	o.ControlPlane.Spec.MachineTemplate.Spec.InfrastructureRef = infrastructure("TinkerbellMachineTemplate", templateName)
	return o
}
