# Cluster API's defaults and checks. There is no Service: only the leader answers, and it writes its own address
# (--webhook-address) and certificate into each clientConfig. Until a leader has, these kinds cannot be written.
#
# Applying this file again takes them out, and the leader puts them back within seconds. A server-side apply needs
# --force-conflicts for that, and a GitOps tool should be told to ignore clientConfig.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: ingot
webhooks:
- name: default.cluster.cluster.x-k8s.io
  clientConfig: {url: "https://ingot-has-no-leader.invalid/mutate-cluster-x-k8s-io-v1beta2-cluster"}
  rules: [{apiGroups: [cluster.x-k8s.io], apiVersions: [v1beta2], resources: [clusters], operations: [CREATE, UPDATE]}]
  admissionReviewVersions: [v1]
  sideEffects: None
- name: default.machine.cluster.x-k8s.io
  clientConfig: {url: "https://ingot-has-no-leader.invalid/mutate-cluster-x-k8s-io-v1beta2-machine"}
  rules: [{apiGroups: [cluster.x-k8s.io], apiVersions: [v1beta2], resources: [machines], operations: [CREATE, UPDATE]}]
  admissionReviewVersions: [v1]
  sideEffects: None
- name: default.machinedeployment.cluster.x-k8s.io
  clientConfig: {url: "https://ingot-has-no-leader.invalid/mutate-cluster-x-k8s-io-v1beta2-machinedeployment"}
  rules: [{apiGroups: [cluster.x-k8s.io], apiVersions: [v1beta2], resources: [machinedeployments], operations: [CREATE, UPDATE]}]
  admissionReviewVersions: [v1]
  sideEffects: None
- name: default.machinehealthcheck.cluster.x-k8s.io
  clientConfig: {url: "https://ingot-has-no-leader.invalid/mutate-cluster-x-k8s-io-v1beta2-machinehealthcheck"}
  rules: [{apiGroups: [cluster.x-k8s.io], apiVersions: [v1beta2], resources: [machinehealthchecks], operations: [CREATE, UPDATE]}]
  admissionReviewVersions: [v1]
  sideEffects: None
- name: default.machineset.cluster.x-k8s.io
  clientConfig: {url: "https://ingot-has-no-leader.invalid/mutate-cluster-x-k8s-io-v1beta2-machineset"}
  rules: [{apiGroups: [cluster.x-k8s.io], apiVersions: [v1beta2], resources: [machinesets], operations: [CREATE, UPDATE]}]
  admissionReviewVersions: [v1]
  sideEffects: None
- name: default.kubeadmconfigtemplate.bootstrap.cluster.x-k8s.io
  clientConfig: {url: "https://ingot-has-no-leader.invalid/mutate-bootstrap-cluster-x-k8s-io-v1beta2-kubeadmconfigtemplate"}
  rules: [{apiGroups: [bootstrap.cluster.x-k8s.io], apiVersions: [v1beta2], resources: [kubeadmconfigtemplates], operations: [CREATE, UPDATE]}]
  admissionReviewVersions: [v1]
  sideEffects: None
- name: default.kubeadmcontrolplane.controlplane.cluster.x-k8s.io
  clientConfig: {url: "https://ingot-has-no-leader.invalid/mutate-controlplane-cluster-x-k8s-io-v1beta2-kubeadmcontrolplane"}
  rules: [{apiGroups: [controlplane.cluster.x-k8s.io], apiVersions: [v1beta2], resources: [kubeadmcontrolplanes], operations: [CREATE, UPDATE]}]
  admissionReviewVersions: [v1]
  sideEffects: None
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: ingot
webhooks:
- name: validation.cluster.cluster.x-k8s.io
  clientConfig: {url: "https://ingot-has-no-leader.invalid/validate-cluster-x-k8s-io-v1beta2-cluster"}
  rules: [{apiGroups: [cluster.x-k8s.io], apiVersions: [v1beta2], resources: [clusters], operations: [CREATE, UPDATE, DELETE]}]
  admissionReviewVersions: [v1]
  sideEffects: None
