---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  name: workflows.tinkerbell.org
spec:
  group: tinkerbell.org
  names:
    categories:
    - tinkerbell
    kind: Workflow
    listKind: WorkflowList
    plural: workflows
    shortNames:
    - wf
    singular: workflow
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.templateRef
      name: Template
      type: string
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .status.currentState.taskName
      name: Task
      priority: 1
      type: string
    - jsonPath: .status.currentState.actionName
      name: Action
      type: string
    - jsonPath: .status.agentID
      name: Agent
      type: string
    - jsonPath: .spec.hardwareRef
      name: Hardware
      type: string
    - jsonPath: .status.templateRendering
      name: Template-Rendering
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Workflow is one run of a Template on a machine.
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
            description: WorkflowSpec names a Template and Hardware in the Workflow's
              own namespace.
            properties:
              bootOptions:
                description: BootOptions says what Ingot does to the Hardware around
                  a Workflow.
                properties:
                  bootMode:
                    description: BootMode has the Hardware's BMC start the machine.
                    enum:
                    - netboot
                    - isoboot
                    - iso
                    - customboot
                    - stick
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
                    description: ISOURL is what the BMC mounts under isoboot. If it
                      is left out, that is the ISO that Ingot serves for the machine.
                    type: string
                  toggleAllowNetboot:
                    description: ToggleAllowNetboot turns allowPXE on before the actions,
                      and off after they succeed.
                    type: boolean
                type: object
              disabled:
                description: Disabled keeps the Workflow from being rendered or run.
                type: boolean
              hardwareMap:
                additionalProperties:
                  type: string
                description: HardwareMap holds values for the template. By habit,
                  device_1 is the MAC.
                type: object
              hardwareRef:
                type: string
              templateRef:
                type: string
            type: object
          status:
            description: WorkflowStatus holds the rendered tasks and how far they
              have come.
            properties:
              agentID:
                description: AgentID is the MAC of the machine whose turn it is.
                type: string
              bootOptions:
                description: BootOptionsStatus records which boot options have been
                  carried out.
                properties:
                  allowNetboot:
                    description: AllowNetbootStatus records the changes made to allowPXE.
                    properties:
                      toggledFalse:
                        type: boolean
                      toggledTrue:
                        type: boolean
                    type: object
                  jobs:
                    additionalProperties:
                      description: JobStatus records how far one BMC Job has come.
                      properties:
                        complete:
                          type: boolean
                        existingJobDeleted:
                          type: boolean
                        uid:
                          description: |-
                            UID is a type that holds unique ID values, including UUIDs.  Because we
                            don't ONLY use UUIDs, this is an alias to string.  Being a type captures
                            intent and helps make sure that UIDs and names do not get conflated.
                          type: string
                      type: object
                    description: Jobs holds the Workflow's BMC Jobs by name.
                    type: object
                type: object
              conditions:
                items:
                  description: WorkflowCondition is one observation about a Workflow.
                  properties:
                    message:
                      type: string
                    reason:
                      type: string
                    status:
                      type: string
                    time:
                      format: date-time
                      type: string
                    type:
                      type: string
                  required:
                  - status
                  - type
                  type: object
                type: array
              currentState:
                description: CurrentState names the action that last changed.
                properties:
                  actionID:
                    type: string
                  actionName:
                    type: string
                  agentID:
                    type: string
                  state:
                    description: WorkflowState is the state of a Workflow or of one
                      of its actions.
                    type: string
                  taskID:
                    type: string
                  taskName:
                    type: string
                type: object
              globalExecutionStop:
                format: date-time
                type: string
              globalTimeout:
                description: GlobalTimeout is in seconds, and counts from the start
                  of the first action.
                format: int64
                type: integer
              state:
                description: WorkflowState is the state of a Workflow or of one of
                  its actions.
                type: string
              tasks:
                items:
                  description: Task is a list of actions that one machine runs in
                    order.
                  properties:
                    actions:
                      items:
                        description: Action is one step of a Task.
                        properties:
                          command:
                            items:
                              type: string
                            type: array
                          environment:
                            additionalProperties:
                              type: string
                            type: object
                          executionDuration:
                            type: string
                          executionStart:
                            format: date-time
                            type: string
                          executionStop:
                            format: date-time
                            type: string
                          id:
                            type: string
                          image:
                            type: string
                          message:
                            description: Message is what the action found, or why
                              it failed.
                            type: string
                          name:
                            type: string
                          namespaces:
                            description: ActionNamespaces names the namespaces that
                              an action's container joins.
                            properties:
                              network:
                                type: string
                              pid:
                                type: string
                            type: object
                          pid:
                            type: string
                          state:
                            description: WorkflowState is the state of a Workflow
                              or of one of its actions.
                            type: string
                          timeout:
                            description: Timeout is in seconds. Zero means none.
                            format: int64
                            type: integer
                          volumes:
                            items:
                              type: string
                            type: array
                        required:
                        - id
                        type: object
                      type: array
                    agentID:
                      type: string
                    environment:
                      additionalProperties:
                        type: string
                      type: object
                    id:
                      type: string
                    name:
                      type: string
                    needsUserData:
                      description: NeedsUserData says that the task, or the OS that
                        it installs, may ask the metadata service for user data.
                      type: boolean
                    tokenDigest:
                      description: TokenDigest is the SHA-256 digest of the token
                        that the task's agent holds.
                      type: string
                    userDataFetched:
                      description: UserDataFetched is when the machine first did so
                        after its last task.
                      format: date-time
                      type: string
                    volumes:
                      items:
                        type: string
                      type: array
                  required:
                  - actions
                  - agentID
                  - id
                  - name
                  type: object
                type: array
              templateRendering:
                description: TemplateRendering is "successful" or "failed".
                type: string
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
