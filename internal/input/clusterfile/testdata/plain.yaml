apiVersion: anywhere.eks.amazonaws.com/v1alpha1
kind: Cluster
metadata:
  name: edge
spec:
  kubernetesVersion: "1.34"
  datacenterRef:
    kind: TinkerbellDatacenterConfig
    name: edge
  clusterNetwork:
    pods:
      cidrBlocks: [192.168.0.0/16]
    services:
      cidrBlocks: [10.96.0.0/12]
  controlPlaneConfiguration:
    count: 1
    endpoint:
      host: "192.0.2.180"
    machineGroupRef:
      kind: TinkerbellMachineConfig
      name: edge-cp
---
apiVersion: anywhere.eks.amazonaws.com/v1alpha1
kind: TinkerbellDatacenterConfig
metadata:
  name: edge
spec:
  tinkerbellIP: "192.0.2.190"
  osImageURL: http://192.0.2.5/node.gz
---
apiVersion: anywhere.eks.amazonaws.com/v1alpha1
kind: TinkerbellMachineConfig
metadata:
  name: edge-cp
spec:
  hardwareSelector:
    type: cp
  osFamily: ubuntu
  users:
  - name: ops
    sshAuthorizedKeys:
    - ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIF4bDEgCSl5M0RL5KdURjVIIZmjJeT+N2WD+FjyJRH+A ops@example.com
