# The names are Ingot's own, so that nothing but the APIService is shared with a metrics-server of the user's.
apiVersion: v1
kind: ServiceAccount
metadata: {name: ingot-metrics-server, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: ingot-metrics-server}
rules:
- {apiGroups: [""], resources: [nodes/metrics], verbs: [get]}
- {apiGroups: [""], resources: [nodes, pods], verbs: [list, watch]}
- {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
- {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: ingot-metrics-server}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: ingot-metrics-server}
subjects: [{kind: ServiceAccount, name: ingot-metrics-server, namespace: kube-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: ingot-metrics-server, namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: extension-apiserver-authentication-reader}
subjects: [{kind: ServiceAccount, name: ingot-metrics-server, namespace: kube-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ingot-metrics-reader
  labels: {rbac.authorization.k8s.io/aggregate-to-view: "true"}
rules:
- {apiGroups: [metrics.k8s.io], resources: [nodes, pods], verbs: [get, list, watch]}
---
apiVersion: v1
kind: Service
metadata: {name: ingot-metrics-server, namespace: kube-system}
spec:
  selector: {k8s-app: ingot-metrics-server}
  ports: [{name: https, port: 443, targetPort: https}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: ingot-metrics-server, namespace: kube-system}
spec:
  selector:
    matchLabels: {k8s-app: ingot-metrics-server}
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  template:
    metadata:
      labels: {k8s-app: ingot-metrics-server}
    spec:
      serviceAccountName: ingot-metrics-server
      priorityClassName: system-cluster-critical
      # Workers may have been installed from an image that lacks it.
      nodeSelector: {node-role.kubernetes.io/control-plane: ""}
      tolerations: TOLERATIONS
      volumes: [{name: tmp, emptyDir: {}}]
      containers:
      - name: metrics-server
        image: IMAGE
        imagePullPolicy: IfNotPresent
        args:
        - --cert-dir=/tmp
        - --secure-port=10250
        - --metric-resolution=30s
        - --kubelet-request-timeout=25s
        - --kubelet-preferred-address-types=InternalIP
        - --kubelet-use-node-status-port
        # kubeadm's kubelets sign their own certificates.
        - --kubelet-insecure-tls
        # One thread is enough for hundreds of nodes, and leaves the control plane its CPUs.
        env: [{name: GOMAXPROCS, value: "1"}]
        ports: [{name: https, containerPort: 10250}]
        volumeMounts: [{name: tmp, mountPath: /tmp}]
        resources:
          requests: {cpu: 20m, memory: 50Mi}
        readinessProbe:
          httpGet: {scheme: HTTPS, port: https, path: /readyz}
          periodSeconds: 15
          timeoutSeconds: 15
        livenessProbe:
          httpGet: {scheme: HTTPS, port: https, path: /livez}
          periodSeconds: 60
          timeoutSeconds: 30
          failureThreshold: 10
        securityContext:
          runAsNonRoot: true
          runAsUser: 65534
          readOnlyRootFilesystem: true
          allowPrivilegeEscalation: false
          capabilities: {drop: [ALL]}
          seccompProfile: {type: RuntimeDefault}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1beta1.metrics.k8s.io}
spec:
  group: metrics.k8s.io
  version: v1beta1
  groupPriorityMinimum: 100
  versionPriority: 100
  service: {name: ingot-metrics-server, namespace: kube-system}
  insecureSkipTLSVerify: true
