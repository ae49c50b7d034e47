# Ingot with its built-in Cluster API, for a cluster that has none.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
labels:
- pairs:
    app.kubernetes.io/name: ingot
resources:
- ../base
- crds
- rbac.yaml
- webhooks.yaml
