# Only friends may reach the web servers.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: six}
spec:
  podSelector: {matchLabels: {app: six}}
  ingress: [{from: [{podSelector: {matchLabels: {friend: "true"}}}]}]
