---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  name: workflowrulesets.tinkerbell.org
spec:
  group: tinkerbell.org
  names:
    categories:
    - tinkerbell
    kind: WorkflowRuleSet
    listKind: WorkflowRuleSetList
    plural: workflowrulesets
    shortNames:
    - wrs
    singular: workflowruleset
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: WorkflowRuleSet gives a Workflow to each machine whose facts
          match, under `ingot serve --auto-enrollment`.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: WorkflowRuleSetSpec says which machines get which Workflow.
            properties:
              rules:
                description: Rules are patterns in JSON, of which one must match.
                  Of several rule sets, that with the most matches wins.
                items:
                  maxLength: 16384
                  type: string
                maxItems: 100
                type: array
              workflow:
                description: RuleWorkflow describes the Workflow that a machine gets.
                properties:
                  addAttributes:
                    type: boolean
                  disabled:
                    type: boolean
                  eraseData:
                    description: EraseData is Ingot's own. Without it, a machine gets
                      no Workflow if any of its disks holds data.
                    type: boolean
                  namespace:
                    description: Namespace is the rule set's own if left out.
                    type: string
                  template:
                    description: RuleTemplate names a Template, and its values.
                    properties:
                      agentValue:
                        description: AgentValue is the key under which the template
                          gets the machine's MAC.
                        type: string
                      kvs:
                        additionalProperties:
                          type: string
                        type: object
                      ref:
                        type: string
                    type: object
                type: object
            type: object
        type: object
    served: true
    storage: true
