version: "0.1"
name: node-1
global_timeout: 6000
tasks:
  - name: node-1
    worker: "{{.device_1}}"
    volumes:
      - /dev:/dev
      - /dev/console:/dev/console
      - /lib/firmware:/lib/firmware:ro
    actions:
      - name: stream image
        image: quay.io/tinkerbell/actions/oci2disk
        timeout: 1200
        environment:
          IMG_URL: {{ .image }}
          DEST_DISK: {{ index .Hardware.Disks 0 }}
          COMPRESSED: true
          REGISTRY_USERNAME: ops
          REGISTRY_PASSWORD: marker-of-the-registry-password
          SKIP_VERIFY: true
      - name: add tink cloud-init config
        image: quay.io/tinkerbell/actions/writefile
        timeout: 90
        environment:
          DEST_DISK: {{ formatPartition ( index .Hardware.Disks 0 ) 4 }}
          FS_TYPE: ext4
          DEST_PATH: /etc/cloud/cloud.cfg.d/99_tinkerbell.cfg
          UID: 0
          GID: 0
          MODE: 0600
          DIRMODE: 0700
          CONTENTS: |
            datasource_list: [Ec2]
            datasource:
              Ec2:
                metadata_urls: ["http://192.0.2.1:50061"]
                strict_id: false
            manage_etc_hosts: localhost
            warnings:
              dsid_missing_source: off
      - name: add tink cloud-init ds-config
        image: quay.io/tinkerbell/actions/writefile
        timeout: 90
        environment:
          DEST_DISK: {{ formatPartition ( index .Hardware.Disks 0 ) 4 }}
          FS_TYPE: ext4
          DEST_PATH: /etc/cloud/ds-identify.cfg
          UID: 0
          GID: 0
          MODE: 0600
          DIRMODE: 0700
          CONTENTS: |
            datasource: Ec2
      - name: kexec image
        image: ghcr.io/jacobweinstock/waitdaemon:0.2.1
        timeout: 90
        pid: host
        environment:
          BLOCK_DEVICE: {{ formatPartition ( index .Hardware.Disks 0 ) 4 }}
          FS_TYPE: ext4
          IMAGE: quay.io/tinkerbell/actions/kexec
          WAIT_SECONDS: 5
        volumes:
          - /var/run/docker.sock:/var/run/docker.sock
