---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  labels:
    cluster.x-k8s.io/v1beta2: v1beta1
  name: tinkerbellmachinetemplates.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: TinkerbellMachineTemplate
    listKind: TinkerbellMachineTemplateList
    plural: tinkerbellmachinetemplates
    singular: tinkerbellmachinetemplate
  scope: Namespaced
  versions:
  - name: v1beta1
    schema:
      openAPIV3Schema:
        description: TinkerbellMachineTemplate is the pattern from which Cluster API
          makes TinkerbellMachines.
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
            description: TinkerbellMachineTemplateSpec holds the pattern.
            properties:
              origin:
                description: Origin is set by a Cluster's controller.
                properties:
                  architecture:
                    description: 'Architecture is the image''s, if it is known: amd64
                      or arm64.'
                    type: string
                  imageDigest:
                    description: ImageDigest is that of the image's content, if the
                      image is a file.
                    type: string
                  settings:
                    additionalProperties:
                      type: string
                    description: Settings has a digest of each setting of the cluster
                      file that reaches a node only at its install.
                    type: object
                type: object
              template:
                description: TinkerbellMachineTemplateResource is a TinkerbellMachine
                  yet to be made.
                properties:
                  spec:
                    description: TinkerbellMachineSpec says which Hardware will do,
                      and how to install it.
                    properties:
                      bootOptions:
                        description: BootOptions says how a machine with a BMC is
                          brought into HookOS. They go into its Workflow.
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
                            description: CustombootConfig lists what the BMC does
                              under customboot.
                            properties:
                              postActions:
                                description: PostActions follow them, if they all
                                  succeeded.
                                items:
                                  description: Action holds exactly one thing to do.
                                  maxProperties: 1
                                  minProperties: 1
                                  properties:
                                    bootDevice:
                                      description: BootDeviceConfig overrides the
                                        boot order, for the next boot or for good.
                                      properties:
                                        device:
                                          description: BootDevice is what firmware
                                            boots.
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
                                      description: OneTimeBootDeviceAction is the
                                        older form of bootDevice.
                                      properties:
                                        device:
                                          description: Devices is a list of which
                                            only the first entry counts.
                                          items:
                                            description: BootDevice is what firmware
                                              boots.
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
                                      description: VirtualMediaAction inserts or ejects
                                        a virtual CD.
                                      properties:
                                        forWorkflow:
                                          description: ForWorkflow is Ingot's own.
                                            It has the CD ejected once the Workflow
                                            that owns the Job has ended or is gone.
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
                                description: PreparingActions come before the Template's
                                  actions.
                                items:
                                  description: Action holds exactly one thing to do.
                                  maxProperties: 1
                                  minProperties: 1
                                  properties:
                                    bootDevice:
                                      description: BootDeviceConfig overrides the
                                        boot order, for the next boot or for good.
                                      properties:
                                        device:
                                          description: BootDevice is what firmware
                                            boots.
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
                                      description: OneTimeBootDeviceAction is the
                                        older form of bootDevice.
                                      properties:
                                        device:
                                          description: Devices is a list of which
                                            only the first entry counts.
                                          items:
                                            description: BootDevice is what firmware
                                              boots.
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
                                      description: VirtualMediaAction inserts or ejects
                                        a virtual CD.
                                      properties:
                                        forWorkflow:
                                          description: ForWorkflow is Ingot's own.
                                            It has the CD ejected once the Workflow
                                            that owns the Job has ended or is gone.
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
                            description: ISOURL gets the machine's MAC before its
                              file's name. If it is left out, isoboot mounts the ISO
                              that Ingot serves.
                            type: string
                        type: object
                      hardwareAffinity:
                        description: HardwareAffinity chooses among Hardware by its
                          labels.
                        properties:
                          preferred:
                            description: Preferred ranks the Hardware that Required
                              lets through.
                            items:
                              description: WeightedHardwareAffinityTerm adds its weight
                                to the rank of the Hardware that it selects.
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
                                          description: matchExpressions is a list
                                            of label selector requirements. The requirements
                                            are ANDed.
                                          items:
                                            description: |-
                                              A label selector requirement is a selector that contains values, a key, and an operator that
                                              relates the key and values.
                                            properties:
                                              key:
                                                description: key is the label key
                                                  that the selector applies to.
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
                            description: 'Required lists alternatives: Hardware must
                              match one. With none, any will do.'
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
                                      description: matchExpressions is a list of label
                                        selector requirements. The requirements are
                                        ANDed.
                                      items:
                                        description: |-
                                          A label selector requirement is a selector that contains values, a key, and an operator that
                                          relates the key and values.
                                        properties:
                                          key:
                                            description: key is the label key that
                                              the selector applies to.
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
                        description: HardwareName is the Hardware that the provider
                          chose.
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
                        description: ImageLookupOSVersion is 20.04 for Ubuntu if left
                          out. The image's name has it without its dots.
                        type: string
                      providerID:
                        description: ProviderID is tinkerbell://<namespace>/<hardware
                          name>. The provider sets it.
                        maxLength: 512
                        type: string
                      templateOverride:
                        description: TemplateOverride is the text of the Template
                          that installs the machine.
                        type: string
                    type: object
                required:
                - spec
                type: object
            required:
            - template
            type: object
        type: object
    served: true
    storage: true
