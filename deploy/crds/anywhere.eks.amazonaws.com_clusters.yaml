---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  name: clusters.anywhere.eks.amazonaws.com
spec:
  group: anywhere.eks.amazonaws.com
  names:
    kind: Cluster
    listKind: ClusterList
    plural: clusters
    singular: cluster
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=='Ready')].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].reason
      name: Reason
      type: string
    - jsonPath: .status.kubernetesVersion
      name: Version
      type: string
    - jsonPath: .status.endpoint
      name: Endpoint
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Cluster is what the user wants a Kubernetes cluster to be.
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
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            description: ClusterStatus is what the controller knows of a cluster.
            properties:
              adminGroup:
                description: AdminGroup is the group of the kubeconfigs that work,
                  as the cluster last told.
                type: string
              certificatesExpire:
                format: date-time
                type: string
              childrenReconciledGeneration:
                format: int64
                type: integer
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
              consent:
                description: Consent is what the user has agreed to. It is in the
                  status, so that no copy of the Cluster has it.
                properties:
                  grants:
                    items:
                      description: Grant lets a machine be taken out of the cluster.
                      properties:
                        adoptInto:
                          description: AdoptInto is for a machine that is a node already,
                            and is left as it is. It names its group, or is AnyWorkers.
                          type: string
                        erase:
                          description: Erase lets it be installed too, and Reimage
                            even over an install that this store does not know.
                          type: boolean
                        install:
                          description: Install is the id of its last finished install,
                            if it has one.
                          type: string
                        mac:
                          type: string
                        machine:
                          type: string
                        reimage:
                          type: boolean
                        replace:
                          description: Replace takes a control plane node out, though
                            nothing in the file asks for that.
                          type: boolean
                      required:
                      - mac
                      - machine
                      type: object
                    type: array
                  pastApprovals:
                    description: PastApprovals are the names that have ever counted.
                    items:
                      type: string
                    type: array
                  plan:
                    description: Plan is the ID of the plan for which the Grants were
                      given.
                    type: string
                  requested:
                    description: |-
                      Requested is set by a command, whose Grants are for the plan that it has just stored.
                      The controller tries again what has failed, and clears it.
                    type: boolean
                  seenApprovals:
                    description: SeenApprovals are the names that stand in the annotation
                      and count no more.
                    items:
                      type: string
                    type: array
                  takeover:
                    description: Takeover is set until a cluster that this store did
                      not make is Ready in it.
                    properties:
                      backup:
                        description: Backup tells the backup that this is from by
                          its time.
                        type: string
                      data:
                        description: Data is the path of the archive that its control
                          plane node is installed with. It is empty if that node runs
                          on.
                        type: string
                      hasEncryptionKey:
                        description: HasEncryptionKey says that the keys include the
                          one with which its Secrets are encrypted.
                        type: boolean
                      holder:
                        description: Holder is what holds the endpoint of a control
                          plane of several nodes that runs on.
                        type: string
                      isHardened:
                        description: IsHardened says that the nodes that run on have
                          the defaults which earlier releases did not give.
                        type: boolean
                      nodeService:
                        description: NodeService is what NodeRecord.Service is for
                          the nodes that run on.
                        type: string
                    type: object
                  withdrawn:
                    description: Withdrawn says that a command was cut short, so that
                      even an Available machine needs a Grant.
                    type: boolean
                type: object
              endpoint:
                type: string
              failureMessage:
                type: string
              failureReason:
                description: FailureReason and FailureMessage say what the user has
                  to mend.
                type: string
              installedAttachments:
                description: InstalledAttachments is the version of the Secrets from
                  which the add-ons were last applied.
                type: string
              kubernetesVersion:
                type: string
              nodeLabels:
                additionalProperties:
                  additionalProperties:
                    type: string
                  type: object
                description: NodeLabels are those that each group's nodes have been
                  given.
                type: object
              nodes:
                additionalProperties:
                  description: NodeRecord is what a node has of the things that change
                    in place.
                  properties:
                    change:
                      description: Change is under way, or has failed.
                      properties:
                        failure:
                          type: string
                        id:
                          type: string
                        to:
                          description: To is a digest of the record that the node
                            is to have.
                          type: string
                      required:
                      - id
                      - to
                      type: object
                    kubernetesVersion:
                      type: string
                    nameServers:
                      items:
                        type: string
                      type: array
                    osPackages:
                      description: OSPackages is the spec's name for the last update
                        of its OS.
                      type: string
                    service:
                      description: Service is a digest of the revision and the settings
                        of its ingot-node. It is empty if it has none.
                      type: string
                    settings:
                      description: Settings is a digest of the cluster file's. It
                        is empty if the node is known to differ.
                      type: string
                    sharesEndpoint:
                      description: SharesEndpoint says that a control plane node lets
                        others take the endpoint over.
                      type: boolean
                    taints:
                      description: Taints are those that the last change gave it.
                      items:
                        description: |-
                          The node this Taint is attached to has the "effect" on
                          any pod that does not tolerate the Taint.
                        properties:
                          effect:
                            description: |-
                              Required. The effect of the taint on pods
                              that do not tolerate the taint.
                              Valid effects are NoSchedule, PreferNoSchedule and NoExecute.
                            type: string
                          key:
                            description: Required. The taint key to be applied to
                              a node.
                            type: string
                          timeAdded:
                            description: TimeAdded represents the time at which the
                              taint was added.
                            format: date-time
                            type: string
                          value:
                            description: The taint value corresponding to the taint
                              key.
                            type: string
                        required:
                        - effect
                        - key
                        type: object
                      type: array
                  type: object
                description: Nodes has what each node has been given, by the name
                  of its Machine.
                type: object
              observedGeneration:
                format: int64
                type: integer
              permits:
                description: Permits are the only machines that the provider may erase
                  for this cluster.
                items:
                  description: Permit lets the provider install a machine, or adopt
                    it.
                  properties:
                    adopt:
                      type: boolean
                    group:
                      description: Group names the KubeadmControlPlane or MachineDeployment
                        that may take it.
                      type: string
                    install:
                      description: Install is the id of its last finished install,
                        if it has one.
                      type: string
                    mac:
                      type: string
                    machine:
                      type: string
                    reimage:
                      type: boolean
                  required:
                  - group
                  - mac
                  - machine
                  type: object
                type: array
              plan:
                description: Plan waits for consent. It is absent if nothing does.
                properties:
                  id:
                    description: ID changes with the groups' counts and settings.
                    type: string
                  losses:
                    items:
                      description: Loss is what one machine stands to lose.
                      properties:
                        description:
                          type: string
                        machine:
                          type: string
                      required:
                      - description
                      - machine
                      type: object
                    type: array
                required:
                - id
                - losses
                type: object
              reconciledGeneration:
                description: |-
                  ReconciledGeneration is the last that was carried out, and ChildrenReconciledGeneration
                  the sum of the generations of its configs at that time.
                format: int64
                type: integer
              refusedMachines:
                description: RefusedMachines are those that the failure tells the
                  user to name with --reimage.
                items:
                  type: string
                type: array
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
