---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  name: jobs.bmc.tinkerbell.org
spec:
  group: bmc.tinkerbell.org
  names:
    categories:
    - tinkerbell
    kind: Job
    listKind: JobList
    plural: jobs
    shortNames:
    - j
    singular: job
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.machineRef.name
      name: Machine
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
        description: Job is a list of actions for one BMC, which run in order and
          once.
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
            description: JobSpec says what to do, and to which machine.
            properties:
              machineRef:
                description: MachineRef names a Machine.
                properties:
                  name:
                    type: string
                  namespace:
                    description: Namespace is the Job's own if left out.
                    type: string
                required:
                - name
                type: object
              tasks:
                description: Tasks become Task objects named JOB-task-N, one after
                  the other.
                items:
                  description: Action holds exactly one thing to do.
                  maxProperties: 1
                  minProperties: 1
                  properties:
                    bootDevice:
                      description: BootDeviceConfig overrides the boot order, for
                        the next boot or for good.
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
                      description: VirtualMediaAction inserts or ejects a virtual
                        CD.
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
                maxItems: 100
                minItems: 1
                type: array
            required:
            - machineRef
            - tasks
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
