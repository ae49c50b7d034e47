# Written in the style of Tinkerbell's manuals, with every field of its kinds.
apiVersion: tinkerbell.org/v1alpha1
kind: Workflow
metadata: {name: full}
spec:
  templateRef: full
  hardwareRef: full
  disabled: false
  hardwareMap: {device_1: rack-7-slot-2}
  bootOptions:
    toggleAllowNetboot: true
    isoURL: http://192.0.2.1/hook.iso
    custombootConfig:
      preparingActions:
      - powerAction: "off"
      - virtualMediaAction: {mediaURL: http://192.0.2.1/hook.iso, kind: CD}
      - oneTimeBootDeviceAction: {device: [cdrom], efiBoot: true}
      postActions:
      - bootDevice: {device: disk, persistent: true, efiBoot: true}
---
apiVersion: tinkerbell.org/v1alpha1
kind: Hardware
metadata: {name: full}
spec:
  agentID: rack-7-slot-2
  auto: {enrollmentEnabled: true}
  bmcRef: {apiGroup: bmc.tinkerbell.org, kind: Machine, name: full}
  disks: [{device: /dev/nvme0n1}]
  userData: "#cloud-config\n"
  vendorData: "#cloud-config\n"
  resources: {cpu: "8"}
  tinkVersion: 1
  references:
    lvm: {group: example.org, version: v1, resource: layouts, namespace: default, name: lvm}
  interfaces:
  - disableDhcp: true
    dhcp: {mac: "02:00:00:00:cd:00"}
  - dhcp:
      mac: "02:00:00:00:cd:01"
      hostname: full
      domain_name: example.org
      lease_time: 4294967294
      name_servers: [192.0.2.53]
      time_servers: [192.0.2.123]
      arch: x86_64
      uefi: true
      iface_name: eno1
      vlan_id: "12"
      ip: {address: 192.0.2.77, netmask: 255.255.255.128, gateway: 192.0.2.1, family: 4}
      classless_static_routes: [{destination_descriptor: 198.51.100.0/24, router: 192.0.2.2}]
      tftp_server_name: 192.0.2.3
      boot_file_name: other.efi
    isoboot: {sourceISO: http://192.0.2.1/hook.iso}
    netboot:
      allowPXE: true
      allowWorkflow: true
      ipxe: {url: http://192.0.2.1/own.ipxe, contents: "#!ipxe", binary: ipxe.efi}
      osie: {baseURL: http://192.0.2.1/osie, kernel: vmlinuz, initrd: initramfs, kernelParams: [quiet]}
      pxelinux: {config: default linux}
      rpi: {serialNum: 1234abcd, firmwarePath: rpi, configTxt: arm_64bit=1}
  metadata:
    state: provisioning
    bonding_mode: 4
    manufacturer: {id: "1", slug: maker}
    facility: {plan_slug: small, plan_version_slug: v2, facility_code: onprem}
    custom:
      preinstalled_operating_system_version: {slug: none}
      private_subnets: [198.51.100.0/24]
    instance:
      id: "02:00:00:00:cd:01"
      state: active
      hostname: full
      allow_pxe: true
      always_pxe: true
      rescue: true
      ipxe_script_url: http://192.0.2.1/own.ipxe
      userdata: older
      crypted_root_password: "*"
      tags: [a]
      ssh_keys: [ssh-ed25519 AAAA]
      network_ready: true
      operating_system: {slug: ubuntu_24_04, distro: ubuntu, version: "24.04", image_tag: one, os_slug: ubuntu}
      ips: [{address: 192.0.2.77, netmask: 255.255.255.128, gateway: 192.0.2.1, family: 4, public: true, management: true}]
      storage:
        disks:
        - device: /dev/nvme0n1
          wipe_table: true
          partitions: [{label: ROOT, number: 1, size: 4096, start: 2048, type_guid: 0FC63DAF-8483-4772-8E79-3D69D8477DE4}]
        raid: [{name: md0, level: "1", devices: [/dev/sda, /dev/sdb], spare: 1}]
        filesystems:
        - mount:
            device: /dev/nvme0n1p1
            format: ext4
            point: /
            create: {force: true, options: [-L, ROOT]}
            files: [{path: /etc/motd, contents: hello, mode: 420, uid: 1, gid: 1}]
status:
  state: Ready
  attributes: {outOfBand: {cpu: {totalCores: 8}}}
---
apiVersion: tinkerbell.org/v1alpha1
kind: Template
metadata: {name: full}
spec:
  data: |
    version: "0.1"
    name: ubuntu
    global_timeout: 9800
    tasks:
      - name: os installation
        worker: "{{.device_1}}"
        volumes: [/dev:/dev]
        actions:
          - name: stream image
            image: quay.io/tinkerbell/actions/image2disk:latest
            timeout: 9600
            on-failure: [echo, failed]
            environment:
              DEST_DISK: {{ index .Hardware.Disks 0 }}
              IMG_URL: http://192.0.2.1/{{ .hardware.spec.metadata.instance.operating_system.slug }}.raw.gz
              COMPRESSED: true
          - name: add cloud-init config
            image: 127.0.0.1/embedded/writefile
            namespaces: {network: host, pid: host}
            environment:
              DEST_DISK: {{ formatPartition ( index .Hardware.Disks 0 ) 2 }}
              CONTENTS: |
                # {{ with (index .Hardware.Interfaces 1).DHCP.IP }}{{ .Address }}/{{ netmaskToCIDR .Netmask }}{{ end }}
                datasource: {Ec2: {metadata_urls: ["http://192.0.2.1:50061"]}}
          - name: reboot
            image: ghcr.io/jacobweinstock/waitdaemon:latest
            pid: host
            command: [reboot]
            environment: {IMAGE: alpine, WAIT_SECONDS: 10}
status: {state: Ready}
