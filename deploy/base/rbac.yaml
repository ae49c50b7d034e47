# What Ingot's own controllers and services need. `ingot serve` checks at its start that it has it.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: ingot
  namespace: ingot-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ingot
rules:
- apiGroups: [tinkerbell.org]
  resources: [hardware]
  verbs: [get, list, watch, update, patch]
- apiGroups: [tinkerbell.org]
  resources: [hardware/status]
  verbs: [update, patch]
- apiGroups: [tinkerbell.org]
  resources: [templates]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [tinkerbell.org]
  resources: [workflows]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [tinkerbell.org]
  resources: [workflowrulesets]
  verbs: [list]
- apiGroups: [tinkerbell.org]
  resources: [workflows/status, workflows/finalizers]
  verbs: [update]
- apiGroups: [bmc.tinkerbell.org]
  resources: [machines]
  verbs: [get, list, watch]
- apiGroups: [bmc.tinkerbell.org]
  resources: [jobs, tasks]
  verbs: [get, list, watch, create, delete]
- apiGroups: [bmc.tinkerbell.org]
  resources: [jobs/status, jobs/finalizers, tasks/status]
  verbs: [update]
- apiGroups: [bmc.tinkerbell.org]
  resources: [machines/status, tasks/status]
  verbs: [patch]
- apiGroups: [infrastructure.cluster.x-k8s.io]
  resources: [tinkerbellclusters, tinkerbellmachines]
  verbs: [get, list, watch]
- apiGroups: [infrastructure.cluster.x-k8s.io]
  resources: [tinkerbellclusters/status, tinkerbellmachines, tinkerbellmachines/status]
  verbs: [patch]
- apiGroups: [infrastructure.cluster.x-k8s.io]
  resources: [tinkerbellmachines/finalizers]
  verbs: [update]
- apiGroups: [cluster.x-k8s.io]
  resources: [clusters, machines]
  verbs: [get, list, watch]
# An approval is taken out of a Cluster's annotation once it has counted.
- apiGroups: [cluster.x-k8s.io]
  resources: [clusters]
  verbs: [patch]
- apiGroups: [anywhere.eks.amazonaws.com]
  resources: [clusters, oidcconfigs, tinkerbelldatacenterconfigs, tinkerbellmachineconfigs, tinkerbelltemplateconfigs]
  verbs: [get, list, watch]
- apiGroups: [anywhere.eks.amazonaws.com]
  resources: [clusters]
  verbs: [patch]
- apiGroups: [anywhere.eks.amazonaws.com]
  resources: [clusters/status]
  verbs: [update]
# Bootstrap data and BMC logins are read by name, and a Workflow's secret values get a Secret of their own.
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, create, patch]
- apiGroups: [""]
  resources: [events]
  verbs: [create, patch]
# Its label tells whose Cluster API the cluster has.
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames: [clusters.cluster.x-k8s.io]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: ingot
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: ingot}
subjects:
- {kind: ServiceAccount, name: ingot, namespace: ingot-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: ingot
  namespace: ingot-system
rules:
# Kubernetes cannot limit `create` to a name.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [ingot]
  verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: ingot
  namespace: ingot-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: ingot}
subjects:
- {kind: ServiceAccount, name: ingot, namespace: ingot-system}
---
# A Cluster's controller keeps Cluster API's objects here, and the migration gives an older release's clusters their Cluster.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: ingot-clusters
  namespace: eksa-system
rules:
- apiGroups: [anywhere.eks.amazonaws.com]
  resources: [clusters]
  verbs: [create]
- apiGroups: [cluster.x-k8s.io]
  resources: [clusters, machinedeployments, machinesets, machines]
  verbs: [get, list, create, patch, delete]
- apiGroups: [controlplane.cluster.x-k8s.io]
  resources: [kubeadmcontrolplanes]
  verbs: [get, list, create, patch, delete]
- apiGroups: [bootstrap.cluster.x-k8s.io]
  resources: [kubeadmconfigs, kubeadmconfigtemplates]
  verbs: [get, list, create, patch, delete]
- apiGroups: [infrastructure.cluster.x-k8s.io]
  resources: [tinkerbellclusters, tinkerbellmachinetemplates]
  verbs: [get, list, create, patch, delete]
- apiGroups: [tinkerbell.org]
  resources: [hardware]
  verbs: [create]
- apiGroups: [bmc.tinkerbell.org]
  resources: [machines]
  verbs: [patch]
- apiGroups: [""]
  resources: [secrets]
  verbs: [list, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: ingot-clusters
  namespace: eksa-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: ingot-clusters}
subjects:
- {kind: ServiceAccount, name: ingot, namespace: ingot-system}
---
# Only `ingot serve --hardware-csv` needs this one.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: ingot-hardware-csv
  namespace: eksa-system
rules:
- apiGroups: [bmc.tinkerbell.org]
  resources: [machines]
  verbs: [create, update, delete]
- apiGroups: [""]
  resources: [secrets]
  verbs: [update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: ingot-hardware-csv
  namespace: eksa-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: ingot-hardware-csv}
subjects:
- {kind: ServiceAccount, name: ingot, namespace: ingot-system}
