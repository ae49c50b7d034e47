apiVersion: v1
kind: Namespace
metadata:
  name: ingot-system
  labels:
    # No stricter level allows the host's network.
    pod-security.kubernetes.io/enforce: privileged
    pod-security.kubernetes.io/warn: privileged
---
# Ingot's commands keep Hardware and clusters here.
apiVersion: v1
kind: Namespace
metadata:
  name: eksa-system
