---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  labels:
    clusterctl.cluster.x-k8s.io: ""
    clusterctl.cluster.x-k8s.io/move: ""
  name: hardware.tinkerbell.org
spec:
  group: tinkerbell.org
  names:
    categories:
    - tinkerbell
    kind: Hardware
    listKind: HardwareList
    plural: hardware
    shortNames:
    - hw
    singular: hardware
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .spec.interfaces[0].dhcp.mac
      name: MAC
      type: string
    - jsonPath: .spec.interfaces[0].dhcp.ip.address
      name: Address
      type: string
    - jsonPath: .metadata.labels.v1alpha1\.tinkerbell\.org/ownerName
      name: Owner
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Hardware is one physical machine.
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
            description: HardwareSpec describes a machine's NICs, disks and BMC.
            properties:
              agentID:
                type: string
              auto:
                description: AutoCapabilities is what may happen to a machine unasked.
                properties:
                  enrollmentEnabled:
                    description: EnrollmentEnabled lets a WorkflowRuleSet give it
                      a Workflow, as if it were not listed.
                    type: boolean
                type: object
              bmcRef:
                description: |-
                  TypedLocalObjectReference contains enough information to let you locate the
                  typed referenced object inside the same namespace.
                properties:
                  apiGroup:
                    description: |-
                      APIGroup is the group for the resource being referenced.
                      If APIGroup is not specified, the specified Kind must be in the core API group.
                      For any other third-party types, APIGroup is required.
                    type: string
                  kind:
                    description: Kind is the type of resource being referenced
                    type: string
                  name:
                    description: Name is the name of resource being referenced
                    type: string
                required:
                - kind
                - name
                type: object
                x-kubernetes-map-type: atomic
              disks:
                items:
                  description: Disk names one disk, or the two of a mirror as mirror:A|B.
                  properties:
                    device:
                      type: string
                  type: object
                type: array
              interfaces:
                items:
                  description: Interface is one NIC.
                  properties:
                    dhcp:
                      description: DHCP is a NIC's reservation.
                      properties:
                        arch:
                          type: string
                        bond_mode:
                          description: BondMode is Ingot's own. With active-backup
                            or 802.3ad, this port and OtherPorts are one bond.
                          type: string
                        boot_file_name:
                          type: string
                        classless_static_routes:
                          items:
                            description: ClasslessStaticRoute is one route of DHCP
                              option 121.
                            properties:
                              destination_descriptor:
                                type: string
                              router:
                                type: string
                            required:
                            - destination_descriptor
                            - router
                            type: object
                          type: array
                        domain_name:
                          type: string
                        hostname:
                          type: string
                        iface_name:
                          type: string
                        ip:
                          description: IP is an address with its subnet and gateway.
                          properties:
                            address:
                              type: string
                            family:
                              format: int64
                              type: integer
                            gateway:
                              type: string
                            netmask:
                              type: string
                          type: object
                        ipv6:
                          description: IPv6 is Ingot's own. The installed OS has it
                            beside IP.
                          properties:
                            address:
                              description: Address has its prefix length, as in fd00:1::11/64.
                              type: string
                            gateway:
                              type: string
                          required:
                          - address
                          type: object
                        lease_time:
                          description: LeaseTime is in seconds.
                          format: int64
                          type: integer
                        mac:
                          pattern: ^([0-9a-f]{2}:){5}[0-9a-f]{2}$
                          type: string
                        mtu:
                          description: MTU is Ingot's own. It is in bytes.
                          type: integer
                        name_servers:
                          items:
                            type: string
                          type: array
                        other_ports:
                          description: OtherPorts is Ingot's own. It has the MACs
                            of the ports that may boot the machine in place of this
                            one.
                          items:
                            type: string
                          type: array
                        tftp_server_name:
                          description: TFTPServerName and BootFileName, set together,
                            replace Ingot's own loaders.
                          type: string
                        time_servers:
                          items:
                            type: string
                          type: array
                        uefi:
                          type: boolean
                        vlan_id:
                          type: string
                      type: object
                    disableDhcp:
                      description: DisableDHCP makes Ingot ignore this NIC's DHCP
                        requests.
                      type: boolean
                    isoboot:
                      description: Isoboot is stored, and not served.
                      properties:
                        sourceISO:
                          type: string
                      type: object
                    netboot:
                      description: Netboot says whether and what a NIC may boot.
                      properties:
                        allowPXE:
                          type: boolean
                        allowWorkflow:
                          type: boolean
                        ipxe:
                          description: IPXE replaces the loader or the boot script
                            of one NIC.
                          properties:
                            binary:
                              type: string
                            contents:
                              type: string
                            url:
                              type: string
                          type: object
                        osie:
                          description: OSIE replaces the in-memory OS of one NIC,
                            or adds to its kernel arguments.
                          properties:
                            baseURL:
                              type: string
                            initrd:
                              type: string
                            kernel:
                              type: string
                            kernelParams:
                              items:
                                type: string
                              type: array
                          type: object
                        pxelinux:
                          description: PXELINUX is stored, and not served.
                          properties:
                            config:
                              type: string
                          type: object
                        rpi:
                          description: RPI is stored, and not served.
                          properties:
                            configTxt:
                              type: string
                            firmwarePath:
                              type: string
                            serialNum:
                              type: string
                          required:
                          - serialNum
                          type: object
                      type: object
                  type: object
                type: array
              metadata:
                description: HardwareMetadata holds facts about a machine for templates
                  to read.
                properties:
                  bonding_mode:
                    format: int64
                    type: integer
                  custom:
                    description: MetadataCustom holds what a site adds.
                    properties:
                      preinstalled_operating_system_version:
                        description: MetadataInstanceOperatingSystem names an installed
                          OS.
                        properties:
                          distro:
                            type: string
                          image_tag:
                            type: string
                          os_slug:
                            type: string
                          slug:
                            type: string
                          version:
                            type: string
                        type: object
                      private_subnets:
                        items:
                          type: string
                        type: array
                    type: object
                  facility:
                    description: MetadataFacility says where a machine stands and
                      what kind it is.
                    properties:
                      facility_code:
                        type: string
                      plan_slug:
                        type: string
                      plan_version_slug:
                        type: string
                    type: object
                  instance:
                    description: MetadataInstance describes what runs on a machine.
                    properties:
                      allow_pxe:
                        type: boolean
                      always_pxe:
                        type: boolean
                      crypted_root_password:
                        type: string
                      hostname:
                        type: string
                      id:
                        type: string
                      ips:
                        items:
                          description: MetadataInstanceIP is one address of an installed
                            OS.
                          properties:
                            address:
                              type: string
                            family:
                              format: int64
                              type: integer
                            gateway:
                              type: string
                            management:
                              type: boolean
                            netmask:
                              type: string
                            public:
                              type: boolean
                          type: object
                        type: array
                      ipxe_script_url:
                        type: string
                      network_ready:
                        type: boolean
                      operating_system:
                        description: MetadataInstanceOperatingSystem names an installed
                          OS.
                        properties:
                          distro:
                            type: string
                          image_tag:
                            type: string
                          os_slug:
                            type: string
                          slug:
                            type: string
                          version:
                            type: string
                        type: object
                      rescue:
                        type: boolean
                      ssh_keys:
                        items:
                          type: string
                        type: array
                      state:
                        type: string
                      storage:
                        description: MetadataInstanceStorage is a layout of disks,
                          which actions read from the metadata service.
                        properties:
                          disks:
                            items:
                              description: MetadataInstanceStorageDisk is one disk's
                                partition table.
                              properties:
                                device:
                                  type: string
                                partitions:
                                  items:
                                    description: MetadataInstanceStorageDiskPartition
                                      is one partition.
                                    properties:
                                      label:
                                        type: string
                                      number:
                                        format: int64
                                        type: integer
                                      size:
                                        format: int64
                                        type: integer
                                      start:
                                        format: int64
                                        type: integer
                                      type_guid:
                                        type: string
                                    type: object
                                  type: array
                                wipe_table:
                                  type: boolean
                              type: object
                            type: array
                          filesystems:
                            items:
                              description: MetadataInstanceStorageFilesystem is one
                                file system.
                              properties:
                                mount:
                                  description: MetadataInstanceStorageMount says where
                                    a file system lies and what it holds.
                                  properties:
                                    create:
                                      description: MetadataInstanceStorageMountFilesystemOptions
                                        says how a file system is made.
                                      properties:
                                        force:
                                          type: boolean
                                        options:
                                          items:
                                            type: string
                                          type: array
                                      type: object
                                    device:
                                      type: string
                                    files:
                                      items:
                                        description: MetadataInstanceStorageFile is
                                          one file.
                                        properties:
                                          contents:
                                            type: string
                                          gid:
                                            format: int64
                                            type: integer
                                          mode:
                                            format: int64
                                            type: integer
                                          path:
                                            type: string
                                          uid:
                                            format: int64
                                            type: integer
                                        type: object
                                      type: array
                                    format:
                                      type: string
                                    point:
                                      type: string
                                  type: object
                              type: object
                            type: array
                          raid:
                            items:
                              description: MetadataInstanceStorageRAID is one software
                                array.
                              properties:
                                devices:
                                  items:
                                    type: string
                                  type: array
                                level:
                                  type: string
                                name:
                                  type: string
                                spare:
                                  format: int64
                                  type: integer
                              type: object
                            type: array
                        type: object
                      tags:
                        items:
                          type: string
                        type: array
                      userdata:
                        type: string
                    type: object
                  manufacturer:
                    description: MetadataManufacturer names a machine's maker.
                    properties:
                      id:
                        type: string
                      slug:
                        type: string
                    type: object
                  state:
                    type: string
                type: object
              references:
                additionalProperties:
                  description: Reference names another object. Ingot lets no template
                    read it.
                  properties:
                    group:
                      type: string
                    name:
                      type: string
                    namespace:
                      type: string
                    resource:
                      type: string
                    version:
                      type: string
                  type: object
                type: object
              resources:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                type: object
              rowDigest:
                description: RowDigest is set on Hardware that a row of hardware.csv
                  made, and tells when that row has changed.
                type: string
              tinkVersion:
                format: int64
                type: integer
              userData:
                type: string
              vendorData:
                type: string
              volumeDisk:
                description: VolumeDisk names a disk for a node's local volumes, which
                  no install erases.
                type: string
            type: object
          status:
            default: {}
            description: HardwareStatus is a machine's observed state.
            properties:
              attributes:
                description: Attributes has under inBand what HookOS last found out
                  about the machine. Other programs' keys are kept as they came.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              bootPort:
                description: BootPort is the MAC of the port from which a machine
                  that has several last started HookOS.
                type: string
              bootsFromISO:
                description: BootsFromISO says that its last install started from
                  an ISO, as a wipe of it then does too.
                type: boolean
              conditions:
                description: Conditions has Valid if the checks have found anything,
                  so that sound Hardware takes no second write.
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
              installs:
                description: Installs are what this store has had written to the machine's
                  disks, and has not seen erased since.
                items:
                  description: Install is an image on one disk of a machine.
                  properties:
                    cluster:
                      description: Cluster is the cluster whose node it made. It is
                        empty for a user's own Workflow.
                      type: string
                    device:
                      description: Device is the name that the template gave the disk,
                        such as /dev/sda.
                      type: string
                    drive:
                      description: Drive is the disk's lasting name under /dev/disk/by-id.
                        It is empty if that is not known.
                      type: string
                    finished:
                      description: Finished is set once the disk can boot. Only then
                        does the record vouch for the id on the disk.
                      type: boolean
                    id:
                      description: 'ID is what the install leaves on the disk: its
                        Workflow''s UID, a slash, and its task''s id.'
                      type: string
                  required:
                  - id
                  type: object
                type: array
              phase:
                default: Available
                description: Phase has a default, so that listing a machine takes
                  one write.
                enum:
                - Available
                - Claimed
                - Installing
                - Installed
                - Node
                - Released
                - Wiping
                - Failed
                type: string
              refused:
                description: Refused says that a command has left the machine alone
                  and named it, so that a bare --reimage covers it.
                type: boolean
              sshHostKeys:
                description: SSHHostKeys are the public keys of the installed OS,
                  as its agent reported them.
                items:
                  type: string
                type: array
              state:
                description: State is Error while the condition Valid is false.
                type: string
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
