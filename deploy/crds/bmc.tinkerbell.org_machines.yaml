---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  name: machines.bmc.tinkerbell.org
spec:
  group: bmc.tinkerbell.org
  names:
    categories:
    - tinkerbell
    kind: Machine
    listKind: MachineList
    plural: machines
    singular: machine
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.connection.host
      name: Host
      type: string
    - jsonPath: .status.powerState
      name: Power
      type: string
    - jsonPath: .status.conditions[?(@.type=="Contactable")].status
      name: Contactable
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Machine is the BMC of one physical machine.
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
            description: MachineSpec describes a BMC.
            properties:
              connection:
                description: Connection says how to reach a BMC and log in to it.
                properties:
                  authSecretRef:
                    description: AuthSecretRef names a Secret with the keys username
                      and password.
                    properties:
                      name:
                        description: name is unique within a namespace to reference
                          a secret resource.
                        type: string
                      namespace:
                        description: namespace defines the space within which the
                          secret name must be unique.
                        type: string
                    type: object
                    x-kubernetes-map-type: atomic
                  host:
                    type: string
                  insecureTLS:
                    type: boolean
                  port:
                    description: Port is that of IPMI, and 623 if left out.
                    type: integer
                  providerOptions:
                    description: ProviderOptions tunes the protocols with which a
                      BMC is tried.
                    properties:
                      homeassistant:
                        description: HomeAssistant is stored so that it can be refused
                          with a reason.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      intelAMT:
                        description: IntelAMT is stored so that it can be refused
                          with a reason.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      ipmitool:
                        description: IPMIToolOptions tunes IPMI.
                        properties:
                          cipherSuite:
                            description: CipherSuite is a number, such as 3 or 17.
                            type: string
                          port:
                            type: integer
                        type: object
                      preferredOrder:
                        description: 'PreferredOrder names the protocols to try first:
                          gofish is Redfish, and ipmitool is IPMI.'
                        items:
                          type: string
                        type: array
                      redfish:
                        description: RedfishOptions tunes Redfish.
                        properties:
                          port:
                            type: integer
                          systemName:
                            description: SystemName chooses among several systems
                              of one BMC, by name or id.
                            type: string
                          useBasicAuth:
                            description: UseBasicAuth sends the login with each request,
                              in place of opening a session.
                            type: boolean
                        type: object
                      rpc:
                        description: RPC is stored so that it can be refused with
                          a reason.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                required:
                - host
                type: object
              rowDigest:
                description: RowDigest is set on a Machine that a row of hardware.csv
                  made, and tells when that row has changed.
                type: string
            required:
            - connection
            type: object
          status:
            description: MachineStatus is what the BMC last answered.
            properties:
              conditions:
                description: Conditions holds at most one Condition of each type.
                items:
                  description: Condition is one fact about a Machine, Job or Task.
                  properties:
                    lastUpdateTime:
                      description: LastUpdateTime is when the condition last changed.
                      format: date-time
                      type: string
                    message:
                      type: string
                    reason:
                      description: Reason is one word for the kind of failure.
                      type: string
                    status:
                      type: string
                    type:
                      description: ConditionType names a Condition.
                      type: string
                  required:
                  - status
                  - type
                  type: object
                type: array
              mediumFor:
                description: MediumFor is the Workflow for which a virtual CD is in,
                  and has yet to be ejected.
                properties:
                  apiVersion:
                    description: API version of the referent.
                    type: string
                  fieldPath:
                    description: |-
                      If referring to a piece of an object instead of an entire object, this string
                      should contain a valid JSON/Go field access statement, such as desiredState.manifest.containers[2].
                      For example, if the object reference is to a container within a pod, this would take on a value like:
                      "spec.containers{name}" (where "name" refers to the name of the container that triggered
                      the event) or if no container name is specified "spec.containers[2]" (container with
                      index 2 in this pod). This syntax is chosen only to have some well-defined way of
                      referencing a part of an object.
                    type: string
                  kind:
                    description: |-
                      Kind of the referent.
                      More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
                    type: string
                  name:
                    description: |-
                      Name of the referent.
                      More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                    type: string
                  namespace:
                    description: |-
                      Namespace of the referent.
                      More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/namespaces/
                    type: string
                  resourceVersion:
                    description: |-
                      Specific resourceVersion to which this reference is made, if any.
                      More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#concurrency-control-and-consistency
                    type: string
                  uid:
                    description: |-
                      UID of the referent.
                      More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#uids
                    type: string
                type: object
                x-kubernetes-map-type: atomic
              powerState:
                description: PowerState says whether a machine runs.
                enum:
                - "on"
                - "off"
                - unknown
                type: string
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
