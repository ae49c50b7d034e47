# These have every field that Tinkerbell's docs give for the BMC kinds.
apiVersion: bmc.tinkerbell.org/v1alpha1
kind: Machine
metadata: {name: every-field}
spec:
  connection:
    host: 192.0.2.9
    port: 623
    insecureTLS: true
    authSecretRef: {name: login, namespace: default}
    providerOptions:
      preferredOrder: [IPMItool, asrockrack, gofish, intelamt, dell, supermicro, openbmc]
      redfish: {port: 443, useBasicAuth: true, systemName: System.Embedded.1}
      ipmitool: {port: 623, cipherSuite: "17"}
      intelAMT: {port: 16992, hostScheme: http}
      homeassistant: {switchEntityID: switch.one, powerOperationDelaySeconds: 5}
      rpc:
        consumerURL: http://192.0.2.9/rpc
        logNotificationsDisabled: true
        request: {httpMethod: POST}
        signature: {headerName: X-Signature}
        hmac: {prefixSigDisabled: true}
        experimental: {dotPath: data}
---
apiVersion: bmc.tinkerbell.org/v1alpha1
kind: Job
metadata: {name: every-action}
spec:
  machineRef: {name: every-field, namespace: default}
  tasks:
  - powerAction: "on"
  - powerAction: "off"
  - powerAction: soft
  - powerAction: cycle
  - powerAction: reset
  - powerAction: status
  - bootDevice: {device: pxe, persistent: true, efiBoot: true}
  - oneTimeBootDeviceAction: {device: [disk, bios, cdrom, safe], efiBoot: true}
  - virtualMediaAction: {mediaURL: "http://192.0.2.9/hook.iso", kind: CD}
---
apiVersion: bmc.tinkerbell.org/v1alpha1
kind: Task
metadata: {name: one-action}
spec:
  task: {powerAction: status}
  connection: {host: 192.0.2.9, authSecretRef: {name: login, namespace: default}, insecureTLS: true}
