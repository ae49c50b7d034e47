---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  labels:
    cluster.x-k8s.io/v1beta2: v1beta1
  name: tinkerbellmachines.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: TinkerbellMachine
    listKind: TinkerbellMachineList
    plural: tinkerbellmachines
    singular: tinkerbellmachine
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.hardwareName
      name: Hardware
      type: string
    - jsonPath: .status.ready
      name: Ready
      type: boolean
    - jsonPath: .status.conditions[?(@.type=='Ready')].reason
      name: Reason
      type: string
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: TinkerbellMachine claims one Hardware and installs it.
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
            description: TinkerbellMachineSpec says which Hardware will do, and how
              to install it.
            properties:
              bootOptions:
                description: BootOptions says how a machine with a BMC is brought
                  into HookOS. They go into its Workflow.
                properties:
                  bootMode:
                    description: |-
                      BootMode netboot has the BMC restart the machine from the network, and customboot has it do
                      what custombootConfig lists. With none, the machine is switched on by hand.
                    enum:
                    - none
                    - netboot
                    - customboot
                    - isoboot
                    - iso
                    type: string
                  custombootConfig:
                    description: CustombootConfig lists what the BMC does under customboot.
                    properties:
                      postActions:
                        description: PostActions follow them, if they all succeeded.
                        items:
                          description: Action holds exactly one thing to do.
                          maxProperties: 1
                          minProperties: 1
                          properties:
                            bootDevice:
                              description: BootDeviceConfig overrides the boot order,
                                for the next boot or for good.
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
                              description: OneTimeBootDeviceAction is the older form
                                of bootDevice.
                              properties:
                                device:
                                  description: Devices is a list of which only the
                                    first entry counts.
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
                              description: PowerAction is a change of a machine's
                                power.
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
                              description: VirtualMediaAction inserts or ejects a
                                virtual CD.
                              properties:
                                forWorkflow:
                                  description: ForWorkflow is Ingot's own. It has
                                    the CD ejected once the Workflow that owns the
                                    Job has ended or is gone.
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
                        type: array
                      preparingActions:
                        description: PreparingActions come before the Template's actions.
                        items:
                          description: Action holds exactly one thing to do.
                          maxProperties: 1
                          minProperties: 1
                          properties:
                            bootDevice:
                              description: BootDeviceConfig overrides the boot order,
                                for the next boot or for good.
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
                              description: OneTimeBootDeviceAction is the older form
                                of bootDevice.
                              properties:
                                device:
                                  description: Devices is a list of which only the
                                    first entry counts.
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
                              description: PowerAction is a change of a machine's
                                power.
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
                              description: VirtualMediaAction inserts or ejects a
                                virtual CD.
                              properties:
                                forWorkflow:
                                  description: ForWorkflow is Ingot's own. It has
                                    the CD ejected once the Workflow that owns the
                                    Job has ended or is gone.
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
                        type: array
                    type: object
                  isoURL:
                    description: ISOURL gets the machine's MAC before its file's name.
                      If it is left out, isoboot mounts the ISO that Ingot serves.
                    type: string
                type: object
              hardwareAffinity:
                description: HardwareAffinity chooses among Hardware by its labels.
                properties:
                  preferred:
                    description: Preferred ranks the Hardware that Required lets through.
                    items:
                      description: WeightedHardwareAffinityTerm adds its weight to
                        the rank of the Hardware that it selects.
                      properties:
                        hardwareAffinityTerm:
                          description: HardwareAffinityTerm selects Hardware.
                          properties:
                            labelSelector:
                              description: |-
                                A label selector is a label query over a set of resources. The result of matchLabels and
                                matchExpressions are ANDed. An empty label selector matches all objects. A null
                                label selector matches no objects.
                              properties:
                                matchExpressions:
                                  description: matchExpressions is a list of label
                                    selector requirements. The requirements are ANDed.
                                  items:
                                    description: |-
                                      A label selector requirement is a selector that contains values, a key, and an operator that
                                      relates the key and values.
                                    properties:
                                      key:
                                        description: key is the label key that the
                                          selector applies to.
                                        type: string
                                      operator:
                                        description: |-
                                          operator represents a key's relationship to a set of values.
                                          Valid operators are In, NotIn, Exists and DoesNotExist.
                                        type: string
                                      values:
                                        description: |-
                                          values is an array of string values. If the operator is In or NotIn,
                                          the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                          the values array must be empty. This array is replaced during a strategic
                                          merge patch.
                                        items:
                                          type: string
                                        type: array
                                        x-kubernetes-list-type: atomic
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                  x-kubernetes-list-type: atomic
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  description: |-
                                    matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                    map is equivalent to an element of matchExpressions, whose key field is "key", the
                                    operator is "In", and the values array contains only "value". The requirements are ANDed.
                                  type: object
                              type: object
                              x-kubernetes-map-type: atomic
                          required:
                          - labelSelector
                          type: object
                        weight:
                          format: int32
                          maximum: 100
                          minimum: 1
                          type: integer
                      required:
                      - hardwareAffinityTerm
                      - weight
                      type: object
                    type: array
                  required:
                    description: 'Required lists alternatives: Hardware must match
                      one. With none, any will do.'
                    items:
                      description: HardwareAffinityTerm selects Hardware.
                      properties:
                        labelSelector:
                          description: |-
                            A label selector is a label query over a set of resources. The result of matchLabels and
                            matchExpressions are ANDed. An empty label selector matches all objects. A null
                            label selector matches no objects.
                          properties:
                            matchExpressions:
                              description: matchExpressions is a list of label selector
                                requirements. The requirements are ANDed.
                              items:
                                description: |-
                                  A label selector requirement is a selector that contains values, a key, and an operator that
                                  relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector
                                      applies to.
                                    type: string
                                  operator:
                                    description: |-
                                      operator represents a key's relationship to a set of values.
                                      Valid operators are In, NotIn, Exists and DoesNotExist.
                                    type: string
                                  values:
                                    description: |-
                                      values is an array of string values. If the operator is In or NotIn,
                                      the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                      the values array must be empty. This array is replaced during a strategic
                                      merge patch.
                                    items:
                                      type: string
                                    type: array
                                    x-kubernetes-list-type: atomic
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                              x-kubernetes-list-type: atomic
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: |-
                                matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                map is equivalent to an element of matchExpressions, whose key field is "key", the
                                operator is "In", and the values array contains only "value". The requirements are ANDed.
                              type: object
                          type: object
                          x-kubernetes-map-type: atomic
                      required:
                      - labelSelector
                      type: object
                    type: array
                type: object
              hardwareName:
                description: HardwareName is the Hardware that the provider chose.
                type: string
              imageLookupBaseRegistry:
                description: ImageLookupBaseRegistry is ghcr.io/tinkerbell/cluster-api-provider-tinkerbell
                  if left out.
                type: string
              imageLookupFormat:
                description: ImageLookupFormat is {{.BaseRegistry}}/{{.OSDistro}}-{{.OSVersion}}:{{.KubernetesVersion}}.gz
                  if left out.
                type: string
              imageLookupOSDistro:
                description: ImageLookupOSDistro is ubuntu if left out.
                type: string
              imageLookupOSVersion:
                description: ImageLookupOSVersion is 20.04 for Ubuntu if left out.
                  The image's name has it without its dots.
                type: string
              providerID:
                description: ProviderID is tinkerbell://<namespace>/<hardware name>.
                  The provider sets it.
                maxLength: 512
                type: string
              templateOverride:
                description: TemplateOverride is the text of the Template that installs
                  the machine.
                type: string
            type: object
          status:
            description: TinkerbellMachineStatus tells how far the install has come.
            properties:
              addresses:
                items:
                  description: NodeAddress contains information for the node's address.
                  properties:
                    address:
                      description: The node address.
                      type: string
                    type:
                      description: Node address type, one of Hostname, ExternalIP
                        or InternalIP.
                      type: string
                  required:
                  - address
                  - type
                  type: object
                type: array
              conditions:
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              initialization:
                description: Initialization tells Cluster API that provisioning has
                  finished.
                properties:
                  provisioned:
                    type: boolean
                type: object
              orderDigest:
                description: OrderDigest stands for what the machine's Workflow was
                  made from. An unfinished one is made again when that changes.
                type: string
              ready:
                type: boolean
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
