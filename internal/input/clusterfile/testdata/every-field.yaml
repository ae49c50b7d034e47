# Every field and kind of EKS Anywhere on bare metal. A line that ends in
# "warning" or "error" must get exactly that finding, and no other line any.
apiVersion: anywhere.eks.amazonaws.com/v1alpha1
kind: Cluster
metadata:
  name: edge
  namespace: lab # warning
  labels: {site: north} # warning
  annotations: {anywhere.eks.amazonaws.com/skip-ip-check: "true"} # warning
  creationTimestamp: null
spec:
  kubernetesVersion: 1.30
  managementCluster: {name: hub}
  datacenterRef: {kind: TinkerbellDatacenterConfig, name: edge}
  clusterNetwork:
    pods: {cidrBlocks: [10.244.0.0/16]}
    services: {cidrBlocks: [10.96.0.0/12]}
    nodes: {cidrMaskSize: 26}
    dns: {resolvConf: {path: /run/resolv.conf}}
    cni: cilium
    cniConfig:
      cilium:
        policyEnforcementMode: always
        egressMasqueradeInterfaces: eth0
        routingMode: direct
        ipv4NativeRoutingCIDR: 10.0.0.0/8
        ipv6NativeRoutingCIDR: 2001:db8::/32
        cniExclusive: false
        helmValues: {}
        skipUpgrade: false
  controlPlaneConfiguration:
    count: 3
    endpoint: {host: 192.0.2.180}
    machineGroupRef: {kind: TinkerbellMachineConfig, name: edge-cp}
    labels: {topology.kubernetes.io/zone: a}
    certSans: [API.example.com, 192.0.2.9]
    taints: [{key: only, value: control, effect: NoSchedule}]
    skipLoadBalancerDeployment: true
    upgradeRolloutStrategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 1}}
    kubeletConfiguration: {kind: KubeletConfiguration, maxPods: 50}
    apiServerExtraArgs: {oidc-ca-file: SECRET}
    auditPolicyContent: "apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{level: None}]"
    skipAdmissionForSystemResources: true # warning
    machineHealthCheck: {maxUnhealthy: 100%} # warning
  workerNodeGroupConfigurations:
  - machineGroupRef: {kind: TinkerbellMachineConfig, name: edge}
    labels: {tier: web}
    autoscalingConfiguration: {minCount: 2, maxCount: 5} # warning
    taints: [{key: web, effect: PreferNoSchedule}]
    kubeletConfiguration: {tlsMinVersion: VersionTLS13}
    kubernetesVersion: 1.29 # warning
    machineHealthCheck: {maxUnhealthy: 40%} # warning
    upgradeRolloutStrategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}
  - name: spare
    count: 0
    taints: []
    machineGroupRef: {kind: TinkerbellMachineConfig, name: edge}
  machineHealthCheck: {nodeStartupTimeout: 20m, unhealthyMachineTimeout: 5m} # warning
  proxyConfiguration: {httpProxy: "http://me:SECRET@192.0.2.3:3128", httpsProxy: "192.0.2.3:3128", noProxy: [a]}
  registryMirrorConfiguration: {endpoint: 192.0.2.4, port: 443, authenticate: false, insecureSkipVerify: true, ociNamespaces: [{registry: docker.io, namespace: hub}]}
  identityProviderRefs: [{kind: OIDCConfig, name: sso}, {kind: AWSIamConfig, name: iam}] # error
  etcdEncryption: [{providers: [{kms: {name: SECRET}}], resources: [secrets]}] # error
  gitOpsRef: {kind: FluxConfig, name: flux} # warning
  podIamConfig: {serviceAccountIssuer: "https://example.com"} # warning
  packages: {disable: true} # warning
  eksaVersion: v0.24.0 # warning
  bundlesRef: {name: bundles-1, namespace: eksa-system} # warning
  licenseToken: SECRET # warning
status: {}
---
# Comments only.
---
apiVersion: anywhere.eks.amazonaws.com/v1alpha1
kind: TinkerbellDatacenterConfig
metadata: {name: edge, namespace: lab}
spec:
  tinkerbellIP: 192.0.2.190
  osImageURL: ""
  hookImagesURLPath: http://192.0.2.5/hook
  skipLoadBalancerDeployment: true
  loadBalancerInterface: eth0 # warning
  isoBoot: true
  hookIsoURL: http://192.0.2.5/hook.iso # warning
---
apiVersion: anywhere.eks.amazonaws.com/v1alpha1
kind: TinkerbellMachineConfig
metadata: {name: edge-cp, namespace: lab}
spec:
  hardwareSelector: {type: cp}
  osFamily: redhat
  files: [{path: /etc/token, content: SECRET, permissions: "600", owner: "ec2-user:adm"}]
  preKubeadmCommands: [echo SECRET]
  postKubeadmCommands: [date]
  osImageURL: http://me:SECRET@192.0.2.5/cp.gz
  templateRef: {kind: TinkerbellTemplateConfig, name: mine}
  users:
  - sshAuthorizedKeys: [ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIF4bDEgCSl5M0RL5KdURjVIIZmjJeT+N2WD+FjyJRH+A a comment]
  hostOSConfiguration:
    ntpConfiguration: {servers: [time.example.com]}
    certBundles: [{name: ca, data: PEM}] # warning
    bottlerocketConfiguration: {kubernetes: {maxPods: 50}} # warning
---
apiVersion: anywhere.eks.amazonaws.com/v1alpha1
kind: TinkerbellMachineConfig
metadata: {name: edge, namespace: lab}
spec:
  hardwareAffinity:
    required:
    - labelSelector:
        matchLabels: {type: worker}
        matchExpressions: [{key: rack, operator: NotIn, values: [b]}]
    preferred:
    - weight: 50
      hardwareAffinityTerm: {labelSelector: {matchExpressions: [{key: gpu, operator: Exists}]}}
  osImageURL: file:///srv/worker.gz
  templateRef: {kind: TinkerbellTemplateConfig, name: absent} # warning
  users:
  - name: ec2-user
    sshAuthorizedKeys: [""]
---
apiVersion: anywhere.eks.amazonaws.com/v1alpha1
kind: TinkerbellTemplateConfig
metadata: {name: mine, namespace: lab}
spec:
  template:
    version: "0.1"
    tasks:
    - worker: "{{.device_1}}"
      actions:
      - name: write a file
        image: writefile
        environment:
          CONTENTS: |
            ---
            token: SECRET
---
{apiVersion: anywhere.eks.amazonaws.com/v1alpha1, kind: OIDCConfig, metadata: {name: sso}, spec: {clientId: SECRET, issuerUrl: "https://sso.example.com"}}
---
{apiVersion: anywhere.eks.amazonaws.com/v1alpha1, kind: AWSIamConfig, spec: {awsRegion: north}} # warning
---
{apiVersion: anywhere.eks.amazonaws.com/v1alpha1, kind: FluxConfig, spec: {branch: main}} # warning
---
{apiVersion: anywhere.eks.amazonaws.com/v1alpha1, kind: GitOpsConfig, spec: {flux: {}}} # warning
---
{apiVersion: v1, kind: Secret, stringData: {password: SECRET}} # warning
