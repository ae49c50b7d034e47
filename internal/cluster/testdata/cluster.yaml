apiVersion: anywhere.eks.amazonaws.com/v1alpha1
kind: Cluster
metadata: {name: edge}
spec:
  kubernetesVersion: "1.34"
  datacenterRef: {name: edge}
  clusterNetwork:
    pods: {cidrBlocks: [10.244.0.0/16]}
    services: {cidrBlocks: [10.96.0.0/12]}
  controlPlaneConfiguration: {count: 1, endpoint: {host: 192.0.2.180}, machineGroupRef: {name: cp}}
  workerNodeGroupConfigurations:
  - {name: md-0, count: 2, machineGroupRef: {name: w}}
---
apiVersion: anywhere.eks.amazonaws.com/v1alpha1
kind: TinkerbellDatacenterConfig
metadata: {name: edge}
spec: {tinkerbellIP: 192.0.2.190}
---
apiVersion: anywhere.eks.amazonaws.com/v1alpha1
kind: TinkerbellMachineConfig
metadata: {name: cp}
spec: {hardwareSelector: {type: cp}, osImageURL: /cp.img, hostOSConfiguration: {ntpConfiguration: {servers: [192.0.2.1]}}}
---
apiVersion: anywhere.eks.amazonaws.com/v1alpha1
kind: TinkerbellMachineConfig
metadata: {name: w}
spec: {hardwareSelector: {type: w}, osImageURL: /w.img, files: [{path: /etc/motd, content: hello}]}