- name: validation.machine.cluster.x-k8s.io
  clientConfig: {url: "https://ingot-has-no-leader.invalid/validate-cluster-x-k8s-io-v1beta2-machine"}
  rules: [{apiGroups: [cluster.x-k8s.io], apiVersions: [v1beta2], resources: [machines], operations: [CREATE, UPDATE]}]
  admissionReviewVersions: [v1]
  sideEffects: None
- name: validation.machinedeployment.cluster.x-k8s.io
  clientConfig: {url: "https://ingot-has-no-leader.invalid/validate-cluster-x-k8s-io-v1beta2-machinedeployment"}
  rules: [{apiGroups: [cluster.x-k8s.io], apiVersions: [v1beta2], resources: [machinedeployments], operations: [CREATE, UPDATE]}]
  admissionReviewVersions: [v1]
  sideEffects: None
- name: validation.machinedrainrule.cluster.x-k8s.io
  clientConfig: {url: "https://ingot-has-no-leader.invalid/validate-cluster-x-k8s-io-v1beta2-machinedrainrule"}
  rules: [{apiGroups: [cluster.x-k8s.io], apiVersions: [v1beta2], resources: [machinedrainrules], operations: [CREATE, UPDATE]}]
  admissionReviewVersions: [v1]
  sideEffects: None
- name: validation.machinehealthcheck.cluster.x-k8s.io
  clientConfig: {url: "https://ingot-has-no-leader.invalid/validate-cluster-x-k8s-io-v1beta2-machinehealthcheck"}
  rules: [{apiGroups: [cluster.x-k8s.io], apiVersions: [v1beta2], resources: [machinehealthchecks], operations: [CREATE, UPDATE]}]
  admissionReviewVersions: [v1]
  sideEffects: None
- name: validation.machineset.cluster.x-k8s.io
  clientConfig: {url: "https://ingot-has-no-leader.invalid/validate-cluster-x-k8s-io-v1beta2-machineset"}
  rules: [{apiGroups: [cluster.x-k8s.io], apiVersions: [v1beta2], resources: [machinesets], operations: [CREATE, UPDATE]}]
  admissionReviewVersions: [v1]
  sideEffects: None
- name: validation.kubeadmconfig.bootstrap.cluster.x-k8s.io
  clientConfig: {url: "https://ingot-has-no-leader.invalid/validate-bootstrap-cluster-x-k8s-io-v1beta2-kubeadmconfig"}
  rules: [{apiGroups: [bootstrap.cluster.x-k8s.io], apiVersions: [v1beta2], resources: [kubeadmconfigs], operations: [CREATE, UPDATE]}]
  admissionReviewVersions: [v1]
  sideEffects: None
- name: validation.kubeadmconfigtemplate.bootstrap.cluster.x-k8s.io
  clientConfig: {url: "https://ingot-has-no-leader.invalid/validate-bootstrap-cluster-x-k8s-io-v1beta2-kubeadmconfigtemplate"}
  rules: [{apiGroups: [bootstrap.cluster.x-k8s.io], apiVersions: [v1beta2], resources: [kubeadmconfigtemplates], operations: [CREATE, UPDATE]}]
  admissionReviewVersions: [v1]
  sideEffects: None
- name: validation.kubeadmcontrolplane.controlplane.cluster.x-k8s.io
  clientConfig: {url: "https://ingot-has-no-leader.invalid/validate-controlplane-cluster-x-k8s-io-v1beta2-kubeadmcontrolplane"}
  rules: [{apiGroups: [controlplane.cluster.x-k8s.io], apiVersions: [v1beta2], resources: [kubeadmcontrolplanes], operations: [CREATE, UPDATE]}]
  admissionReviewVersions: [v1]
  sideEffects: None
- name: validation-scale.kubeadmcontrolplane.controlplane.cluster.x-k8s.io
  clientConfig: {url: "https://ingot-has-no-leader.invalid/validate-scale-controlplane-cluster-x-k8s-io-v1beta2-kubeadmcontrolplane"}
  rules: [{apiGroups: [controlplane.cluster.x-k8s.io], apiVersions: [v1beta2], resources: [kubeadmcontrolplanes/scale], operations: [UPDATE]}]
  admissionReviewVersions: [v1]
  sideEffects: None
