# Only friends may reach the shop, and a caged pod may reach nothing.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: friends}
spec:
  podSelector: {matchLabels: {app: shop}}
  ingress: [{from: [{podSelector: {matchLabels: {friend: "true"}}}], ports: [{port: http}]}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: cage}
spec:
  podSelector: {matchLabels: {caged: "true"}}
  policyTypes: [Egress]
