# What the built-in Cluster API needs besides ../base/rbac.yaml. It may touch no other provider's kinds.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ingot-cluster-api
rules:
- apiGroups: [cluster.x-k8s.io]
  resources: [machinedrainrules]
  verbs: [get, list, watch]
- apiGroups: [cluster.x-k8s.io]
  resources: [machinedeployments, machinehealthchecks]
  verbs: [get, list, watch, patch, delete]
- apiGroups: [cluster.x-k8s.io]
  resources: [machines, machinesets]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [cluster.x-k8s.io]
  resources: [clusters/status, machinedeployments/status, machinehealthchecks/status, machines/status, machinesets/status]
  verbs: [patch]
- apiGroups: [cluster.x-k8s.io]
  resources: [clusters/finalizers, machinedeployments/finalizers, machines/finalizers, machinesets/finalizers]
  verbs: [update]
- apiGroups: [bootstrap.cluster.x-k8s.io]
  resources: [kubeadmconfigs]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [bootstrap.cluster.x-k8s.io]
  resources: [kubeadmconfigtemplates]
  verbs: [get, list, watch, patch, delete]
- apiGroups: [bootstrap.cluster.x-k8s.io]
  resources: [kubeadmconfigs/status]
  verbs: [patch]
- apiGroups: [bootstrap.cluster.x-k8s.io]
  resources: [kubeadmconfigs/finalizers]
  verbs: [update]
- apiGroups: [controlplane.cluster.x-k8s.io]
  resources: [kubeadmcontrolplanes]
  verbs: [get, list, watch, patch, delete]
- apiGroups: [controlplane.cluster.x-k8s.io]
  resources: [kubeadmcontrolplanes/status]
  verbs: [patch]
- apiGroups: [controlplane.cluster.x-k8s.io]
  resources: [kubeadmcontrolplanes/finalizers]
  verbs: [update]
- apiGroups: [infrastructure.cluster.x-k8s.io]
  resources: [tinkerbellclusters, tinkerbellmachinetemplates]
  verbs: [get, list, watch, patch, delete]
- apiGroups: [infrastructure.cluster.x-k8s.io]
  resources: [tinkerbellmachines]
  verbs: [create, delete]
# Clusters' keys and kubeconfigs. Only Secrets with a cluster's label are watched.
- apiGroups: [""]
  resources: [secrets]
  verbs: [list, watch, update, delete]
# The lock that lets only one machine run `kubeadm init`.
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get, create, delete]
# A provider's version is in the labels of its definitions.
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  verbs: [get, list, watch]
# The leader writes its address and certificate into those of webhooks.yaml.
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
  resourceNames: [ingot]
  verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: ingot-cluster-api
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: ingot-cluster-api}
subjects:
- {kind: ServiceAccount, name: ingot, namespace: ingot-system}
