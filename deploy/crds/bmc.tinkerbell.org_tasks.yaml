---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  name: tasks.bmc.tinkerbell.org
spec:
  group: bmc.tinkerbell.org
  names:
    categories:
    - tinkerbell
    kind: Task
    listKind: TaskList
    plural: tasks
    shortNames:
    - t
    singular: task
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.connection.host
      name: Host
      type: string
    - jsonPath: .status.conditions[?(@.type=="Completed")].status
      name: Completed
      type: string
    - jsonPath: .status.conditions[?(@.type=="Failed")].message
      name: Failed
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Task is one action for one BMC.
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
            description: TaskSpec says what to do, and to which BMC.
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
              task:
                description: Action holds exactly one thing to do.
                maxProperties: 1
                minProperties: 1
                properties:
                  bootDevice:
                    description: BootDeviceConfig overrides the boot order, for the
                      next boot or for good.
                    properties:
                      device:
                        description: BootDevice is what firmware boots.
                        enum:
                        - pxe
                        - disk
                        - bios
                        - cdrom
                        - safe
                        type: string
                      efiBoot:
                        type: boolean
                      persistent:
                        type: boolean
                    required:
                    - device
                    type: object
                  oneTimeBootDeviceAction:
                    description: OneTimeBootDeviceAction is the older form of bootDevice.
                    properties:
                      device:
                        description: Devices is a list of which only the first entry
                          counts.
                        items:
                          description: BootDevice is what firmware boots.
                          enum:
                          - pxe
                          - disk
                          - bios
                          - cdrom
                          - safe
                          type: string
                        minItems: 1
                        type: array
                      efiBoot:
                        type: boolean
                    required:
                    - device
                    type: object
                  powerAction:
                    description: PowerAction is a change of a machine's power.
                    enum:
                    - "on"
                    - "off"
                    - soft
                    - status
                    - cycle
                    - reset
                    - shutdown
                    type: string
                  virtualMediaAction:
                    description: VirtualMediaAction inserts or ejects a virtual CD.
                    properties:
                      forWorkflow:
                        description: ForWorkflow is Ingot's own. It has the CD ejected
                          once the Workflow that owns the Job has ended or is gone.
                        type: boolean
                      kind:
                        type: string
                      mediaURL:
                        description: MediaURL is empty for an eject.
                        type: string
                    required:
                    - kind
                    type: object
                type: object
            required:
            - connection
            - task
            type: object
          status:
            description: Progress is the status of a Job or Task.
            properties:
              completionTime:
                format: date-time
                type: string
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
              startTime:
                format: date-time
                type: string
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
