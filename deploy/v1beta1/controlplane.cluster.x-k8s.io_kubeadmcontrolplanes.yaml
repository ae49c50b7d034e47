---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  name: kubeadmcontrolplanes.controlplane.cluster.x-k8s.io
spec:
  group: controlplane.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: KubeadmControlPlane
    listKind: KubeadmControlPlaneList
    plural: kubeadmcontrolplanes
    shortNames:
    - kcp
    singular: kubeadmcontrolplane
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - description: Cluster
      jsonPath: .metadata.labels['cluster\.x-k8s\.io/cluster-name']
      name: Cluster
      type: string
    - description: This denotes whether or not the control plane has the uploaded
        kubeadm-config configmap
      jsonPath: .status.initialized
      name: Initialized
      type: boolean
    - description: KubeadmControlPlane API Server is ready to receive requests
      jsonPath: .status.ready
      name: API Server Available
      type: boolean
    - description: Total number of machines desired by this control plane
      jsonPath: .spec.replicas
      name: Desired
      priority: 10
      type: integer
    - description: Total number of non-terminated machines targeted by this control
        plane
      jsonPath: .status.replicas
      name: Replicas
      type: integer
    - description: Total number of fully running and ready control plane machines
      jsonPath: .status.readyReplicas
      name: Ready
      type: integer
    - description: Total number of non-terminated machines targeted by this control
        plane that have the desired template spec
      jsonPath: .status.updatedReplicas
      name: Updated
      type: integer
    - description: Total number of unavailable machines targeted by this control plane
      jsonPath: .status.unavailableReplicas
      name: Unavailable
      type: integer
    - description: Time duration since creation of KubeadmControlPlane
      jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - description: Kubernetes version associated with this control plane
      jsonPath: .spec.version
      name: Version
      type: string
    deprecated: true
    name: v1beta1
    schema:
      openAPIV3Schema:
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              kubeadmConfigSpec:
                properties:
                  bootCommands:
                    items:
                      maxLength: 10240
                      minLength: 1
                      type: string
                    maxItems: 1000
                    type: array
                  clusterConfiguration:
                    properties:
                      apiServer:
                        properties:
                          certSANs:
                            items:
                              maxLength: 253
                              minLength: 1
                              type: string
                            maxItems: 100
                            type: array
                          extraArgs:
                            additionalProperties:
                              type: string
                            type: object
                          extraEnvs:
                            items:
                              properties:
                                name:
                                  type: string
                                value:
                                  type: string
                                valueFrom:
                                  properties:
                                    configMapKeyRef:
                                      properties:
                                        key:
                                          type: string
                                        name:
                                          default: ""
                                          type: string
                                        optional:
                                          type: boolean
                                      required:
                                      - key
                                      type: object
                                      x-kubernetes-map-type: atomic
                                    fieldRef:
                                      properties:
                                        apiVersion:
                                          type: string
                                        fieldPath:
                                          type: string
                                      required:
                                      - fieldPath
                                      type: object
                                      x-kubernetes-map-type: atomic
                                    fileKeyRef:
                                      properties:
                                        key:
                                          type: string
                                        optional:
                                          default: false
                                          type: boolean
                                        path:
                                          type: string
                                        volumeName:
                                          type: string
                                      required:
                                      - key
                                      - path
                                      - volumeName
                                      type: object
                                      x-kubernetes-map-type: atomic
                                    resourceFieldRef:
                                      properties:
                                        containerName:
                                          type: string
                                        divisor:
                                          anyOf:
                                          - type: integer
                                          - type: string
                                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                          x-kubernetes-int-or-string: true
                                        resource:
                                          type: string
                                      required:
                                      - resource
                                      type: object
                                      x-kubernetes-map-type: atomic
                                    secretKeyRef:
                                      properties:
                                        key:
                                          type: string
                                        name:
                                          default: ""
                                          type: string
                                        optional:
                                          type: boolean
                                      required:
                                      - key
                                      type: object
                                      x-kubernetes-map-type: atomic
                                  type: object
                              required:
                              - name
                              type: object
                            maxItems: 100
                            type: array
                          extraVolumes:
                            items:
                              properties:
                                hostPath:
                                  maxLength: 512
                                  minLength: 1
                                  type: string
                                mountPath:
                                  maxLength: 512
                                  minLength: 1
                                  type: string
                                name:
                                  maxLength: 512
                                  minLength: 1
                                  type: string
                                pathType:
                                  type: string
                                readOnly:
                                  type: boolean
                              required:
                              - hostPath
                              - mountPath
                              - name
                              type: object
                            maxItems: 100
                            type: array
                          timeoutForControlPlane:
                            type: string
                        type: object
                      apiVersion:
                        type: string
                      caCertificateValidityPeriodDays:
                        format: int32
                        maximum: 36500
                        minimum: 1
                        type: integer
                      certificateValidityPeriodDays:
                        format: int32
                        maximum: 1095
                        minimum: 1
                        type: integer
                      certificatesDir:
                        maxLength: 512
                        minLength: 1
                        type: string
                      clusterName:
                        maxLength: 63
                        minLength: 1
                        type: string
                      controlPlaneEndpoint:
                        maxLength: 512
                        minLength: 1
                        type: string
                      controllerManager:
                        properties:
                          extraArgs:
                            additionalProperties:
                              type: string
                            type: object
                          extraEnvs:
                            items:
                              properties:
                                name:
                                  type: string
                                value:
                                  type: string
                                valueFrom:
                                  properties:
                                    configMapKeyRef:
                                      properties:
                                        key:
                                          type: string
                                        name:
                                          default: ""
                                          type: string
                                        optional:
                                          type: boolean
                                      required:
                                      - key
                                      type: object
                                      x-kubernetes-map-type: atomic
                                    fieldRef:
                                      properties:
                                        apiVersion:
                                          type: string
                                        fieldPath:
                                          type: string
                                      required:
                                      - fieldPath
                                      type: object
                                      x-kubernetes-map-type: atomic
                                    fileKeyRef:
                                      properties:
                                        key:
                                          type: string
                                        optional:
                                          default: false
                                          type: boolean
                                        path:
                                          type: string
                                        volumeName:
                                          type: string
                                      required:
                                      - key
                                      - path
                                      - volumeName
                                      type: object
                                      x-kubernetes-map-type: atomic
                                    resourceFieldRef:
                                      properties:
                                        containerName:
                                          type: string
                                        divisor:
                                          anyOf:
                                          - type: integer
                                          - type: string
                                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                          x-kubernetes-int-or-string: true
                                        resource:
                                          type: string
                                      required:
                                      - resource
                                      type: object
                                      x-kubernetes-map-type: atomic
                                    secretKeyRef:
                                      properties:
                                        key:
                                          type: string
                                        name:
                                          default: ""
                                          type: string
                                        optional:
                                          type: boolean
                                      required:
                                      - key
                                      type: object
                                      x-kubernetes-map-type: atomic
                                  type: object
                              required:
                              - name
                              type: object
                            maxItems: 100
                            type: array
                          extraVolumes:
                            items:
                              properties:
                                hostPath:
                                  maxLength: 512
                                  minLength: 1
                                  type: string
                                mountPath:
                                  maxLength: 512
                                  minLength: 1
                                  type: string
                                name:
                                  maxLength: 512
                                  minLength: 1
                                  type: string
                                pathType:
                                  type: string
                                readOnly:
                                  type: boolean
                              required:
                              - hostPath
                              - mountPath
                              - name
                              type: object
                            maxItems: 100
                            type: array
                        type: object
                      dns:
                        properties:
                          imageRepository:
                            maxLength: 512
                            minLength: 1
                            type: string
                          imageTag:
                            maxLength: 256
                            minLength: 1
                            type: string
                        type: object
                      encryptionAlgorithm:
                        enum:
                        - ECDSA-P256
                        - ECDSA-P384
                        - RSA-2048
                        - RSA-3072
                        - RSA-4096
                        type: string
                      etcd:
                        properties:
                          external:
                            properties:
                              caFile:
                                maxLength: 512
                                minLength: 1
                                type: string
                              certFile:
                                maxLength: 512
                                minLength: 1
                                type: string
                              endpoints:
                                items:
                                  maxLength: 512
                                  minLength: 1
                                  type: string
                                maxItems: 50
                                type: array
                              keyFile:
                                maxLength: 512
                                minLength: 1
                                type: string
                            required:
                            - caFile
                            - certFile
                            - endpoints
                            - keyFile
                            type: object
                          local:
                            properties:
                              dataDir:
                                maxLength: 512
                                minLength: 1
                                type: string
                              extraArgs:
                                additionalProperties:
                                  type: string
                                type: object
                              extraEnvs:
                                items:
                                  properties:
                                    name:
                                      type: string
                                    value:
                                      type: string
                                    valueFrom:
                                      properties:
                                        configMapKeyRef:
                                          properties:
                                            key:
                                              type: string
                                            name:
                                              default: ""
                                              type: string
                                            optional:
                                              type: boolean
                                          required:
                                          - key
                                          type: object
                                          x-kubernetes-map-type: atomic
                                        fieldRef:
                                          properties:
                                            apiVersion:
                                              type: string
                                            fieldPath:
                                              type: string
                                          required:
                                          - fieldPath
                                          type: object
                                          x-kubernetes-map-type: atomic
                                        fileKeyRef:
                                          properties:
                                            key:
                                              type: string
                                            optional:
                                              default: false
                                              type: boolean
                                            path:
                                              type: string
                                            volumeName:
                                              type: string
                                          required:
                                          - key
                                          - path
                                          - volumeName
                                          type: object
                                          x-kubernetes-map-type: atomic
                                        resourceFieldRef:
                                          properties:
                                            containerName:
                                              type: string
                                            divisor:
                                              anyOf:
                                              - type: integer
                                              - type: string
                                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                              x-kubernetes-int-or-string: true
                                            resource:
                                              type: string
                                          required:
                                          - resource
                                          type: object
                                          x-kubernetes-map-type: atomic
                                        secretKeyRef:
                                          properties:
                                            key:
                                              type: string
                                            name:
                                              default: ""
                                              type: string
                                            optional:
                                              type: boolean
                                          required:
                                          - key
                                          type: object
                                          x-kubernetes-map-type: atomic
                                      type: object
                                  required:
                                  - name
                                  type: object
                                maxItems: 100
                                type: array
                              imageRepository:
                                maxLength: 512
                                minLength: 1
                                type: string
                              imageTag:
                                maxLength: 256
                                minLength: 1
                                type: string
                              peerCertSANs:
                                items:
                                  maxLength: 253
                                  minLength: 1
                                  type: string
                                maxItems: 100
                                type: array
                              serverCertSANs:
                                items:
                                  maxLength: 253
                                  minLength: 1
                                  type: string
                                maxItems: 100
                                type: array
                            type: object
                        type: object
                      featureGates:
                        additionalProperties:
                          type: boolean
                        type: object
                      imageRepository:
                        maxLength: 512
                        minLength: 1
                        type: string
                      kind:
                        type: string
                      kubernetesVersion:
                        maxLength: 256
                        minLength: 1
                        type: string
                      networking:
                        properties:
                          dnsDomain:
                            maxLength: 253
                            minLength: 1
                            type: string
                          podSubnet:
                            maxLength: 1024
                            minLength: 1
                            type: string
                          serviceSubnet:
                            maxLength: 1024
                            minLength: 1
                            type: string
                        type: object
                      scheduler:
                        properties:
                          extraArgs:
                            additionalProperties:
                              type: string
                            type: object
                          extraEnvs:
                            items:
                              properties:
                                name:
                                  type: string
                                value:
                                  type: string
                                valueFrom:
                                  properties:
                                    configMapKeyRef:
                                      properties:
                                        key:
                                          type: string
                                        name:
                                          default: ""
                                          type: string
                                        optional:
                                          type: boolean
                                      required:
                                      - key
                                      type: object
                                      x-kubernetes-map-type: atomic
                                    fieldRef:
                                      properties:
                                        apiVersion:
                                          type: string
                                        fieldPath:
                                          type: string
                                      required:
                                      - fieldPath
                                      type: object
                                      x-kubernetes-map-type: atomic
                                    fileKeyRef:
                                      properties:
                                        key:
                                          type: string
                                        optional:
                                          default: false
                                          type: boolean
                                        path:
                                          type: string
                                        volumeName:
                                          type: string
                                      required:
                                      - key
                                      - path
                                      - volumeName
                                      type: object
                                      x-kubernetes-map-type: atomic
                                    resourceFieldRef:
                                      properties:
                                        containerName:
                                          type: string
                                        divisor:
                                          anyOf:
                                          - type: integer
                                          - type: string
                                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                          x-kubernetes-int-or-string: true
                                        resource:
                                          type: string
                                      required:
                                      - resource
                                      type: object
                                      x-kubernetes-map-type: atomic
                                    secretKeyRef:
                                      properties:
                                        key:
                                          type: string
                                        name:
                                          default: ""
                                          type: string
                                        optional:
                                          type: boolean
                                      required:
                                      - key
                                      type: object
                                      x-kubernetes-map-type: atomic
                                  type: object
                              required:
                              - name
                              type: object
                            maxItems: 100
                            type: array
                          extraVolumes:
                            items:
                              properties:
                                hostPath:
                                  maxLength: 512
                                  minLength: 1
                                  type: string
                                mountPath:
                                  maxLength: 512
                                  minLength: 1
                                  type: string
                                name:
                                  maxLength: 512
                                  minLength: 1
                                  type: string
                                pathType:
                                  type: string
                                readOnly:
                                  type: boolean
                              required:
                              - hostPath
                              - mountPath
                              - name
                              type: object
                            maxItems: 100
                            type: array
                        type: object
                    type: object
                  diskSetup:
                    properties:
                      filesystems:
                        items:
                          properties:
                            device:
                              maxLength: 256
                              minLength: 1
                              type: string
                            extraOpts:
                              items:
                                maxLength: 256
                                minLength: 1
                                type: string
                              maxItems: 100
                              type: array
                            filesystem:
                              maxLength: 128
                              minLength: 1
                              type: string
                            label:
                              maxLength: 512
                              minLength: 1
                              type: string
                            overwrite:
                              type: boolean
                            partition:
                              maxLength: 128
                              minLength: 1
                              type: string
                            replaceFS:
                              maxLength: 128
                              minLength: 1
                              type: string
                          required:
                          - device
                          - filesystem
                          type: object
                        maxItems: 100
                        type: array
                      partitions:
                        items:
                          properties:
                            device:
                              maxLength: 256
                              minLength: 1
                              type: string
                            diskLayout:
                              items:
                                properties:
                                  partitionType:
                                    maxLength: 36
                                    minLength: 1
                                    type: string
                                    x-kubernetes-validations:
                                    - message: partitionType must be one of Linux,
                                        LinuxSwap, LinuxRAID, LVM, Fat32, NTFS, LinuxExtended
                                        or a full GPT partition GUID
                                      rule: self.matches('^(Linux|LinuxSwap|LinuxRAID|LVM|Fat32|NTFS|LinuxExtended|[0-9A-Fa-f]{8}(-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12})$')
                                  percentage:
                                    format: int32
                                    maximum: 100
                                    minimum: 1
                                    type: integer
                                required:
                                - percentage
                                type: object
                              maxItems: 100
                              minItems: 1
                              type: array
                            layout:
                              type: boolean
                            overwrite:
                              type: boolean
                            tableType:
                              enum:
                              - mbr
                              - gpt
                              type: string
                          required:
                          - device
                          - layout
                          type: object
                        maxItems: 100
                        type: array
                    type: object
                  files:
                    items:
                      properties:
                        append:
                          type: boolean
                        content:
                          maxLength: 10240
                          minLength: 1
                          type: string
                        contentFormat:
                          enum:
                          - Raw
                          - Template
                          type: string
                        contentFrom:
                          properties:
                            secret:
                              properties:
                                key:
                                  maxLength: 256
                                  minLength: 1
                                  type: string
                                name:
                                  maxLength: 253
                                  minLength: 1
                                  type: string
                              required:
                              - key
                              - name
                              type: object
                          required:
                          - secret
                          type: object
                        encoding:
                          enum:
                          - base64
                          - gzip
                          - gzip+base64
                          type: string
                        owner:
                          maxLength: 256
                          minLength: 1
                          type: string
                        path:
                          maxLength: 512
                          minLength: 1
                          type: string
                        permissions:
                          maxLength: 16
                          minLength: 1
                          type: string
                      required:
                      - path
                      type: object
                    maxItems: 200
                    type: array
                  format:
                    enum:
                    - cloud-config
                    - ignition
                    type: string
                  ignition:
                    properties:
                      containerLinuxConfig:
                        properties:
                          additionalConfig:
                            maxLength: 32768
                            minLength: 1
                            type: string
                          strict:
                            type: boolean
                        type: object
                    type: object
                  initConfiguration:
                    properties:
                      apiVersion:
                        type: string
                      bootstrapTokens:
                        items:
                          properties:
                            description:
                              maxLength: 512
                              minLength: 1
                              type: string
                            expires:
                              format: date-time
                              type: string
                            groups:
                              items:
                                maxLength: 256
                                minLength: 1
                                type: string
                              maxItems: 100
                              type: array
                            token:
                              type: string
                            ttl:
                              type: string
                            usages:
                              items:
                                maxLength: 256
                                minLength: 1
                                type: string
                              maxItems: 100
                              type: array
                          required:
                          - token
                          type: object
                        maxItems: 100
                        type: array
                      kind:
                        type: string
                      localAPIEndpoint:
                        properties:
                          advertiseAddress:
                            maxLength: 39
                            minLength: 1
                            type: string
                          bindPort:
                            format: int32
                            type: integer
                        type: object
                      nodeRegistration:
                        properties:
                          criSocket:
                            maxLength: 512
                            minLength: 1
                            type: string
                          ignorePreflightErrors:
                            items:
                              maxLength: 512
                              minLength: 1
                              type: string
                            maxItems: 50
                            type: array
                          imagePullPolicy:
                            enum:
                            - Always
                            - IfNotPresent
                            - Never
                            type: string
                          imagePullSerial:
                            type: boolean
                          kubeletExtraArgs:
                            additionalProperties:
                              type: string
                            type: object
                          name:
                            maxLength: 253
                            minLength: 1
                            type: string
                          taints:
                            items:
                              properties:
                                effect:
                                  type: string
                                key:
                                  type: string
                                timeAdded:
                                  format: date-time
                                  type: string
                                value:
                                  type: string
                              required:
                              - effect
                              - key
                              type: object
                            maxItems: 100
                            type: array
                        type: object
                      patches:
                        properties:
                          directory:
                            maxLength: 512
                            minLength: 1
                            type: string
                        type: object
                      skipPhases:
                        items:
                          maxLength: 256
                          minLength: 1
                          type: string
                        maxItems: 50
                        type: array
                    type: object
                  joinConfiguration:
                    properties:
                      apiVersion:
                        type: string
                      caCertPath:
                        maxLength: 512
                        minLength: 1
                        type: string
                      controlPlane:
                        properties:
                          localAPIEndpoint:
                            properties:
                              advertiseAddress:
                                maxLength: 39
                                minLength: 1
                                type: string
                              bindPort:
                                format: int32
                                type: integer
                            type: object
                        type: object
                      discovery:
                        properties:
                          bootstrapToken:
                            properties:
                              apiServerEndpoint:
                                maxLength: 512
                                minLength: 1
                                type: string
                              caCertHashes:
                                items:
                                  maxLength: 512
                                  minLength: 1
                                  type: string
                                maxItems: 100
                                type: array
                              token:
                                maxLength: 512
                                minLength: 1
                                type: string
                              unsafeSkipCAVerification:
                                type: boolean
                            type: object
                          file:
                            properties:
                              kubeConfig:
                                properties:
                                  cluster:
                                    properties:
                                      certificateAuthorityData:
                                        format: byte
                                        maxLength: 51200
                                        minLength: 1
                                        type: string
                                      insecureSkipTLSVerify:
                                        type: boolean
                                      proxyURL:
                                        maxLength: 512
                                        minLength: 1
                                        type: string
                                      server:
                                        maxLength: 512
                                        minLength: 1
                                        type: string
                                      tlsServerName:
                                        maxLength: 512
                                        minLength: 1
                                        type: string
                                    type: object
                                  user:
                                    properties:
                                      authProvider:
                                        properties:
                                          config:
                                            additionalProperties:
                                              type: string
                                            type: object
                                          name:
                                            maxLength: 256
                                            minLength: 1
                                            type: string
                                        required:
                                        - name
                                        type: object
                                      exec:
                                        properties:
                                          apiVersion:
                                            maxLength: 512
                                            minLength: 1
                                            type: string
                                          args:
                                            items:
                                              maxLength: 512
                                              minLength: 1
                                              type: string
                                            maxItems: 100
                                            type: array
                                          command:
                                            maxLength: 1024
                                            minLength: 1
                                            type: string
                                          env:
                                            items:
                                              properties:
                                                name:
                                                  maxLength: 512
                                                  minLength: 1
                                                  type: string
                                                value:
                                                  maxLength: 512
                                                  minLength: 1
                                                  type: string
                                              required:
                                              - name
                                              - value
                                              type: object
                                            maxItems: 100
                                            type: array
                                          provideClusterInfo:
                                            type: boolean
                                        required:
                                        - command
                                        type: object
                                    type: object
                                required:
                                - user
                                type: object
                              kubeConfigPath:
                                maxLength: 512
                                minLength: 1
                                type: string
                            required:
                            - kubeConfigPath
                            type: object
                          timeout:
                            type: string
                          tlsBootstrapToken:
                            maxLength: 512
                            minLength: 1
                            type: string
                        type: object
                      kind:
                        type: string
                      nodeRegistration:
                        properties:
                          criSocket:
                            maxLength: 512
                            minLength: 1
                            type: string
                          ignorePreflightErrors:
                            items:
                              maxLength: 512
                              minLength: 1
                              type: string
                            maxItems: 50
                            type: array
                          imagePullPolicy:
                            enum:
                            - Always
                            - IfNotPresent
                            - Never
                            type: string
                          imagePullSerial:
                            type: boolean
                          kubeletExtraArgs:
                            additionalProperties:
                              type: string
                            type: object
                          name:
                            maxLength: 253
                            minLength: 1
                            type: string
                          taints:
                            items:
                              properties:
                                effect:
                                  type: string
                                key:
                                  type: string
                                timeAdded:
                                  format: date-time
                                  type: string
                                value:
                                  type: string
                              required:
                              - effect
                              - key
                              type: object
                            maxItems: 100
                            type: array
                        type: object
                      patches:
                        properties:
                          directory:
                            maxLength: 512
                            minLength: 1
                            type: string
                        type: object
                      skipPhases:
                        items:
                          maxLength: 256
                          minLength: 1
                          type: string
                        maxItems: 50
                        type: array
                    type: object
                  mounts:
                    items:
                      items:
                        maxLength: 512
                        minLength: 1
                        type: string
                      type: array
                    maxItems: 100
                    type: array
                  ntp:
                    properties:
                      enabled:
                        type: boolean
                      servers:
                        items:
                          maxLength: 512
                          minLength: 1
                          type: string
                        maxItems: 100
                        type: array
                    type: object
                  postKubeadmCommands:
                    items:
                      maxLength: 10240
                      minLength: 1
                      type: string
                    maxItems: 1000
                    type: array
                  preKubeadmCommands:
                    items:
                      maxLength: 10240
                      minLength: 1
                      type: string
                    maxItems: 1000
                    type: array
                  useExperimentalRetryJoin:
                    type: boolean
                  users:
                    items:
                      properties:
                        gecos:
                          maxLength: 256
                          minLength: 1
                          type: string
                        groups:
                          maxLength: 256
                          minLength: 1
                          type: string
                        homeDir:
                          maxLength: 256
                          minLength: 1
                          type: string
                        inactive:
                          type: boolean
                        lockPassword:
                          type: boolean
                        name:
                          maxLength: 256
                          minLength: 1
                          type: string
                        passwd:
                          maxLength: 256
                          minLength: 1
                          type: string
                        passwdFrom:
                          properties:
                            secret:
                              properties:
                                key:
                                  maxLength: 256
                                  minLength: 1
                                  type: string
                                name:
                                  maxLength: 253
                                  minLength: 1
                                  type: string
                              required:
                              - key
                              - name
                              type: object
                          required:
                          - secret
                          type: object
                        primaryGroup:
                          maxLength: 256
                          minLength: 1
                          type: string
                        shell:
                          maxLength: 256
                          minLength: 1
                          type: string
                        sshAuthorizedKeys:
                          items:
                            maxLength: 2048
                            minLength: 1
                            type: string
                          maxItems: 100
                          type: array
                        sudo:
                          maxLength: 256
                          minLength: 1
                          type: string
                      required:
                      - name
                      type: object
                    maxItems: 100
                    type: array
                  verbosity:
                    format: int32
                    type: integer
                type: object
              machineNamingStrategy:
                properties:
                  template:
                    maxLength: 256
                    minLength: 1
                    type: string
                type: object
              machineTemplate:
                properties:
                  infrastructureRef:
                    properties:
                      apiVersion:
                        type: string
                      fieldPath:
                        type: string
                      kind:
                        type: string
                      name:
                        type: string
                      namespace:
                        type: string
                      resourceVersion:
                        type: string
                      uid:
                        type: string
                    type: object
                    x-kubernetes-map-type: atomic
                  metadata:
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        type: object
                      labels:
                        additionalProperties:
                          type: string
                        type: object
                    type: object
                  nodeDeletionTimeout:
                    type: string
                  nodeDrainTimeout:
                    type: string
                  nodeVolumeDetachTimeout:
                    type: string
                  readinessGates:
                    items:
                      properties:
                        conditionType:
                          maxLength: 316
                          minLength: 1
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                          type: string
                        polarity:
                          enum:
                          - Positive
                          - Negative
                          type: string
                      required:
                      - conditionType
                      type: object
                    maxItems: 32
                    type: array
                    x-kubernetes-list-map-keys:
                    - conditionType
                    x-kubernetes-list-type: map
                  taints:
                    items:
                      properties:
                        effect:
                          enum:
                          - NoSchedule
                          - PreferNoSchedule
                          - NoExecute
                          type: string
                        key:
                          maxLength: 317
                          minLength: 1
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*\/)?([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]$
                          type: string
                        propagation:
                          enum:
                          - Always
                          - OnInitialization
                          type: string
                        value:
                          maxLength: 63
                          minLength: 1
                          pattern: ^(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])?$
                          type: string
                      required:
                      - effect
                      - key
                      - propagation
                      type: object
                    maxItems: 64
                    minItems: 1
                    type: array
                    x-kubernetes-list-map-keys:
                    - key
                    - effect
                    x-kubernetes-list-type: map
                required:
                - infrastructureRef
                type: object
              remediationStrategy:
                properties:
                  maxRetry:
                    format: int32
                    type: integer
                  minHealthyPeriod:
                    type: string
                  retryPeriod:
                    type: string
                type: object
              replicas:
                format: int32
                type: integer
              rolloutAfter:
                format: date-time
                type: string
              rolloutBefore:
                properties:
                  certificatesExpiryDays:
                    format: int32
                    type: integer
                type: object
              rolloutStrategy:
                default:
                  rollingUpdate:
                    maxSurge: 1
                  type: RollingUpdate
                properties:
                  rollingUpdate:
                    properties:
                      maxSurge:
                        anyOf:
                        - type: integer
                        - type: string
                        x-kubernetes-int-or-string: true
                    type: object
                  type:
                    enum:
                    - RollingUpdate
                    type: string
                type: object
              version:
                maxLength: 256
                minLength: 1
                type: string
            required:
            - kubeadmConfigSpec
            - machineTemplate
            - version
            type: object
          status:
            properties:
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      maxLength: 10240
                      minLength: 1
                      type: string
                    reason:
                      maxLength: 256
                      minLength: 1
                      type: string
                    severity:
                      maxLength: 32
                      type: string
                    status:
                      type: string
                    type:
                      maxLength: 256
                      minLength: 1
                      type: string
                  required:
                  - lastTransitionTime
                  - status
                  - type
                  type: object
                type: array
              failureMessage:
                maxLength: 10240
                minLength: 1
                type: string
              failureReason:
                type: string
              initialized:
                type: boolean
              lastRemediation:
                properties:
                  machine:
                    maxLength: 253
                    minLength: 1
                    type: string
                  retryCount:
                    format: int32
                    type: integer
                  timestamp:
                    format: date-time
                    type: string
                required:
                - machine
                - retryCount
                - timestamp
                type: object
              observedGeneration:
                format: int64
                type: integer
              ready:
                type: boolean
              readyReplicas:
                format: int32
                type: integer
              replicas:
                format: int32
                type: integer
              selector:
                maxLength: 4096
                minLength: 1
                type: string
              unavailableReplicas:
                format: int32
                type: integer
              updatedReplicas:
                format: int32
                type: integer
              v1beta2:
                properties:
                  availableReplicas:
                    format: int32
                    type: integer
                  conditions:
                    items:
                      properties:
                        lastTransitionTime:
                          format: date-time
                          type: string
                        message:
                          maxLength: 32768
                          type: string
                        observedGeneration:
                          format: int64
                          minimum: 0
                          type: integer
                        reason:
                          maxLength: 1024
                          minLength: 1
                          pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                          type: string
                        status:
                          enum:
                          - "True"
                          - "False"
                          - Unknown
                          type: string
                        type:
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
                    maxItems: 32
                    type: array
                    x-kubernetes-list-map-keys:
                    - type
                    x-kubernetes-list-type: map
                  readyReplicas:
                    format: int32
                    type: integer
                  upToDateReplicas:
                    format: int32
                    type: integer
                type: object
              version:
                maxLength: 256
                minLength: 1
                type: string
              versions:
                items:
                  properties:
                    replicas:
                      format: int32
                      minimum: 1
                      type: integer
                    version:
                      maxLength: 256
                      minLength: 1
                      type: string
                  required:
                  - version
                  type: object
                maxItems: 100
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - version
                x-kubernetes-list-type: map
            type: object
        type: object
    served: true
    storage: true
    subresources:
      scale:
        labelSelectorPath: .status.selector
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
      status: {}
