apiVersion: apps/v1
kind: Deployment
metadata:
  name: ingot
  namespace: ingot-system
spec:
  # A node has room for one. With only one node, make this 1.
  replicas: 2
  # An old pod holds its node's ports, so it goes before the new one comes.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  # Long enough for a pod that cannot serve to fail before the other is replaced.
  minReadySeconds: 10
  selector:
    matchLabels:
      app.kubernetes.io/name: ingot
  template:
    metadata:
      labels:
        app.kubernetes.io/name: ingot
    spec:
      serviceAccountName: ingot
      # DHCP is broadcast, and reaches no pod network.
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
      - {key: node-role.kubernetes.io/control-plane, effect: NoSchedule}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - topologyKey: kubernetes.io/hostname
            labelSelector:
              matchLabels:
                app.kubernetes.io/name: ingot
      containers:
      - name: manager # clusterctl wants this name.
        image: localhost/ingot:latest
        imagePullPolicy: IfNotPresent
        args:
        - serve
        - --interface=$(INTERFACE)
        - --tinkerbell-ip=$(TINKERBELL_IP)
        - --dhcp-mode=$(DHCP_MODE)
        - --webhook-address=$(POD_IP)
        - --health-address=127.0.0.1:7170
        env:
        # An empty setting is the flag's default.
        - {name: INTERFACE, value: ""}
        - {name: TINKERBELL_IP, value: ""}
        - {name: DHCP_MODE, value: ""}
        - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
        - {name: XDG_CACHE_HOME, value: /var/cache}
        startupProbe:
          httpGet: {host: 127.0.0.1, port: 7170, path: /healthz}
          periodSeconds: 5
          timeoutSeconds: 5
          failureThreshold: 60
        livenessProbe:
          httpGet: {host: 127.0.0.1, port: 7170, path: /healthz}
          timeoutSeconds: 5
          failureThreshold: 6
        readinessProbe:
          httpGet: {host: 127.0.0.1, port: 7170, path: /readyz}
          periodSeconds: 5
          timeoutSeconds: 5
        resources:
          requests: {cpu: 100m, memory: 256Mi}
        securityContext:
          # Kubernetes gives added capabilities to no other user.
          runAsUser: 0
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          seccompProfile: {type: RuntimeDefault}
          capabilities:
            drop: [ALL]
            add:
            - NET_BIND_SERVICE # Ports 67 and 69.
            - NET_RAW # Proxy DHCP, the search for other servers, and ARP.
            - NET_ADMIN # Putting TINKERBELL_IP on the interface.
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - {name: cache, mountPath: /var/cache}
        - {name: tmp, mountPath: /tmp}
      volumes:
      - {name: cache, emptyDir: {}}
      - {name: tmp, emptyDir: {}}
