# This has the shape of what clusterctl makes of the cluster template that Tinkerbell's provider publishes.
apiVersion: controlplane.cluster.x-k8s.io/v1beta1
kind: KubeadmControlPlane
metadata: {name: shop-control-plane}
spec:
  version: 1.34.1
  replicas: 1
  machineTemplate:
    infrastructureRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: TinkerbellMachineTemplate, name: shop-control-plane}
  kubeadmConfigSpec:
    preKubeadmCommands: [echo kube-vip goes here]
    clusterConfiguration: {}
    initConfiguration:
      nodeRegistration:
        kubeletExtraArgs: {provider-id: PROVIDER_ID}
    joinConfiguration:
      nodeRegistration:
        ignorePreflightErrors: [DirAvailable--etc-kubernetes-manifests]
        kubeletExtraArgs: {provider-id: PROVIDER_ID}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: TinkerbellMachineTemplate
metadata: {name: shop-control-plane}
spec: {template: {spec: {}}}
---
apiVersion: cluster.x-k8s.io/v1beta1
kind: Cluster
metadata: {name: shop}
spec:
  controlPlaneEndpoint: {host: 127.0.0.1, port: CLOSED_PORT}
  clusterNetwork:
    pods: {cidrBlocks: [192.168.0.0/16]}
    services: {cidrBlocks: [172.26.0.0/16]}
  infrastructureRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: TinkerbellCluster, name: shop}
  controlPlaneRef: {apiVersion: controlplane.cluster.x-k8s.io/v1beta1, kind: KubeadmControlPlane, name: shop-control-plane}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: TinkerbellCluster
metadata: {name: shop}
spec: {imageLookupBaseRegistry: ""}
---
apiVersion: cluster.x-k8s.io/v1beta1
kind: MachineDeployment
metadata:
  name: shop-workers
  labels: {cluster.x-k8s.io/cluster-name: shop, pool: workers}
spec:
  clusterName: shop
  replicas: 1
  selector:
    matchLabels: {cluster.x-k8s.io/cluster-name: shop, pool: workers}
  template:
    metadata:
      labels: {cluster.x-k8s.io/cluster-name: shop, pool: workers}
    spec:
      clusterName: shop
      version: v1.34.1
      bootstrap:
        configRef: {apiVersion: bootstrap.cluster.x-k8s.io/v1beta1, kind: KubeadmConfigTemplate, name: shop-workers}
      infrastructureRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: TinkerbellMachineTemplate, name: shop-workers}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: TinkerbellMachineTemplate
metadata: {name: shop-workers}
spec: {template: {spec: {}}}
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta1
kind: KubeadmConfigTemplate
metadata: {name: shop-workers}
spec:
  template:
    spec:
      joinConfiguration:
        nodeRegistration:
          kubeletExtraArgs: {provider-id: PROVIDER_ID}
