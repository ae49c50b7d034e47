# For `kubectl delete -k`: all of either base but the CRDs and the namespaces,
# whose deletion would take users' objects along.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- ../standalone
patches:
- target: {kind: CustomResourceDefinition|Namespace}
  patch: '{$patch: delete, kind: any, metadata: {name: any}}'
# A webhook that outlived its server would refuse every write.
sortOptions:
  order: legacy
  legacySortOptions:
    orderFirst: [MutatingWebhookConfiguration, ValidatingWebhookConfiguration, Deployment]
