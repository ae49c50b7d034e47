apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: local
  annotations: {storageclass.kubernetes.io/is-default-class: "true"}
provisioner: ingot/local-storage
volumeBindingMode: WaitForFirstConsumer
reclaimPolicy: Retain
---
# A kubelet may otherwise read only the claims of its own pods.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: ingot-local-storage}
rules: [{apiGroups: [""], resources: [persistentvolumeclaims], verbs: [list, watch]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: ingot-local-storage}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: ingot-local-storage}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:nodes"}]
