package inplace

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"
)

const (
	kubeadmAPI = "kubeadm.k8s.io/v1beta4"
	// configurationKey is that of the ConfigMap kube-system/kubeadm-config.
	configurationKey  = "ClusterConfiguration"
	defaultRepository = "registry.k8s.io"
)

const initText = `apiVersion: ` + kubeadmAPI + `
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: %q}
nodeRegistration: {name: %q}
patches: {directory: /etc/kubernetes/patches}
---
%s`

// The checks that are left out need a node that takes pods, or a CoreDNS that kubeadm knows.
// Ingot has itself seen that the nodes are Ready, and after a power cut they are about to be.
const upgradeText = `apiVersion: ` + kubeadmAPI + `
kind: UpgradeConfiguration
apply:
  kubernetesVersion: %s
  forceUpgrade: true
  ignorePreflightErrors: [CreateJob, ControlPlaneNodesReady, CoreDNSUnsupportedPlugins, CoreDNSMigration]
  skipPhases: [%s]
  patches: {directory: /etc/kubernetes/patches}
node:
  skipPhases: [%[2]s]
  patches: {directory: /etc/kubernetes/patches}
timeouts:
  upgradeManifests: %[3]ds
  kubernetesAPICall: %[3]ds
  etcdAPICall: %[3]ds
`

// addKubeadmFiles also tells whether the node is the first of its cluster to get the new version.
func (c Change) addKubeadmFiles(j job, configuration string) (isFirst bool, err error) {
	version, skipped := c.Layer.Manifest.KubernetesVersion, ""
	if c.ownDNSImage() != "" {
		skipped = "addon/coredns"
	}
	j["upgrade.yaml"] = fmt.Appendf(nil, upgradeText, version, skipped, c.patience())
	if !c.Node.IsControlPlane {
		return false, nil
	}
	var stored map[string]any
	if err := yaml.Unmarshal([]byte(configuration), &stored); err != nil {
		return false, fmt.Errorf("reading the ConfigMap kube-system/kubeadm-config: %w", err)
	}
	if stored["apiVersion"] != kubeadmAPI {
		return false, errors.New("only a control plane of Kubernetes 1.31 or later is changed in place")
	}
	// Cluster API's fields have kubeadm's names.
	wanted := c.Wanted.ClusterConfiguration
	if stored["apiServer"], err = runtime.DefaultUnstructuredConverter.ToUnstructured(&wanted.APIServer); err != nil {
		return false, err
	}
	if version != "" {
		stored["imageRepository"] = cmp.Or(wanted.ImageRepository, defaultRepository)
		err = errors.Join(
			unstructured.SetNestedField(stored, wanted.Etcd.Local.ImageTag, "etcd", "local", "imageTag"),
			unstructured.SetNestedField(stored, wanted.Etcd.Local.ImageRepository, "etcd", "local", "imageRepository"),
			unstructured.SetNestedField(stored, wanted.DNS.ImageTag, "dns", "imageTag"),
			unstructured.SetNestedField(stored, wanted.DNS.ImageRepository, "dns", "imageRepository"),
		)
	}
	text, marshalErr := yaml.Marshal(stored)
	patch, patchErr := json.Marshal(map[string]map[string]string{"data": {configurationKey: string(text)}})
	j["kubeadm.yaml"] = fmt.Appendf(nil, initText, c.Node.Address, c.Node.Name, text)
	j["kubeadm-config.json"] = patch
	return version != "" && stored["kubernetesVersion"] != version, errors.Join(err, marshalErr, patchErr)
}

// ownDNSImage is empty if the layer has the CoreDNS that kubeadm expects. For another, the cluster
// keeps its Corefile: the layer or the running pods may have CoreDNS 1.8.4, which cannot read kubeadm's.
func (c Change) ownDNSImage() string {
	if tag := c.Layer.Manifest.CoreDNSImageTag; tag != "" {
		return defaultRepository + "/coredns/coredns:" + tag
	}
	return ""
}
