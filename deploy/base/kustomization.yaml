# Ingot for a cluster that has Cluster API. For any other, take ../standalone.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
labels:
- pairs:
    app.kubernetes.io/name: ingot
resources:
- namespaces.yaml
- ../crds
- rbac.yaml
- deployment.yaml
