# The source of infrastructure-components.yaml, which `make clusterctl` writes.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
labels:
- pairs:
    cluster.x-k8s.io/provider: infrastructure-ingot
resources:
- ../base
patches:
# clusterctl allows a provider one namespace.
- patch: '{$patch: delete, apiVersion: v1, kind: Namespace, metadata: {name: eksa-system}}'
- target: {kind: RoleBinding, name: ingot-clusters}
  options: {allowKindChange: true}
  patch: |
    - {op: replace, path: /kind, value: ClusterRoleBinding}
    - {op: replace, path: /roleRef/kind, value: ClusterRole}
    - {op: remove, path: /metadata/namespace}
- target: {kind: Role, name: ingot-clusters}
  options: {allowKindChange: true}
  patch: |
    - {op: replace, path: /kind, value: ClusterRole}
    - {op: remove, path: /metadata/namespace}
- target: {name: ingot-hardware-csv}
  patch: '{$patch: delete, kind: any, metadata: {name: any}}'
# The replicas and the image cannot be variables, since clusterctl also parses them unfilled.
- patch: |
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: ingot, namespace: ingot-system}
    spec:
      template:
        spec:
          containers:
          - name: manager
            env:
            - name: INTERFACE
              value: ${INGOT_INTERFACE:=""}
            - name: TINKERBELL_IP
              value: ${INGOT_TINKERBELL_IP:=""}
            - {name: DHCP_MODE, $patch: delete}
# As a value of its own, off would be read as false. With an empty default, clusterctl would demand the variable.
- target: {kind: Deployment}
  patch: |
    - {op: test, path: /spec/template/spec/containers/0/args/3, value: --dhcp-mode=$(DHCP_MODE)}
    - {op: replace, path: /spec/template/spec/containers/0/args/3, value: "--dhcp-mode=${INGOT_DHCP_MODE:= }"}
