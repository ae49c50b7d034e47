# A web server on each node, which answers with its node's name and the caller's address, behind a Service that has only IPv6.
apiVersion: v1
kind: Service
metadata: {name: six}
spec: {ipFamilies: [IPv6], selector: {app: six}, ports: [{port: 80}]}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: six}
spec:
  selector: {matchLabels: {app: six}}
  template:
    metadata: {labels: {app: six}}
    spec:
      tolerations: [{key: node-role.kubernetes.io/control-plane}]
      terminationGracePeriodSeconds: 0
      containers:
      - name: web
        image: localhost/busybox:ingot
        env: [{name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
        command:
        - sh
        - -ec
        - |
          mkdir -p /tmp/www/cgi-bin
          printf '#!/bin/sh\necho; echo "%s sees $REMOTE_ADDR."\n' "$NODE" >/tmp/www/cgi-bin/who
          chmod +x /tmp/www/cgi-bin/who
          exec httpd -f -p '[::]:80' -h /tmp/www
